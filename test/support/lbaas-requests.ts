import { createHmac } from "node:crypto";
import got from "got";

/** Requests as a ch-k8s-lbaas controller makes them. */
export const forward = (port: number, destinations: string[] | null, destinationPort = 8080, protocol = "TCP") => ({
  protocol,
  "inbound-port": port,
  "destination-addresses": destinations,
  "destination-port": destinationPort,
  policy: "",
});

/** Each block is a CIDR followed by its exceptions. */
export const rule = (blocks: string[][], ...ports: object[]) => ({
  "ipblock-filters": blocks.map(([allow, ...block]) => ({ allow, block: block.length > 0 ? block : null })),
  "port-filters": ports,
});

export const policy = (name: string, ...rules: object[]) => ({ name, "allowed-ingresses": rules });

/** `ingress` is forwards by address, and `assigned` is policies' names by address. */
export const state = (ingress: Record<string, object[]>, policies?: object[], assigned?: Record<string, string[]>) => ({
  ingress: Object.entries(ingress).map(([address, ports]) => ({ address, ports })),
  "network-policies": policies ?? null,
  "policy-assignments": assigned
    ? Object.entries(assigned).map(([address, names]) => ({ address, "network-policies": names }))
    : null,
});

export const claims = (config: unknown, lifetime = 60) => ({
  "load-balancer-config": config,
  exp: Math.floor(Date.now() / 1000) + lifetime,
});

export function sign(payload: object, secret: string, alg = "HS256") {
  const parts = [{ alg, typ: "JWT" }, payload].map((part) => Buffer.from(JSON.stringify(part)).toString("base64url"));
  const hmac = createHmac(alg.replace("HS", "sha"), Buffer.from(secret, "base64"));
  return [...parts, hmac.update(parts.join(".")).digest("base64url")].join(".");
}

/** Resolves to the status and the answer's text, as in "200 success". */
export async function post(url: string, body: string, type = "application/jwt") {
  const response = await got.post(`${url}/v1/apply`, {
    body,
    headers: { "content-type": type },
    throwHttpErrors: false,
  });
  return `${response.statusCode} ${response.body}`.trim();
}
