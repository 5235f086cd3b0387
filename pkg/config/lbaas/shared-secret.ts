import { field } from "../document/schema.ts";
import { decodeKey, type Secret } from "../secret.ts";

export function sharedSecret(leastBytes: number) {
  return field<Secret>({
    expected: `padded base64${leastBytes > 1 ? ` of at least ${leastBytes} bytes` : ""}, as \`openssl rand -base64 32\` prints it`,
    secret: true,
    read(written) {
      const key = decodeKey(written.replaceAll(/\s/g, ""));
      return key !== undefined && key.length >= leastBytes ? { kind: "inline", key } : undefined;
    },
  });
}
