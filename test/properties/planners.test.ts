import { BlockList } from "node:net";
import { expect, test } from "vitest";
import { planSync } from "../../pkg/controllers/nodesync/plan.ts";
import { planRoutes } from "../../pkg/controllers/route/plan.ts";
import { canonicalCIDR } from "../../pkg/net/address.ts";
import { overlap } from "../../pkg/net/ranges.ts";
import { memberChanges } from "../../pkg/providers/openstack/octavia/plan-members.ts";
import { compareRules } from "../../pkg/providers/openstack/octavia/security-groups/rules.ts";
import { cachedNode } from "../support/node-object.ts";
import { fc } from "../support/seeded.ts";

// Values come from small sets, so that they often collide.
const runs = { numRuns: 300 };
const few = fc.integer({ min: 1, max: 4 });
const host = few.map((n) => `192.168.0.${n}`);

test("routes: a plan spares what is live or foreign, routes every ready Node, and leaves nothing for a second", () => {
  const cidr = fc.tuple(fc.constantFrom("10.244", "10.244", "172.16"), few).map(([net, n]) => `${net}.${n}.0/24`);
  const worker = fc.record({ cidr, address: host, initialized: fc.boolean(), managed: fc.boolean() });
  const workers = fc.uniqueArray(worker, { selector: (each) => each.cidr, maxLength: 5 });
  const tables = fc.uniqueArray(fc.record({ destination: cidr, nextHop: host }), {
    selector: (r) => JSON.stringify(r),
  });
  const property = fc.property(workers, tables, (all, routes) => {
    const nodes = all.map(({ cidr, address, initialized, managed }, index) =>
      cachedNode(
        { initialized, spec: { podCIDRs: [cidr] } },
        { addresses: [{ type: "InternalIP", address }] },
        { name: `n${index}`, labels: { "berth-ccm.dev/unmanaged": String(!managed) } },
      ),
    );
    const { add, remove } = planRoutes(nodes, routes, ["10.244.0.0/16"]).change;
    for (const { destination } of [...add, ...remove]) expect(destination).toMatch(/^10\.244\./);
    const after = [...routes.filter((route) => !remove.includes(route)), ...add];
    for (const { cidr, address, initialized, managed } of all) {
      const own = { destination: cidr, nextHop: address };
      expect(remove).not.toContainEqual(own);
      if (!managed) expect(remove.filter((r) => r.destination === cidr || r.nextHop === address)).toEqual([]);
      else if (initialized && cidr.startsWith("10.244.")) expect(after).toContainEqual(own);
    }
    expect(planRoutes(nodes.reverse(), after, ["10.244.0.0/16"]).change).toMatchObject({ add: [], remove: [] });
  });
  fc.assert(property, runs);
});

test("node sync: any run of answers spares what others set, settles in one write, and can be taken back whole", () => {
  const policy = { allowedPrefixes: ["example.com"], allowedRoles: [], allowNoExecute: false };
  const key = fc.constantFrom("example.com/a", "example.com/b", "constructor", "kubernetes.io/hostname");
  const value = fc.constantFrom("x", "y", "", "not valid!");
  const kind = fc.constantFrom("label", "annotation");
  const answers = fc.array(fc.array(fc.record({ kind, key, value, source: key })), { minLength: 1, maxLength: 4 });
  const merged = (values, changes) =>
    Object.fromEntries(Object.entries({ ...values, ...changes }).filter(([, each]) => each !== null));
  const property = fc.property(fc.dictionary(key, value), answers, (theirs, history) => {
    let metadata = { labels: { ...theirs }, annotations: { ...theirs } };
    const plan = (entries) => planSync(cachedNode({}, {}, metadata), entries, policy).edit;
    for (const entries of [...history, []]) {
      const { labels, annotations } = plan(entries) ?? {};
      metadata = { labels: merged(metadata.labels, labels), annotations: merged(metadata.annotations, annotations) };
      for (const values of Object.values(metadata)) {
        expect(Object.entries(values)).toEqual(expect.arrayContaining(Object.entries(theirs)));
      }
      expect(plan(entries)).toBeUndefined();
    }
    expect(JSON.stringify(metadata)).toBe(JSON.stringify({ labels: theirs, annotations: theirs }));
  });
  fc.assert(property, runs);
});

