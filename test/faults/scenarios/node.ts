import type { Scenario, Stage } from "../scenario.ts";
import { hasTaint, machine, SHUTDOWN, settled } from "./node-machines.ts";

const cloud = { settleMs: 0 };
const LOOK = "--node-monitor-period=20s";
/** Several times what it takes to condemn a Node. */
const LONG_ENOUGH_MS = 120_000;

async function isOn({ kube }: Stage, name: string, { providerID, address }) {
  const node = await kube.initializedNode(name);
  return node?.spec.providerID === providerID && node.status.addresses.some((one) => one.address === address);
}

export const scenarios: Scenario[] = [
  {
    name: "node-join",
    cloud,
    async arrange(stage) {
      const server = await stage.cloud.createServer("worker");
      return {
        berth: { flags: ["--controllers=cloud-node"] },
        steps: [
          settled(),
          {
            name: "a kubelet registers",
            act: () => stage.kube.createNode("worker", { ready: false }),
            until: () => isOn(stage, "worker", server),
          },
        ],
      };
    },
  },
  {
    name: "node-loss",
    cloud,
    async arrange(stage) {
      const { kube } = stage;
      const lost = await machine(stage, "lost");
      await machine(stage, "unreachable");
      return {
        berth: { flags: ["--controllers=cloud-node-lifecycle", LOOK] },
        steps: [
          settled(),
          {
            name: "two Nodes fall silent, and one's server is gone",
            async act() {
              await stage.cloud.deleteServer(lost.id);
              for (const name of ["lost", "unreachable"]) await kube.setReady(name, "Unknown");
            },
            until: async () => !(await kube.getNode("lost")),
            lastsMs: LONG_ENOUGH_MS,
          },
        ],
      };
    },
  },
  {
    name: "node-shutdown",
    focus: /PATCH|MODIFIED/,
    cloud,
    async arrange(stage) {
      const { id } = await machine(stage, "worker");
      return {
        berth: { flags: ["--controllers=cloud-node-lifecycle", LOOK] },
        steps: [
          settled(),
          {
            name: "the server is stopped",
            act: () => stage.cloud.stopServer(id).then(() => stage.kube.setReady("worker", "Unknown")),
            until: () => hasTaint(stage, "worker", SHUTDOWN),
          },
          {
            name: "it is started again",
            act: () => stage.cloud.startServer(id).then(() => stage.kube.setReady("worker", true)),
            until: async () => !(await hasTaint(stage, "worker", SHUTDOWN)),
          },
        ],
      };
    },
  },
  {
    name: "node-replaced",
    focus: /nova:GET:\/servers/,
    cloud,
    async arrange(stage) {
      const { kube } = stage;
      await machine(stage, "witness");
      await stage.cloud.deleteServer((await machine(stage, "worker", { ready: false })).id);
      let successor;
      return {
        berth: { flags: ["--controllers=cloud-node,cloud-node-lifecycle", LOOK] },
        steps: [
          settled(async () => (await kube.eventsOf("Node", "worker")).length > 0),
          {
            name: "while berth is down, a new server takes the name of a Node that was about to be deleted",
            whileDown: true,
            async act() {
              await kube.deleteNode("worker");
              successor = await stage.cloud.createServer("worker");
              await kube.createNode("worker", { ready: false });
            },
            until: () => isOn(stage, "worker", successor),
            lastsMs: LONG_ENOUGH_MS,
          },
        ],
      };
    },
  },
];
