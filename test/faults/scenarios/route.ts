import { routerOf } from "../../support/routes.ts";
import type { Berth, Scenario, Stage } from "../scenario.ts";
import { machine, register, settled } from "./node-machines.ts";

const cloud = { settleMs: 0 };
const [A, B] = ["10.244.1.0/24", "10.244.2.0/24"];
const holding = (cidr: string) => ({ spec: { podCIDRs: [cidr] } });

const routing = (stage: Stage): Berth => ({
  flags: ["--controllers=route", "--cluster-cidr=10.244.0.0/16", "--route-reconciliation-period=1m"],
  cloudConf: stage.cloud.cloudConf(`[Route]\nrouter-id=${stage.cloud.ids.router}\n`),
});

/** Which of its route and its pair the pod CIDR has on that server. */
async function partsOf(stage: Stage, cidr: string, { address, portID }) {
  const router = routerOf(stage.cloud);
  return [(await router.routes()).includes(`${cidr}>${address}`), (await router.pairs(portID)).includes(cidr)];
}

async function isRouted(stage: Stage, name: string, cidr: string, server) {
  const { conditions } = (await stage.kube.getNode(name)).status;
  const isShown = conditions.some(({ type, status }) => type === "NetworkUnavailable" && status === "False");
  return isShown && (await partsOf(stage, cidr, server)).every(Boolean);
}

const isUnrouted = async (stage: Stage, cidr: string, server) => !(await partsOf(stage, cidr, server)).some(Boolean);

export const scenarios: Scenario[] = [
  {
    name: "route-join",
    focus: /neutron|ADDED/,
    cloud,
    lab: true,
    async arrange(stage) {
      const server = await stage.cloud.createServer("worker");
      return {
        berth: routing(stage),
        steps: [
          settled(),
          {
            name: "a Node gets a pod CIDR",
            act: () => register(stage, "worker", server, holding(A)),
            until: () => isRouted(stage, "worker", A, server),
          },
        ],
      };
    },
  },
  {
    name: "route-replaced",
    focus: /neutron:PUT/,
    cloud,
    async arrange(stage) {
      const [old, leaving] = [await machine(stage, "worker", holding(A)), await machine(stage, "leaving", holding(B))];
      const successor = await stage.cloud.createServer("successor");
      return {
        berth: routing(stage),
        steps: [
          settled(async () => (await isRouted(stage, "worker", A, old)) && isRouted(stage, "leaving", B, leaving)),
          {
            name: "while berth is down, one Node leaves and another returns on a new server",
            whileDown: true,
            async act() {
              for (const name of ["worker", "leaving"]) await stage.kube.deleteNode(name);
              await register(stage, "worker", successor, holding(A));
            },
            until: async () =>
              (await isRouted(stage, "worker", A, successor)) &&
              (await isUnrouted(stage, A, old)) &&
              isUnrouted(stage, B, leaving),
          },
        ],
      };
    },
  },
  {
    name: "route-rejoin",
    focus: /PUT:\/routers\/{id}$|kube:(GET|DELETED|ADDED)/,
    cloud,
    async arrange(stage) {
      const server = await machine(stage, "worker", holding(A));
      return {
        berth: routing(stage),
        steps: [
          settled(() => isRouted(stage, "worker", A, server)),
          {
            name: "the Node is deleted",
            act: () => stage.kube.deleteNode("worker"),
            until: () => isUnrouted(stage, A, server),
          },
          {
            name: "its kubelet registers it again",
            act: () => register(stage, "worker", server, holding(A)),
            until: () => isRouted(stage, "worker", A, server),
          },
        ],
      };
    },
  },
];
