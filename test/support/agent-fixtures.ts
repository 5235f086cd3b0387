import { execFileSync } from "node:child_process";
import { join } from "node:path";
import fc from "fast-check";
import { type Frontend, frontendName } from "../../pkg/wire/table.ts";
import { tempDir } from "./process.ts";

export const frontend = (port: number, rest: Partial<Frontend> = {}): Frontend => ({
  address: "10.100.0.1",
  protocol: "TCP",
  port,
  backends: { kind: "nodes", port: 30_080 },
  ...rest,
});

/** A self-signed certificate for 127.0.0.1, which is thus its own CA. */
export function newCertificate() {
  const folder = tempDir();
  const [certFile, keyFile] = [join(folder, "cert.pem"), join(folder, "key.pem")];
  const request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=gateway".split(" ");
  const rest = ["-addext", "subjectAltName=IP:127.0.0.1", "-out", certFile, "-keyout", keyFile];
  execFileSync("openssl", [...request, ...rest], { stdio: "pipe" });
  return { certFile, keyFile };
}

// Few values of each, so that Services often collide, trade ports and come back to what they had.
const hosts = (prefix: string) => fc.integer({ min: 1, max: 4 }).map((host) => `${prefix}${host}`);
const port = fc.constantFrom(53, 80);
const RANGES = [
  "0.0.0.0/0",
  "10.0.0.0/8",
  "10.1.0.0/24",
  "10.1.1.0/24",
  "10.1.0.7/32",
  "fd00::/8",
  "fd01::/61",
  "::1/128",
];
const ranges = fc.shuffledSubarray(RANGES, { maxLength: 4 });

const frontendOf = (address: string, backendPrefix: string): fc.Arbitrary<Frontend> =>
  fc.record(
    {
      address: fc.constant(address),
      protocol: fc.constantFrom("TCP", "UDP", "SCTP"),
      port,
      backends: fc.oneof(
        fc.record({ kind: fc.constant("nodes"), port }),
        fc.record({
          kind: fc.constant("endpoints"),
          endpoints: fc.array(
            fc.record({ address: hosts(backendPrefix), port, allowed: ranges }, { requiredKeys: ["address", "port"] }),
            { maxLength: 4 },
          ),
        }),
      ),
      sourceRanges: ranges,
      sticky: fc.boolean(),
    },
    { requiredKeys: ["address", "protocol", "port", "backends"] },
  );

/** Runs of edits, each of which sets one Service and perhaps the nodes. */
export const tableEdits = fc.array(
  fc.record({
    key: fc.constantFrom("a/one", "a/two", "b/one"),
    frontends: fc.uniqueArray(fc.oneof(frontendOf("10.100.0.1", "10.2.0."), frontendOf("fd64::1", "fd02::")), {
      selector: frontendName,
      maxLength: 4,
    }),
    nodes: fc.option(fc.uniqueArray(fc.oneof(hosts("10.2.0."), hosts("fd02::"))), { nil: undefined, freq: 2 }),
  }),
  { minLength: 1, maxLength: 10 },
);