test("members: a plan reaches the wanted pool, never drops a member that stays, and leaves nothing for a second", () => {
  const keyOf = ({ address, protocol_port }) => `${address}:${protocol_port}`;
  const member = fc.record({ address: host, protocol_port: few, monitor_port: fc.option(few, { nil: undefined }) });
  const pools = fc.uniqueArray(member, { selector: keyOf });
  const stored = (body) => ({ ...body, id: keyOf(body), monitor_port: body.monitor_port ?? null });
  const property = fc.property(pools, pools, fc.boolean(), (before, wanted, serial) => {
    const pool = new Map(before.map((body) => [keyOf(body), stored(body)]));
    const staying = wanted.map(keyOf).filter((key) => pool.has(key));
    for (const change of memberChanges("pool", [...pool.values()], wanted, serial)) {
      if (change.kind === "create member") pool.set(keyOf(change.body), stored(change.body));
      else if (change.kind === "update member") Object.assign(pool.get(change.id), change.body);
      else if (change.kind === "delete member") pool.delete(change.id);
      else {
        // Octavia keeps a field that the batch leaves out.
        const next = change.members.map((body) =>
          stored({ ...pool.get(keyOf(body)), ...JSON.parse(JSON.stringify(body)) }),
        );
        pool.clear();
        for (const each of next) pool.set(each.id, each);
      }
      expect(staying.filter((key) => !pool.has(key))).toEqual([]);
    }
    expect(pool).toEqual(new Map(wanted.map((body) => [keyOf(body), stored(body)])));
    expect(memberChanges("pool", [...pool.values()], wanted, serial)).toEqual([]);
  });
  fc.assert(property, runs);
});

test("security groups: a plan opens what is missing once, and closes only what is not wanted", () => {
  const opening = fc.record({
    protocol: fc.constantFrom("tcp", "udp"),
    port: few,
    cidr: fc.constantFrom("0.0.0.0/0", "10.0.0.0/8", "::/0"),
  });
  const idOf = ({ protocol, port, cidr }) => `${protocol} ${port} ${cidr}`;
  const ruleOf = (each) => ({
    id: idOf(each),
    direction: "ingress",
    ethertype: each.cidr.includes(":") ? "IPv6" : "IPv4",
    protocol: each.protocol,
    port_range_min: each.port,
    port_range_max: each.port,
    remote_ip_prefix: each.cidr,
  });
  const property = fc.property(fc.uniqueArray(opening, { selector: idOf }), fc.array(opening), (present, wanted) => {
    const { missing, surplus } = compareRules(present.map(ruleOf), wanted);
    const [had, asked] = [present.map(idOf), [...new Set(wanted.map(idOf))]];
    expect(missing.map(idOf).sort()).toEqual(asked.filter((id) => !had.includes(id)).sort());
    expect(surplus.map(({ id }) => id).sort()).toEqual(had.filter((id) => !asked.includes(id)).sort());
  });
  fc.assert(property, runs);
});

test("source ranges: the overlap of two lists admits exactly the clients that both admit", () => {
  const address = fc.tuple(fc.nat(1), fc.nat(15)).map(([third, last]) => `10.0.${third}.${last}`);
  const bits = fc.constantFrom(0, 23, 24, 29, 30, 31, 32);
  const ranges = fc.array(
    fc.tuple(address, bits).map((parts) => canonicalCIDR(parts.join("/")) ?? ""),
    { maxLength: 3 },
  );
  function admits(cidrs: string[], client: string) {
    const list = new BlockList();
    for (const [network = "", length] of cidrs.map((cidr) => cidr.split("/"))) list.addSubnet(network, Number(length));
    return list.check(client);
  }
  const property = fc.property(ranges, ranges, address, (one, other, client) => {
    expect(admits(overlap(one, [...other, "::/0"]), client)).toBe(admits(one, client) && admits(other, client));
  });
  fc.assert(property, runs);
});
