import { randomUUID } from "node:crypto";
import { isDeepStrictEqual } from "node:util";
import { describe, expect, test } from "vitest";
import { backendNode, ID, LB, startOctavia } from "../../../../../test/support/octavia-rig.ts";
import { byOCCM, inherit, listener, nameOf } from "../../../../../test/support/predecessors.ts";

const [WEB, API] = ["shop/web", "shop/api"];
const GROUPS = "manage-security-groups=true";
const INTERNAL = { "service.beta.kubernetes.io/openstack-internal-load-balancer": "true" };
/** Fields that the cloud keeps for itself, or that only name other resources. */
const INCIDENTAL =
  /^(updated_at|revision_number|\w*status|listeners|pools?|members|monitor|security_group_rules|healthmonitor_id|default_pool_id|router_id)$/;

/** All that berth could change, by `kind name`, read from the cloud without any of berth's code. */
async function inventory({ cloud }) {
  const found = new Map();
  const note = (kind: string, item, name = item.id, parent = "") =>
    found.set(`${kind} ${name}`, {
      kind,
      name,
      parent,
      fields: Object.entries(item).filter(([field]) => !INCIDENTAL.test(field)),
    });
  for (const balancer of await cloud.loadBalancers()) {
    note("load balancer", balancer);
    for (const one of balancer.listeners) note("listener", one);
    for (const pool of balancer.pools) {
      note("pool", pool);
      if (pool.monitor) note("monitor", pool.monitor);
      for (const member of pool.members) note("member", member, member.id, `pool ${pool.id}`);
    }
  }
  for (const one of await cloud.floatingIPs()) note("floating IP", one, one.floating_ip_address);
  for (const group of await cloud.list("neutron", "security-groups")) {
    note("security group", group);
    for (const rule of group.security_group_rules) {
      note("security group rule", rule, rule.id, `security group ${group.id}`);
    }
  }
  for (const port of await cloud.ports()) if (port.name.startsWith("node-")) note("port", port);
  return found;
}

/** A plan tells members with a pool that comes or goes, and rules with a group that goes. */
function happened(before, after): string[] {
  const gone = [...before].filter(([key, { parent }]) => !after.has(key) && (!parent || after.has(parent)));
  const made = [...after].filter(
    ([key, { kind, parent }]) => !before.has(key) && (kind !== "member" || before.has(parent)),
  );
  const changed = [...after].filter(([key, item]) => before.has(key) && !isDeepStrictEqual(before.get(key), item));
  return [
    ...gone.map(([key]) => `delete ${key}`),
    ...made.map(([, { kind }]) => `create ${kind}`),
    ...changed.map(([key]) => `change ${key}`),
  ].sort();
}

const changesIn = (forecasts) => forecasts.flatMap(({ changes }) => changes);
const inCloud = (changes) => changes.filter(({ kind }) => kind !== "annotation" && kind !== "status");
const brief = (changes) => inCloud(changes).map(({ action, kind }) => `${action} ${kind}`);

async function settled(rig) {
  const ended = () => [...rig.services.keys()].every((key) => /served|failed/.test(rig.results.get(key)?.kind));
  await expect.poll(ended, { interval: 5, timeout: 20_000 }).toBe(true);
}

