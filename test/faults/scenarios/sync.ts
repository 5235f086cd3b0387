import { isDeepStrictEqual } from "node:util";
import { describeServer, shownOn } from "../../support/synced.ts";
import type { Scenario } from "../scenario.ts";
import { machine, settled } from "./node-machines.ts";

const own = (name: string) => `node.berth-ccm.dev/${name}`;
const USERS = { label: { "example.com/rack": "7" }, taint: { key: "example.com/drained", effect: "NoSchedule" } };

export const scenarios: Scenario[] = [
  {
    name: "sync-edit",
    cloud: { settleMs: 0 },
    async arrange(stage) {
      const { id } = await machine(stage, "worker", { labels: USERS.label, spec: { taints: [USERS.taint] } });
      await describeServer(stage.cloud, id, { "berth:label:team": "payments", "berth:taint:spot": ":NoSchedule" });

      /** Whether the Node has exactly that from its server, beside what its user gave it. */
      async function shows(label: object, taint: object) {
        const { labels, taints } = shownOn(await stage.kube.getNode("worker"));
        return isDeepStrictEqual([labels, taints], [{ ...USERS.label, ...label }, [USERS.taint, taint]]);
      }
      return {
        berth: {
          flags: ["--controllers=cloud-node"],
          config: { nodeSync: { enabled: true, allowedPrefixes: ["example.com"] } },
        },
        steps: [
          settled(() => shows({ [own("team")]: "payments" }, { key: own("spot"), effect: "NoSchedule" })),
          {
            name: "the server's metadata and tags are replaced",
            act: () => describeServer(stage.cloud, id, { "berth:taint:gpu": "a100:NoSchedule" }, ["ssd"]),
            until: () =>
              shows({ "tag.berth-ccm.dev/ssd": "true" }, { key: own("gpu"), value: "a100", effect: "NoSchedule" }),
          },
        ],
      };
    },
  },
];
