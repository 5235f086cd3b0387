import { createHmac } from "node:crypto";
import { once } from "node:events";
import { createServer, type IncomingMessage } from "node:http";
import { text } from "node:stream/consumers";
import { newKey } from "./agent.ts";
import { defer } from "./cleanup.ts";
import { forwardNames, invalidFields, reachable, unloadable } from "./lbaas-model.ts";
import { freePort } from "./process.ts";

type Reply = readonly [status: number, body?: string];

/** The claims of a token that a ch-k8s-lbaas agent would trust. */
function verified(token: string, secret: string) {
  try {
    const [header, payload, signature] = token.split(".");
    const decode = (part: string) => JSON.parse(Buffer.from(part, "base64url").toString());
    const hmac = createHmac(decode(header).alg.replace(/^HS/, "sha"), Buffer.from(secret, "base64"));
    const now = Math.floor(Date.now() / 1000);
    const claims = decode(payload);
    const { exp = now, iat = now, nbf = now, aud } = claims;
    const timely = [exp, iat, nbf].every(Number.isInteger) && exp >= now && iat <= now && nbf <= now;
    const signed = hmac.update(`${header}.${payload}`).digest("base64url") === signature;
    return signed && timely && !Array.isArray(aud) ? claims : undefined;
  } catch {
    return undefined;
  }
}

function headerRefusal({ method, headers }: IncomingMessage) {
  if (method !== "POST") return 405;
  if (!headers["content-type"]) return 400;
  if (headers["content-type"].split(";")[0].trim() !== "application/jwt") return 415;
  if (!headers["content-length"]) return 400;
  return Number(headers["content-length"]) > 1_048_576 ? 413 : undefined;
}

export type LbaasAgent = Awaited<ReturnType<typeof startLbaasAgent>>;

/** A stand-in for a ch-k8s-lbaas v0.9.0 agent that refuses all that the real one does, and forwards nothing. */
export async function startLbaasAgent(options: { secret?: string; port?: number; metrics?: boolean } = {}) {
  const { secret = newKey(), port = await freePort(), metrics = true } = options;
  const history = [];
  const refusals: string[] = [];
  const updatedAt = new Map<number, number>();
  const state = { config: undefined, failing: false, held: Promise.resolve(), looks: 0 };

  async function apply(config): Promise<Reply> {
    const invalid = invalidFields(config);
    if (invalid.length > 0) return [400, `invalid fields: ${invalid.join(", ")}`];
    await state.held;
    const faults = state.failing ? ["told to fail"] : unloadable(config);
    if (faults.length > 0) return [500, `Failed to apply nftables config: ${faults.join(", ")}`];
    state.config = config;
    history.push(config);
    return [200, "success"];
  }

  async function reply(request: IncomingMessage): Promise<Reply> {
    if (request.url === "/metrics") state.looks++;
    if (request.url === "/metrics" && metrics) {
      const series = ([status, ms]) =>
        `ch_k8s_lbaas_agent_last_update_timestamp_seconds{status="${status}"} ${(ms / 1000).toExponential()}\n`;
      return [200, [...updatedAt].map(series).join("")];
    }
    if (request.url !== "/v1/apply") return [404, "404 page not found\n"];
    const refusal = headerRefusal(request);
    if (refusal) return [refusal];
    const claims = verified(await text(request), secret);
    if (!claims) return [400];
    const answer = await apply(claims["load-balancer-config"] ?? {});
    updatedAt.set(answer[0], performance.timeOrigin + performance.now());
    return answer;
  }

  const server = createServer((request, response) => {
    reply(request).then(
      ([status, body = ""]) => {
        if (request.method === "POST" && status !== 200 && status !== 404) refusals.push(`${status} ${body}`.trim());
        response.writeHead(status).end(body);
      },
      () => response.destroy(),
    );
  });
  await once(server.listen(port, "127.0.0.1"), "listening");

  return {
    url: `http://127.0.0.1:${port}`,
    port,
    /** In base64, as the TOML files have it. */
    secret,
    /** Every `load-balancer-config` that has been applied, oldest first, across restarts. */
    history,
    /** The status and text of each push that was not applied. */
    refusals,
    config: () => state.config,
    /** Each forward in force, as `TCP 192.0.2.1:80`. */
    forwards: () => forwardNames(state.config),
    /** The `address:port` of each backend that the client would get through to. */
    reach: (client: string, address: string, inboundPort: number, protocol?: string) =>
      reachable(state.config, client, address, inboundPort, protocol),
    /** How often its metrics have been asked for. */
    looks: () => state.looks,
    /** While set, every push fails as if nftables had. */
    refuse(failing: boolean) {
      state.failing = failing;
    },
    /** Pushes hang until the returned function is called. */
    hold() {
      let release = () => {};
      state.held = new Promise((resolve) => (release = resolve));
      return release;
    },
    /** As a host that was rebuilt between two requests: no request fails, and it holds nothing. */
    restart() {
      state.config = undefined;
      updatedAt.clear();
    },
    stop: defer(async () => {
      server.close().closeAllConnections();
      await once(server, "close");
    }),
  };
}
