import { startRecordingAgent } from "../support/agent.ts";
import type { Cloud } from "../support/cloud.ts";
import { startLbaasAgent } from "../support/lbaas-agent.ts";
import { forwardsOf } from "../support/lbaas-model.ts";
import { objects } from "../support/objects.ts";
import { startReceiver } from "../support/receiver.ts";
import { workloads } from "../support/workloads.ts";
import type { ApiServers } from "./api-server.ts";
import type { Party } from "./calls.ts";
import type { StageClock } from "./clock.ts";
import { withDecoyPair } from "./decoys.ts";
import type { Projects } from "./projects.ts";
import type { Scenario, Stage, StageCluster } from "./scenario.ts";
import { Witness } from "./witness.ts";

export const CLUSTER_IDS = ["first", "second"];

export interface Venue {
  readonly servers: ApiServers;
  readonly projects: Projects;
  /** Whether the projects are on the real OpenStack lab, where time really passes. */
  readonly lab?: boolean;
}

const forwardsIn = (table) =>
  table &&
  Object.values(table.services)
    .flat()
    .map(({ address, protocol, port, ...rest }) => {
      const nodes = rest.backends.kind === "nodes" ? table.nodes.toSorted() : undefined;
      return { address, protocol, port, backends: { ...rest, nodes } };
    });

const forwardsInLbaas = (config) =>
  config &&
  forwardsOf(config).map(({ on, protocol, "inbound-port": port, ...backends }) => ({
    address: on,
    protocol,
    port,
    backends,
  }));

/** Builds all that a scenario plays on. `cleanUp` takes it down. */
export async function setStage(scenario: Scenario, { servers, projects }: Venue, clock: StageClock) {
  const project = await projects(scenario.cloud ?? {}, clock);
  const cloud: Cloud = { ...project, createServer: withDecoyPair(project) };

  const witness = new Witness(cloud);
  const actors: (() => unknown)[] = [];
  /** All that berth may call, by host and port. */
  const parties = new Map<string, Party>();
  const admit = (party: Party, url: string) => parties.set(new URL(url).host, party);
  for (const service of cloud.connection.offered) admit(service, cloud.connection.origin(service));

  async function addCluster(index: number): Promise<StageCluster> {
    const [id, server, crds] = [CLUSTER_IDS[index], await servers.get(index), scenario.crds ?? false];
    if (crds) await server.installCRDs();
    admit("kube", server.cluster.url);
    if (!witness.clusters.has(id)) witness.clusters.set(id, { server, crds, gateways: [], sinks: [], leases: [] });
    return { id, api: server.api, kube: { ...objects(server), ...workloads(server) } };
  }
  const first = await addCluster(0);
  const sources = witness.clusters.get(first.id);

  const stage: Stage = {
    ...first,
    cloud,
    now: clock.now,
    secondCluster: () => addCluster(1),
    async gateway({ cluster = first, secretFile } = {}) {
      const agent = await startRecordingAgent({ secretFile });
      admit("gateway", agent.url);
      witness.clusters.get(cluster.id).gateways.push(() => forwardsIn(agent.table()));
      return agent;
    },
    async lbaasGateway(options) {
      const agent = await startLbaasAgent(options);
      admit("gateway", agent.url);
      sources.gateways.push(() => forwardsInLbaas(agent.config()));
      return agent;
    },
    async sink() {
      const receiver = await startReceiver();
      admit("sink", receiver.url);
      sources.sinks.push(() => [...receiver.events]);
      return receiver;
    },
    inherit: (...ids) => witness.checker.inherit(first.id, ...ids),
    lend: (...ids) => witness.checker.lend(first.id, ...ids),
    leases: (addresses) => void (sources.leases = [...addresses]),
    actor: (react) => void actors.push(react),
  };
  return { stage, witness, actors, parties };
}
