import { isDeepStrictEqual } from "node:util";
import type { Scenario, Stage } from "../scenario.ts";
import { machine, register, settled } from "./node-machines.ts";

const cloud = { settleMs: 0 };
const LEDGERS = "/api/v1/namespaces/berth-ccm/configmaps";

/** A Node, and a sink whose ledger knows it. */
async function watched(stage: Stage) {
  const [server, sink] = [await machine(stage, "worker"), await stage.sink()];
  const sinks = [{ name: "ops", url: sink.url, secretFile: sink.secretFile }];
  return {
    server,
    berth: { flags: ["--controllers=notify"], config: { notifications: { sinks } } },
    start: settled(async () => JSON.stringify((await stage.api("GET", LEDGERS)).items).includes(server.providerID)),
    /** Whether the sink has had just these events, in order. One may come again, under the same ID. */
    heard: (...types: string[]) => {
      const byID = new Map(sink.events.map(({ id, type }) => [id, type.replace("dev.berth-ccm.", "")]));
      return isDeepStrictEqual([...byID.values()], types);
    },
  };
}

export const scenarios: Scenario[] = [
  {
    name: "notifications-outage",
    cloud,
    async arrange(stage) {
      const { berth, start, heard } = await watched(stage);
      return {
        berth,
        steps: [
          start,
          {
            name: "a Node falls silent",
            act: () => stage.kube.setReady("worker", "Unknown"),
            until: () => heard("node.down"),
          },
          {
            name: "it recovers",
            unfaulted: true,
            act: () => stage.kube.setReady("worker", true),
            until: () => heard("node.down", "node.ready"),
          },
        ],
      };
    },
  },
  {
    name: "notifications-replaced",
    focus: /sink/,
    cloud,
    async arrange(stage) {
      const { server, berth, start, heard } = await watched(stage);
      return {
        berth,
        steps: [
          start,
          {
            name: "while berth is down, the Node is deleted and registers again",
            whileDown: true,
            act: () => stage.kube.deleteNode("worker").then(() => register(stage, "worker", server)),
            until: () => heard("node.deleted", "node.initialized", "node.ready"),
          },
        ],
      };
    },
  },
];