/** Previews, and proves that this wrote nothing, that the passes then do just that, and that nothing is left to do. */
async function planned(rig, settings = {}) {
  const [before, services] = [await inventory(rig), structuredClone(rig.services)];
  rig.cloud.clearCalls();
  const forecasts = await (await rig.observer(settings)).preview();
  expect([rig.writes(), rig.services]).toEqual([[], services]);

  const changes = changesIn(forecasts);
  const steps = inCloud(changes).map(({ action, kind, name }) =>
    `${action.replace("adopt", "change")} ${kind} ${name}`.trim(),
  );
  const announced = steps.filter((step) => !(step.startsWith("change") && steps.includes(`delete${step.slice(6)}`)));
  await rig.start();
  await expect
    .poll(
      async () => {
        await settled(rig);
        await rig.resync();
        await settled(rig);
        return happened(before, await inventory(rig));
      },
      { interval: 20, timeout: 10_000 },
    )
    .toEqual(announced.sort());
  await rig.stop();
  for (const { subject, changes: own } of forecasts) {
    const key = `${subject?.namespace}/${subject?.name}`;
    const [old, now] = [services.get(key), rig.services.get(key)];
    if (!now) continue;
    const stored = Object.keys(now.annotations).filter((name) => now.annotations[name] !== old.annotations[name]);
    const named = (kind: string) => own.filter((change) => change.kind === kind).map(({ name }) => name);
    expect(named("annotation").sort()).toEqual(stored.sort());
    const [was, is] = [old, now].map(({ ingress }) => ingress.map(({ ip }) => ip).join());
    expect(named("status").length > 0).toBe(was !== is);
  }
  expect(changesIn(await (await rig.observer()).preview())).toEqual([]);
  const of = (key?: string) => forecasts.find(({ subject }) => (subject && `shop/${subject.name}`) === key);
  return { changes, warnings: forecasts.flatMap(({ warnings }) => warnings), of };
}

/** A rig whose back end is stopped, after it has served these Services. */
async function stopped(keys: string[] = [], options = {}) {
  const rig = await startOctavia(options);
  for (const key of keys) rig.add(key);
  await settled(rig);
  await rig.stop();
  return rig;
}

async function nodePorts({ cloud }) {
  for (const n of [1, 2, 3]) {
    const fixed_ips = [{ subnet_id: cloud.ids.subnet, ip_address: `10.0.200.${n}` }];
    await cloud.create("neutron", "port", { name: `node-${n}`, network_id: cloud.ids.network, fixed_ips });
  }
}

const allocate = ({ cloud }) => cloud.create("neutron", "floatingip", { floating_network_id: cloud.ids.publicNetwork });
const addressOf = (rig, key: string) => rig.services.get(key).ingress[0].ip;
const detail = (changes, kind: string) => changes.find((change) => change.kind === kind).detail;

