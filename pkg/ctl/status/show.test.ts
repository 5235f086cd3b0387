import { PassThrough } from "node:stream";
import { expect, test } from "vitest";
import { cachedNode } from "../../../test/support/node-object.ts";
import { facts, gateway, lease, secondsAgo, served } from "../../../test/support/status-facts.ts";
import { Terminal } from "../terminal.ts";
import { judge } from "./judge.ts";
import { show } from "./show.ts";

function shown(parts: object, wide = false): string {
  const stdout = new PassThrough({ encoding: "utf8", highWaterMark: 2 ** 20 });
  show(judge(facts(parts)), new Terminal({ stdin: stdout, stdout, stderr: stdout }, {}), wide);
  return stdout.read();
}

test("puts problems first, and leaves out empty sections and columns", () => {
  const parts = {
    leases: [lease("berth", "host_1")],
    gateways: [gateway("http://a", { up: 1, down: 1, downAddresses: ["10.3.0.2"] })],
    nodes: [cachedNode({}, {}, { creationTimestamp: secondsAgo(300) })],
    services: [served("web"), served("old", { backend: "octavia", from: "gateway" })],
    policies: [],
  };
  expect(shown(parts)).toBe(`PROBLEMS
  Service shop/web: BackendsDown
    health checks fail for 10.3.0.2

WAITING
  Node worker: Uninitialized (5m)
    it takes no ordinary Pod until berth-ccm has initialised it
  Service shop/old: Moving
    it is to move from gateway to octavia

LEASE               STATE     HOLDER   RENEWED
kube-system/berth   Leading   host_1   1s ago

GATEWAY    STATE     PROTOCOL   GENERATION   SERVICES   LAST PUSH
http://a   Serving   berth      7.42         1          1s ago

NAMESPACE   SERVICE   STATE      BACK END             ADDRESS     HEALTH   SHARES WITH
shop        web       Degraded   gateway              192.0.2.1   1/2 up   shop/old
shop        old       Moving     gateway -> octavia   192.0.2.1   -        shop/web

1 problem, 0 unknown, 2 waiting
`);
});

test("tells of one cause once, and names all whom it strikes only when wide", () => {
  const services = Array.from({ length: 50 }, (_, index) => served(`s${index}`, { told: ["False", "Quota", "full"] }));
  expect(shown({ services })).toContain(
    "PROBLEMS\n  Service shop/s0, shop/s1, shop/s2 and 47 more: Quota\n    full\n\n",
  );
  expect(shown({ services })).toMatch(/s0 .* shop\/s1 and 48 more\n/);
  expect(shown({ services }, true)).toMatch(/shop\/s49: Quota.*80\/TCP/s);
});

test("says so when all is well", () => {
  expect(shown({})).toBe("All is well.\n\n0 problems, 0 unknown, 0 waiting\n");
});

test("does not say so of a Service whose back end was not asked", () => {
  const services = [served("web"), served("db", { backend: "octavia" })];
  expect(shown({ services, gateways: [gateway("a")] })).toMatch(/^Nothing wrong was seen, .* 1 Service is unknown/);
  expect(shown({ services })).toMatch(/^Nothing wrong was seen, .* 2 Services is unknown/);
});

test.each([false, true])("prints hostile text as text, and lets none pass for a heading (wide: %s)", (wide) => {
  const evil = "\x1b[2J\x9b\u202e\r\nPROBLEMS";
  const status = { ports: [{ slot: evil, phase: "Failed", reason: evil, message: evil, portID: evil }] };
  const parts = {
    leases: [lease("berth", evil, { live: false })],
    gateways: [gateway("a", { down: 1, downAddresses: [evil] }), gateway("b", {}, { cluster: evil })],
    services: [served("web"), served("x", { backend: evil, address: evil, told: ["False", evil, evil] })],
    sets: [{ metadata: { name: "n" }, spec: { interfaces: [] }, status }],
  };
  const text = shown(parts, wide);
  expect(text).toMatch(/^[ -~\n]+$/);
  expect(text).toContain(String.raw`\u001b[2J`);
  expect(text.match(/^PROBLEMS/gm)).toHaveLength(1);
});
