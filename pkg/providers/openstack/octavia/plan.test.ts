import { randomUUID } from "node:crypto";
import { expect, test } from "vitest";
import { numberedNode, wantedFor } from "../../../../test/support/octavia-model.ts";
import { fc } from "../../../../test/support/seeded.ts";
import { planChildren } from "./plan.ts";

const cluster = { name: "prod", id: "id" };
const home = {
  balancer: { id: "balancer", tags: [] },
  role: "owner",
  owned: true,
  isAlias: (tag: string) => tag === "kube_service_prod_shop_web",
};
const guest = () => ({
  listener: { id: "guest", protocol: "TCP", protocol_port: 22, tags: ["kube_service_prod_shop_ssh"] },
  members: [],
});

const goals = fc
  .record({
    ports: fc.subarray([80, 443, 8080], { minLength: 1 }),
    nodes: fc.subarray([1, 2, 3], { minLength: 1 }),
    speech: fc.constantFrom({}, { "x-forwarded-for": "true" }, { "proxy-protocol": "true" }),
    monitor: fc.constantFrom("true", "false"),
    method: fc.constantFrom("ROUND_ROBIN", "SOURCE_IP"),
  })
  .map(({ ports, nodes, speech, monitor, method }) => {
    const notes = { ...speech, "enable-health-monitor": monitor, "lb-method": method };
    const wanted = wantedFor({ ports, notes, nodes: nodes.map((number) => numberedNode(number)) });
    return { wanted, service: wanted.request.service, cluster, home, serial: false };
  });

/** Does to the branches what Octavia would. */
function apply(branches, { kind, id, poolID, body, members }) {
  const made = { id: randomUUID(), tags: [], ...JSON.parse(JSON.stringify(body ?? {})) };
  if (kind === "create listener") {
    return [...branches, { listener: { insert_headers: {}, allowed_cidrs: [], ...made }, members: [] }];
  }
  const target = id ?? poolID ?? body.listener_id ?? body.pool_id;
  const branch = branches.find(({ listener, pool, monitor }) => [listener.id, pool?.id, monitor?.id].includes(target));
  const [verb, part] = kind.split(" ");
  const changed = {
    create: () => ({ [part]: { ...made, listeners: [branch.listener] } }),
    update: () => ({ [part]: { ...branch[part], ...body } }),
    replace: () => ({ members }),
    delete: () => ({ [part]: undefined, ...(part === "pool" && { monitor: undefined, members: [] }) }),
  }[verb]();
  return branches.map((one) => (one === branch ? { ...one, ...changed } : one)).filter(({ listener }) => listener);
}

/** Plans anew after each write, as after a crash. */
function pursue(goal, start, writes = 60) {
  let branches = start;
  for (let count = 0; count < writes; count++) {
    const [next] = planChildren({ branches, loosePools: [] }, goal);
    if (!next) break;
    branches = apply(branches, next);
  }
  return branches;
}

const summary = (listener, pool, monitor, members) =>
  [listener.protocol, listener.protocol_port, pool.protocol, pool.lb_algorithm, monitor?.type]
    .concat(members.map(({ address }) => address).sort())
    .join(" ");

test("from any half-made state the plan ends at what is wanted, and keeps a guest's listener and those that fit", () => {
  fc.assert(
    fc.property(goals, fc.nat(15), goals, (earlier, writes, goal) => {
      const before = pursue(earlier, [guest()], writes);
      const after = pursue(goal, before);
      expect(planChildren({ branches: after, loosePools: [] }, goal)).toEqual([]);

      const [first, ...own] = after;
      expect(first).toEqual(guest());
      const { listeners } = goal.wanted;
      expect(own.map((one) => summary(one.listener, one.pool, one.monitor, one.members)).sort()).toEqual(
        listeners.map(({ default_pool: pool, ...one }) => summary(one, pool, pool.healthmonitor, pool.members)).sort(),
      );
      for (const { listener } of own) {
        const { protocol, protocol_port } = listener;
        const old = before.find((one) => one.listener.protocol_port === protocol_port)?.listener;
        if (old?.protocol === protocol) expect(listener.id).toBe(old.id);
      }
    }),
  );
});
