import type { Scenario, Stage, Step } from "../scenario.ts";
import { interfaceSite } from "./interface-site.ts";
import { settled } from "./node-machines.ts";

const common = { cloud: { settleMs: 0 }, crds: true };
const berth = { flags: ["--controllers=interfaces,-ippool"] };

type Site = Awaited<ReturnType<typeof interfaceSite>>;

interface Setting {
  readonly stage: Stage;
  readonly site: Site;
  /** Whether the Node has the very port that it had at the start. */
  readonly keepsPort: () => Promise<boolean>;
}

/** One step that befalls a Node whose port is attached. */
function afterAttaching(name: string, focus: RegExp, step: (setting: Setting) => Step, entry: object = {}): Scenario {
  return {
    ...common,
    name,
    focus,
    async arrange(stage) {
      const site = await interfaceSite(stage, entry);
      await site.createPolicy();
      let portID: string | undefined;
      const keepsPort = async () => (await site.attachedPort()) === portID;
      const start = settled(async () => (portID = await site.attachedPort()));
      return { berth, steps: [start, step({ stage, site, keepsPort })] };
    },
  };
}

export const scenarios: Scenario[] = [
  {
    ...common,
    name: "interface-attach",
    focus: /(neutron|nova):POST|nova:GET|kube:(POST|PATCH|ADDED):\/nodeinterfacesets(\/worker)?$/,
    lab: true,
    async arrange(stage) {
      const site = await interfaceSite(stage);
      const attach = { name: "a policy selects the Node", act: site.createPolicy, until: site.attachedPort };
      return { berth, steps: [settled(), attach] };
    },
  },
  afterAttaching(
    "interface-retain",
    /(neutron|nova):(PUT|DELETE)|kube:DELETE:/,
    ({ site }) => ({
      name: "a policy that retains its ports is deleted",
      act: site.deletePolicy,
      async until() {
        const [port, another] = await site.ports();
        const isGivenBack = port?.device_id === "" && port.description === "" && !another;
        return isGivenBack && !(await site.policy()) && !(await site.set());
      },
    }),
    { deletionPolicy: "Retain" },
  ),
  afterAttaching("interface-node-lost", /neutron:DELETE|nova:GET/, ({ stage, site }) => ({
    name: "while berth is down, the server and its Node are deleted",
    whileDown: true,
    act: () => stage.cloud.deleteServer(site.server.id).then(site.deleteNode),
    until: async () => !(await site.set()) && (await site.ports()).length === 0,
  })),
  afterAttaching(
    "interface-policy-recreated",
    /PATCH:\/interfacepolicies\/storage$|neutron:GET:\/subnets/,
    ({ site, keepsPort }) => ({
      name: "while berth is down, the policy is deleted by force and made again",
      whileDown: true,
      act: () => site.forceDeletePolicy().then(site.createPolicy),
      until: keepsPort,
    }),
  ),
  afterAttaching(
    "interface-policy-deleted",
    /neutron:DELETE|PATCH:\/(nodeinterfacesets\/worker|interfacepolicies\/storage)$/,
    ({ site }) => ({
      name: "while berth is down, the policy is deleted",
      whileDown: true,
      act: site.deletePolicy,
      until: async () => !(await site.policy()) && !(await site.set()) && (await site.ports()).length === 0,
    }),
  ),
];