describe("a predecessor's", () => {
  test("load balancer and floating IP from OCCM are recognised and adopted", async () => {
    const rig = await stopped();
    const { id, ip } = await byOCCM(rig);
    rig.add(WEB, [80], { ingress: [{ ip }] });
    const { backend, signal } = await rig.observer();
    expect(await backend.recognizes(rig.services.get(WEB), signal)).toBe(true);
    const { changes, warnings } = await planned(rig);
    expect([inCloud(changes), warnings]).toMatchObject([
      [
        { action: "adopt", kind: "load balancer", name: id },
        { action: "adopt", kind: "floating IP", name: ip },
      ],
      [],
    ]);
  });

  test("load balancer and security group from the in-tree provider are adopted and converted", async () => {
    const rig = await stopped([], { conf: GROUPS });
    const { cloud } = rig;
    await nodePorts(rig);
    const uid = randomUUID();
    const name = `a${uid.replaceAll("-", "")}`.slice(0, 32);
    const listeners = [80, 443].map((port, n) => listener(port, `listener_${name}_${n}`, { prefix: "m_" }));
    const { live } = await inherit(rig, { name, listeners });
    const group = await cloud.create("neutron", "security_group", { name: `lb-sg-${uid}-shop-web` });
    const nodes = await cloud.create("neutron", "security_group", { name: "nodes" });
    const rule = { direction: "ingress", ethertype: "IPv4", protocol: "tcp", port_range_min: 80, port_range_max: 80 };
    await cloud.create("neutron", "security_group_rule", { ...rule, security_group_id: group.id });
    const remnant = { ...rule, security_group_id: nodes.id, remote_group_id: group.id };
    await cloud.create("neutron", "security_group_rule", remnant);
    rig.add(WEB, [80, 443], { uid, ingress: live.ingress });
    const { changes, warnings } = await planned(rig);
    const adopted = changes.filter(({ action }) => action === "adopt").map(({ kind }) => kind);
    expect([adopted, warnings]).toEqual([["load balancer", "floating IP", "security group"], []]);
    expect(changes.map((change) => change.detail)).toEqual(
      expect.arrayContaining([
        `tcp/80 from the group ${group.id}, in nodes`,
        `10.0.200.1; gets the security group ${group.id}`,
        `TCP/443; tags: +"${nameOf(WEB)}"`,
      ]),
    );
  });

  test("load balancer under another --cluster-name is renamed, with a warning", async () => {
    const rig = await stopped();
    rig.add(WEB, [80], (await byOCCM(rig, { cluster: "old" })).live);
    const { changes, warnings } = await planned(rig);
    expect(detail(changes, "load balancer")).toContain(`name: "${nameOf(WEB, "old")}" → "${nameOf(WEB)}"`);
    expect(warnings).toEqual([expect.stringMatching(/^LoadBalancerRename: /)]);
  });

  test("duplicate is named and left", async () => {
    const rig = await stopped();
    const [{ ip }, second] = [await byOCCM(rig), await byOCCM(rig)];
    rig.add(WEB, [80], { ingress: [{ ip }, { ip: second.ip }] });
    expect((await planned(rig)).warnings).toContainEqual(expect.stringMatching(/is also this Service's, and is left/));
  });

  test("load balancer goes with a Service that was already leaving", async () => {
    const rig = await stopped([], { conf: "cascade-delete=false" });
    rig.add(WEB, [80], { ...(await byOCCM(rig)).live, leaving: true });
    const kinds = ["load balancer", "listener", "pool", "floating IP"];
    expect(brief((await planned(rig)).changes)).toEqual(kinds.map((kind) => `delete ${kind}`));
  });
});

describe("a Service that is", () => {
  test.for(["", "provider-requires-serial-api-calls=true"])("new gets everything, and loses it (%s)", async (conf) => {
    const rig = await stopped([], { conf: `${GROUPS}\ncreate-monitor=true\n${conf}` });
    await nodePorts(rig);
    rig.add(WEB, [80, 443]);
    const { changes, warnings } = await planned(rig);
    expect([detail(changes, "pool"), detail(changes, "status"), warnings]).toEqual([
      "of TCP/80, TCP, ROUND_ROBIN, members 10.0.200.1:30080, 10.0.200.2:30080, 10.0.200.3:30080",
      "from no address to a new floating IP",
      [],
    ]);
    rig.edit(WEB, { leaving: true });
    expect(brief((await planned(rig)).changes)).toContain("delete security group");
  });

  test("edited has each field named, old and new", async () => {
    const rig = await stopped([WEB], { conf: "create-monitor=true" });
    rig.setPorts(WEB, [80, 443]);
    rig.setNodes([1, 2, 4].map((n) => backendNode(n)));
    const annotations = { [`${LB}connection-limit`]: "9", [`${LB}health-monitor-delay`]: "7" };
    rig.edit(WEB, { annotations, clientIPAffinity: true });
    expect(inCloud((await planned(rig)).changes).map((change) => `${change.action} ${change.detail}`)).toEqual(
      expect.arrayContaining([
        "change TCP/80; connection_limit: -1 → 9",
        'change of TCP/80; session_persistence: null → {"type":"SOURCE_IP"}',
        "delete of TCP/80, node-3 at 10.0.200.3:30080",
        "create of TCP/80, node-4 at 10.0.200.4:30080",
        "change of TCP/80, TCP; delay: 5 → 7",
      ]),
    );
    rig.edit(WEB, { externalTrafficPolicy: "Local", healthCheckNodePort: 31_000 });
    expect(detail((await planned(rig)).changes, "member")).toMatch(/monitor_port: null → 31000$/);
    rig.edit(WEB, { healthCheckNodePort: 31_001 });
    expect(detail((await planned(rig)).changes, "member")).toMatch(/monitor_port: 31000 → 31001$/);
    rig.edit(WEB, { annotations: { [`${LB}x-forwarded-for`]: "true" } });
    expect(brief((await planned(rig)).changes)).toEqual(expect.arrayContaining(["delete listener", "create listener"]));
  });

  test("about to lose its address is warned of that first", async () => {
    const rig = await stopped([WEB, API]);
    const [web, api, { floating_ip_address: next }] = [addressOf(rig, WEB), addressOf(rig, API), await allocate(rig)];
    rig.edit(WEB, { requestedAddress: next });
    rig.edit(API, { annotations: INTERNAL });
    const { of } = await planned(rig);
    expect(of(WEB).warnings[0]).toBe(`LOSES ITS ADDRESS ${web}: clients must use ${next} instead`);
    expect(of(API).warnings[0]).toBe(`LOSES ITS ADDRESS ${api}: clients must use ${addressOf(rig, API)} instead`);
  });

  test("deleted keeps the floating IP that it asks to keep, and another Service gets it", async () => {
    const rig = await stopped([WEB]);
    rig.add(API, [80], { requestedAddress: addressOf(rig, WEB) });
    rig.edit(WEB, { leaving: true, annotations: { [`${LB}keep-floatingip`]: "true" } });
    const [web, api] = await (await rig.observer()).preview();
    expect(detail(web.changes, "floating IP")).toMatch(/^is detached; .* kept c1/);
    expect([detail(api.changes, "floating IP"), api.warnings]).toEqual([expect.stringMatching(/^is attached/), []]);
  });

  test("refused, or asks for what is not honoured, says so and harms no other", async () => {
    const rig = await stopped([WEB]);
    rig.edit(WEB, { annotations: { [`${LB}proxy-protocol`]: "True" } });
    rig.setNodes([backendNode(1), backendNode(2)]);
    rig.add(API, [80], { clientIPAffinity: true, affinityTimeoutSeconds: 5 });
    rig.add("shop/lost", [80], { annotations: { [ID]: randomUUID() } });
    rig.add("shop/picky", [80], { requestedAddress: "198.51.100.77" });
    const { of } = await planned(rig);
    expect([brief(of(WEB).changes), of(WEB).warnings]).toEqual([
      ["delete member"],
      [expect.stringMatching(/^Refused.*"True"/)],
    ]);
    expect(of(API).warnings).toEqual([expect.stringMatching(/^LoadBalancerAffinityTimeoutIgnored: /)]);
    expect(of("shop/lost").warnings).toEqual([expect.stringMatching(/^Refused \(LoadBalancerNotFound\)/)]);
    expect(of("shop/picky").warnings.join()).toMatch(/AddressUnavailable.*would ask Neutron for 198.51.100.77/);
  });

  test("moving away leaves its floating IP to the next back end", async () => {
    const rig = await stopped([WEB]);
    const service = { ...rig.services.get(WEB), backend: "gateway", movingFrom: "octavia" };
    const { backend, signal, preview } = await rig.observer();
    const handovers = new Map([[WEB, await backend.handOver(service, signal)]]);
    const forecasts = await preview({ ensure: [], release: [service], handovers });
    expect(brief(changesIn(forecasts))).toEqual(["delete load balancer", "delete listener", "delete pool"]);
  });

  test("moving here takes its floating IP along, and gets no other", async () => {
    const rig = await stopped();
    const { floating_ip_address: address } = await allocate(rig);
    rig.add(WEB, [80], { ingress: [{ ip: address }], movingFrom: "gateway" });
    rig.handovers.set(WEB, { address, portID: "" });
    const { changes, warnings } = await planned(rig);
    expect([brief(changes).at(-1), warnings]).toEqual(["change floating IP", []]);
  });

  test("on a load balancer that failed before it served gets another", async () => {
    const rig = await stopped();
    rig.cloud.provisioning.failNext();
    await rig.cloud.createLoadBalancer({ name: nameOf(WEB), tags: [nameOf(WEB), "[berth-ccm.dev/v1 octavia c1]"] });
    rig.add(WEB);
    expect(brief((await planned(rig)).changes).slice(0, 2)).toEqual(["delete load balancer", "create load balancer"]);
  });

  test("on a busy load balancer is said to wait", async () => {
    const rig = await stopped([WEB]);
    const { id } = await rig.balancer();
    rig.cloud.provisioning.hold();
    await rig.cloud.must("octavia", "PUT", `/loadbalancers/${id}`, { loadbalancer: { description: "busy" } });
    const untold = (warning: RegExp) => [{ changes: [], warnings: [expect.stringMatching(warning)], incomplete: true }];
    expect(await (await rig.observer()).preview()).toMatchObject(untold(/^Waits.*PENDING_UPDATE$/));
    rig.services.clear();
    expect(await (await rig.observer()).preview()).toMatchObject(untold(/PENDING_UPDATE; after that it is deleted/));
  });
});

describe("the passes do what was foreseen for", () => {
  test.for([
    ["two families", "", { families: ["IPv4", "IPv6"] }, /to a new floating IP, a new address in fd00:/],
    ["IPv6 alone", "", { families: ["IPv6"], annotations: INTERNAL }, /to a new address in fd00:/],
    ["the OVN provider", "lb-provider=ovn\nlb-method=SOURCE_IP_PORT", {}, /to a new floating IP$/],
  ])("%s", async ([, conf, fields, status]) => {
    const rig = await stopped([], { conf });
    const node = backendNode(1);
    rig.setNodes([{ ...node, addresses: [...node.addresses, { type: "InternalIP", address: "fd00:10::99" }] }]);
    rig.add(WEB, [80], fields);
    const { changes, warnings } = await planned(rig);
    expect([detail(changes, "status"), warnings]).toEqual([expect.stringMatching(status), []]);
    rig.edit(WEB, { leaving: true });
    expect(brief((await planned(rig)).changes)).toContain("delete load balancer");
  });

  test("a TLS reference that is wrong, and one that is right", async () => {
    const rig = await stopped([WEB]);
    const { container_ref } = await rig.cloud.must("barbican", "POST", "/containers", {});
    const refer = (ref: string) => rig.edit(WEB, { annotations: { [`${LB}default-tls-container-ref`]: ref } });
    refer(container_ref.replace(/.{12}$/, "0".repeat(12)));
    expect(await planned(rig)).toMatchObject({ changes: [], warnings: [expect.stringMatching(/InvalidTLSReference/)] });
    refer(container_ref);
    expect(brief((await planned(rig)).changes)).toEqual(expect.arrayContaining(["delete listener", "create listener"]));
  });

  test("a port that is named", async () => {
    const rig = await stopped();
    const { id, fixed_ips } = await rig.cloud.create("neutron", "port", { network_id: rig.cloud.ids.network });
    rig.add(WEB, [80], { annotations: { ...INTERNAL, [`${LB}port-id`]: id } });
    expect(detail((await planned(rig)).changes, "status")).toBe(`from no address to ${fixed_ips[0].ip_address}`);
  });
});

test("in a cloud without Octavia, a Service is refused and nothing is read", async () => {
  const rig = await stopped([], { settings: { absentServices: ["octavia"] } });
  rig.add(WEB);
  rig.add(API, [80], { leaving: true });
  expect(await (await rig.observer()).preview()).toMatchObject([
    { subject: { name: "api" }, changes: [], warnings: [] },
    { subject: { name: "web" }, changes: [], warnings: [expect.stringMatching(/^Refused \(OctaviaUnavailable\)/)] },
  ]);
  expect(rig.cloud.calls.filter(({ service }) => service !== "keystone")).toEqual([]);
});

describe("sharing", () => {
  test("admits as many guests as fit, and the last to leave deletes the load balancer", async () => {
    const rig = await stopped([WEB]);
    const annotations = { [ID]: (await rig.balancer()).id };
    rig.add(API, [443], { annotations });
    rig.add("shop/third", [8080], { annotations });
    const [, guest, third] = await (await rig.observer()).preview();
    expect(detail(guest.changes, "load balancer")).toContain("tags: ");
    expect(third).toMatchObject({
      changes: [],
      warnings: [expect.stringMatching(/already serves shop\/web, shop\/api/)],
    });
    rig.services.delete("shop/third");
    await planned(rig);
    for (const key of [WEB, API]) rig.edit(key, { leaving: true });
    const forecasts = await (await rig.observer()).preview();
    expect(forecasts.map(({ changes }) => brief(changes).includes("delete load balancer"))).toEqual([false, true]);
  });

  test("borrows a user's load balancer, and gives it back", async () => {
    const rig = await stopped();
    const { id } = await inherit(rig, { name: "mine", listeners: [listener(22, "listener")] });
    rig.add(WEB, [80], { annotations: { [ID]: id } });
    expect(detail((await planned(rig)).changes, "load balancer")).toMatch(/^mine at .*, borrowed; tags/);
    rig.edit(WEB, { leaving: true });
    expect(brief((await planned(rig)).changes)).toEqual(["change load balancer", "delete listener", "delete pool"]);
  });
});

describe("leftovers", () => {
  test("of a vanished Service are deleted for no Service's sake, and another cluster's are not", async () => {
    const rig = await stopped([], { conf: GROUPS });
    await nodePorts(rig);
    rig.add(WEB);
    await planned(rig);
    rig.services.clear();
    expect(await (await rig.observer({ id: "c2" })).preview()).toEqual([]);
    const { of } = await planned(rig, { id: "c1" });
    const kinds = ["load balancer", "floating IP", "security group"];
    expect(brief(of().changes)).toEqual(expect.arrayContaining(kinds.map((kind) => `delete ${kind}`)));
  });

  test("of a lost reply are deleted as duplicates, and their floating IP after them", async () => {
    const rig = await stopped([WEB]);
    const [{ name, tags }, [{ description }]] = [await rig.balancer(), await rig.cloud.floatingIPs()];
    const { id } = await inherit(rig, { name, tags }, description);
    const { of } = await planned(rig);
    expect(of(WEB).changes[0]).toMatchObject({
      action: "delete",
      name: id,
      detail: expect.stringMatching(/a duplicate$/),
    });
    expect(brief(of().changes)).toEqual(["delete floating IP"]);
  });
});

test.for(["loadbalancers", "pools", "floatingips", "security-groups"])(
  "without the %s there is no answer",
  async (list) => {
    const rig = await stopped([WEB]);
    rig.cloud.fault({ method: "GET", path: new RegExp(`^/${list}$`) }, { status: 400 });
    await expect((await rig.observer()).preview()).rejects.toMatchObject({ status: 400 });
  },
);

test("a preview reads each list once, and then only the members of each load balancer", async () => {
  const keys = Array.from({ length: 12 }, (_, n) => `shop/web-${n}`);
  const rig = await stopped([], { conf: `${GROUPS}\ncreate-monitor=true` });
  await nodePorts(rig);
  for (const [n, key] of keys.entries()) rig.add(key, n % 2 ? [80] : [80, 443, 8080]);
  await rig.start();
  await settled(rig);
  await rig.stop();
  rig.setNodes([backendNode(1), backendNode(2)]);
  for (const key of keys) rig.edit(key, { annotations: { [`${LB}connection-limit`]: "9" } });
  for (const key of keys) rig.add(`${key}-new`);
  rig.cloud.clearCalls();
  const { backend, signal, preview } = await rig.observer();
  for (const service of rig.services.values()) await backend.recognizes(service, signal);
  await preview();
  const calls = {};
  for (const { path, service } of rig.cloud.calls) {
    const kind = path.replaceAll(/[\da-f-]{36}/g, "ID");
    if (service !== "keystone") calls[kind] = (calls[kind] ?? 0) + 1;
  }
  const lists = "loadbalancers listeners pools healthmonitors floatingips security-groups ports subnets".split(" ");
  expect(calls).toEqual({
    ...Object.fromEntries(lists.map((list) => [`/${list}`, 1])),
    "/": 1,
    "/subnets/ID": 1,
    // Octavia has no list of a project's members.
    "/loadbalancers/ID/status": keys.length / 2,
    "/pools/ID/members": keys.length / 2,
  });
});
