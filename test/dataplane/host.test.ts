import { beforeAll, expect, test } from "vitest";
import { frontend } from "../support/agent-fixtures.ts";
import { createSite, DROPPED, endpoints, type Site, v4 } from "../support/netns-site.ts";
import { ask } from "../support/netns-traffic.ts";

let site: Site;
beforeAll(async () => {
  site = await createSite({ masquerade: false });
  await site.backend.route("default", "10.2.0.1");
  await site.serve(frontend(80, { backends: endpoints(["10.2.0.10", 8080]) }));
});

async function logOfRestart() {
  await site.gateway.program.stop();
  await site.gateway.start();
  return site.gateway.program.output;
}

test("without masquerading, the backend sees the client's address", async () => {
  expect(await ask(site.client, v4.address, 80, { from: "10.1.0.3" })).toEqual(["10.2.0.10 8080"]);
  expect(await site.host.run("conntrack", "-L", "--orig-dst", v4.address)).toContain("src=10.2.0.10 dst=10.1.0.3 ");
});

test("on a host that forwards nothing by default, the rule named at start makes traffic flow", async () => {
  await site.host.nft("table inet filter { chain through { type filter hook forward priority 0; policy drop; }; }");
  expect(await ask(site.client, v4.address, 80, DROPPED)).toEqual(["silence"]);
  const [, chain, rule] =
    /The chain (.*) drops by default.*add this rule to it: ([\w ]+)/.exec(await logOfRestart()) ?? [];
  await site.host.nft(`add rule ${chain} ${rule}`);
  expect(await ask(site.client, v4.address, 80)).toEqual(["10.2.0.10 8080"]);
  expect(await logOfRestart()).not.toMatch(/drops by default|Cannot tell|UDP flows will stay/);
});
