import { existsSync, mkdirSync, readFileSync, rmSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { Readable } from "node:stream";
import got from "got";
import { stringify } from "smol-toml";
import { describe, expect, onTestFinished, test } from "vitest";
import { newKey } from "../../../test/support/agent.ts";
import { testEnvironment } from "../../../test/support/environment.ts";
import { claims, forward, post, sign, state } from "../../../test/support/lbaas-requests.ts";
import { freePort, tempDir, tempFile } from "../../../test/support/process.ts";
import { loadAgentConfig } from "../../config/load-agent.ts";
import { systemClock } from "../../runtime/clock.ts";
import { startLbaasGateway } from "./server.ts";

const OK = "200 success";
const serving = (address: string, port = 80) => state({ [address]: [forward(port, ["10.2.0.10"])] });
const [FIRST, SECOND] = [serving("192.0.2.1"), serving("192.0.2.2")];
const ALL_STEPS = ["reload nftables", "status nftables", "reload keepalived", "status keepalived"];

/** Each command records its name, then does once what a file of that name says. */
const COMMAND = 'cd "$0"; echo "$1" >> calls; [ -e "$1" ] || exit 0; mv "$1" doing; . ./doing';

async function startAgent({ nftables = {}, clock = systemClock, checkDelay = 0 } = {}) {
  const [folder, secret, port] = [tempDir(), newKey(), await freePort()];
  const path = (name: string) => join(folder, name);
  const command = (name: string) => ["sh", "-c", COMMAND, folder, name];
  const service = (unit: string) => ({
    "config-file": path(`${unit}.conf`),
    "check-delay": checkDelay,
    ...Object.fromEntries(["reload", "status", "start"].map((verb) => [`${verb}-command`, command(`${verb} ${unit}`)])),
  });
  const toml = stringify({
    "shared-secret": secret,
    "bind-address": "127.0.0.1",
    "bind-port": port,
    keepalived: { interface: "ens3", "virtual-router-id-base": 10, service: service("keepalived") },
    nftables: { "nft-command": command("nft"), service: service("nftables"), ...nftables },
  });
  const { config } = await loadAgentConfig(tempFile("agent.toml", toml));
  if (config.origin !== "lbaas") throw new Error("the file was not read as an inherited one");
  writeFileSync(path("calls"), "");
  const gateway = await startLbaasGateway(config, testEnvironment(clock));
  onTestFinished(() => gateway.close());
  const url = `http://127.0.0.1:${port}`;
  let seen = 0;
  return {
    url,
    secret,
    path,
    send: (payload: object) => post(url, sign(payload, secret)),
    push: (wanted: object, lifetime?: number) => post(url, sign(claims(wanted, lifetime), secret)),
    files: () => ["nftables", "keepalived"].map((unit) => readFileSync(path(`${unit}.conf`), "utf8")),
    next: (name: string, script: string) => writeFileSync(path(name), script),
    /** The commands that have run since the last call. */
    ran() {
      const calls = readFileSync(path("calls"), "utf8").split("\n").slice(seen, -1);
      seen += calls.length;
      return calls;
    },
  };
}

describe("requests", () => {
  test("one that is unfit gets ch-k8s-lbaas's status, and changes nothing", async () => {
    const agent = await startAgent();
    const token = sign(claims(FIRST), agent.secret);
    const status = async (options) =>
      (await got(`${agent.url}/v1/apply`, { method: "POST", throwHttpErrors: false, ...options })).statusCode;
    const typed = { "content-type": "application/jwt" };
    expect(await status({ method: "GET" })).toBe(405);
    expect(await status({ body: token })).toBe(400);
    expect(await post(agent.url, token, "a b")).toBe("400");
    expect(await post(agent.url, token, "application/json")).toBe("415");
    expect(await status({ body: Readable.from([token]), headers: typed })).toBe(400);
    expect(await status({ body: "", headers: { ...typed, "content-length": `${2 ** 20 + 1}` } })).toBe(413);
    const unsigned = `${Buffer.from('{"alg":"none"}').toString("base64url")}.${token.split(".")[1]}.`;
    for (const body of ["x".repeat(2 ** 20), unsigned, sign(claims(FIRST), newKey())]) {
      expect(await post(agent.url, body)).toBe("400");
    }
    expect(await agent.push(FIRST, -1)).toBe("400");
    expect(await agent.push(serving("192.0.2.1 }\nflush ruleset"))).toMatch(/^400 .*ingress\[0\]\.address/);
    expect(await agent.send({ "load-balancer-config": FIRST })).toMatch(/^400 exp/);
    for (const none of [undefined, null]) expect(await agent.send(claims(none))).toMatch(/^400 .*load-balancer-config/);
    expect(agent.ran()).toEqual([]);
    expect(existsSync(agent.path("nftables.conf"))).toBe(false);
  });

  test("any HMAC, a parameter of the media type and unknown fields are taken", async () => {
    const agent = await startAgent();
    const token = sign({ ...claims({ ...FIRST, later: 1 }), later: 1 }, agent.secret, "HS512");
    expect(await post(agent.url, token, "Application/JWT; charset=utf-8")).toBe(OK);
    expect(statSync(agent.path("keepalived.conf")).mode & 0o777).toBe(0o600);
  });

  test("an older token is refused for two minutes, and one of the same second is not", async () => {
    let elapsed = 0;
    const agent = await startAgent({ clock: { ...systemClock, monotonic: () => elapsed } });
    const { exp } = claims(FIRST, 600);
    const send = (config, offset: number) => agent.send({ ...claims(config), exp: exp + offset });
    expect([await send(FIRST, 0), await send(SECOND, 0)]).toEqual([OK, OK]);
    elapsed = 119_000;
    expect(await send(FIRST, -1)).toMatch(/^400 .*expires later/);
    expect(agent.files()[1]).toContain("192.0.2.2/32");
    elapsed = 120_000;
    expect(await send(FIRST, -1)).toBe(OK);
  });

  test("the old gauge shows authenticated requests by status", async () => {
    const agent = await startAgent();
    const statuses = async () => {
      const { body } = await got(`${agent.url}/metrics`);
      const series = [...body.matchAll(/^ch_k8s_lbaas_agent_last_update_timestamp_seconds\{status="(\d+)"\} (.*)/gm)];
      return series.filter(([, , time]) => Math.abs(Date.now() / 1000 - Number(time)) < 600).map(([, one]) => one);
    };
    await post(agent.url, sign(claims(FIRST), newKey()));
    expect(await statuses()).toEqual([]);
    await agent.push(FIRST);
    await agent.push(serving("nowhere"));
    agent.next("reload nftables", "exit 1");
    await agent.push(SECOND);
    expect(await statuses()).toEqual(["200", "400", "500"]);
  });
});

describe("applying", () => {
  test("rules come before addresses, and only a file that changes or has been edited is reloaded", async () => {
    const agent = await startAgent();
    const steps = async (config) => [await agent.push(config), ...agent.ran()];
    expect(await steps(FIRST)).toEqual([OK, ...ALL_STEPS]);
    expect(await steps(FIRST)).toEqual([OK]);
    expect(await steps(serving("192.0.2.1", 81))).toEqual([OK, ...ALL_STEPS.slice(0, 2)]);
    rmSync(agent.path("keepalived.conf"));
    expect(await steps(serving("192.0.2.1", 81))).toEqual([OK, ...ALL_STEPS.slice(2)]);
  });

  test("concurrent requests are applied one at a time, and an older one is refused without waiting", async () => {
    const agent = await startAgent();
    agent.next("reload nftables", "until [ -e go ] || [ ! -e calls ]; do sleep 0.02; done");
    const first = agent.push(FIRST);
    await expect.poll(() => agent.ran()).toEqual(["reload nftables"]);
    const second = agent.push(SECOND, 100);
    expect(await agent.push(serving("192.0.2.3"), 30)).toMatch(/^400 .*expires later/);
    expect(agent.files).toThrow(/ENOENT.*keepalived/);
    agent.next("go", "");
    expect(await Promise.all([first, second])).toEqual([OK, OK]);
    expect(agent.ran()).toEqual([...ALL_STEPS.slice(1), ...ALL_STEPS]);
    expect(agent.files()[1]).toContain("192.0.2.2/32");
  });

  test.each([
    ["reload nftables", ["reload nftables", "status nftables"]],
    ["status nftables", ["reload nftables", "status nftables"]],
    ["reload keepalived", ["reload keepalived", "status keepalived", "reload nftables", "status nftables"]],
    ["status keepalived", ["reload keepalived", "status keepalived", "reload nftables", "status nftables"]],
  ])("when %s fails, both files go back, and the next request works", async (step, undoing) => {
    const agent = await startAgent();
    await agent.push(FIRST);
    const before = agent.files();
    agent.ran();
    agent.next(step, "echo no way >&2; exit 3");
    expect(await agent.push(SECOND)).toBe(`500 ${step.split(" ")[1]}: sh failed (3): no way`);
    expect(agent.ran()).toEqual([...ALL_STEPS.slice(0, ALL_STEPS.indexOf(step) + 1), ...undoing]);
    expect(agent.files()).toEqual(before);
    expect([await agent.push(SECOND), ...agent.ran()]).toEqual([OK, ...ALL_STEPS]);
  });

  test("a service that is still down on the last file is started, and a first request leaves no address", async () => {
    const agent = await startAgent();
    agent.next("reload keepalived", 'echo "exit 1" > "$1"; exit 1');
    expect(await agent.push(FIRST)).toMatch(/^500 keepalived/);
    expect(agent.ran().filter((step) => step.startsWith("start"))).toEqual(["start keepalived"]);
    expect(agent.files().join()).not.toContain("192.0.2.1");
  });

  test("check-delay passes before each status, and a hung command times out", async () => {
    const timers = new Map<() => void, number>();
    const after = (ms: number, callback: () => void) => (timers.set(callback, ms), () => void timers.delete(callback));
    const agent = await startAgent({ clock: { ...systemClock, after }, checkDelay: 2 });
    async function pass(ms: number, before: string[]) {
      const ran: string[] = [];
      await expect.poll(() => (ran.push(...agent.ran()), [ran, [...timers.values()]])).toEqual([before, [ms]]);
      for (const callback of timers.keys()) callback();
    }
    agent.next("status nftables", "exec sleep 600");
    const answer = agent.push(FIRST);
    await pass(2000, ["reload nftables"]);
    await pass(45_000, ["status nftables"]);
    await pass(2000, ["reload nftables"]);
    expect(await answer).toBe("500 nftables: sh did not finish within 45 s");
  });

  test("a file that cannot be replaced is an error", async () => {
    const agent = await startAgent();
    await agent.push(FIRST);
    const before = agent.files();
    mkdirSync(agent.path(".keepalived.conf.new"));
    expect(await agent.push(SECOND)).toMatch(/^500 keepalived: EISDIR/);
    expect(agent.files()).toEqual(before);
  });

  test("partial reload loads the last file at start, and a failed listing is an error", async () => {
    const agent = await startAgent({ nftables: { "partial-reload": true, "policy-prefix": "lbaas-" } });
    expect(agent.ran()).toEqual(["reload nftables"]);
    for (const script of ["exit 1", "echo nonsense"]) {
      agent.next("nft", script);
      expect(await agent.push(FIRST)).toMatch(/^500 nftables: cannot list the chains/);
    }
    expect(agent.ran()).toEqual(["nft", "nft"]);
  });
});
