import type { RecordingAgent } from "../support/agent.ts";
import type { Cloud, CloudOptions } from "../support/cloud.ts";
import type { Cluster } from "../support/cluster.ts";
import type { LbaasAgent } from "../support/lbaas-agent.ts";
import type { objects } from "../support/objects.ts";
import type { Receiver } from "../support/receiver.ts";
import type { workloads } from "../support/workloads.ts";

/** An ordinary stretch of a cluster's life. Each file in scenarios/ may export a list of them as `scenarios`. */
export interface Scenario {
  /** Lower-case words and hyphens, starting with the subject: `gateway-create`. */
  readonly name: string;
  /** The simulator's settings. Its delays pass on the stage's clock, and so cost no real time. */
  readonly cloud?: CloudOptions;
  /** Installs the shipped CRDs, which start the interface and pool controllers. */
  readonly crds?: boolean;
  /** Whether the real lab can play it too: it needs neither `cloud.world` nor `cloud.provisioning`. */
  readonly lab?: boolean;
  /** Only the calls whose shape matches, such as `neutron:PUT:/ports/{id}`, are points. Default: all. */
  readonly focus?: RegExp;
  /** Sets the stage before berth first starts. It runs anew for each replay, so keep all state in its closure. */
  arrange(stage: Stage): Promise<Play>;
}

export interface Play {
  /** One for each cluster. */
  readonly berth: Berth | readonly Berth[];
  readonly steps: readonly Step[];
}

/** How berth-ccm is deployed. It always takes part in the real election, under the shipped RBAC. */
export interface Berth {
  /** Default: the stage's first. */
  readonly cluster?: StageCluster;
  /** Such as `--controllers=service`. The stage adds those for credentials, files, ports and `--cluster-id`. */
  readonly flags?: readonly string[];
  /** An object is berth.yaml; a string is a ch-k8s-lbaas TOML file. */
  readonly config?: object | string;
  /** The whole text. Default: `cloud.cloudConf()`, or no file beside a TOML one. */
  readonly cloudConf?: string;
}

export interface Step {
  readonly name: string;
  /** What a user, a kubelet or an agent does. It is never faulted, and must not wait for berth. */
  act?(): unknown;
  /**
   * Ends the step once it gives something truthy. It is asked whenever berth has come to rest, and the
   * step fails if the stage's clock runs on for `PATIENCE_MS` without. It must hold whichever fault has struck.
   */
  until(): unknown;
  /** The step lasts at least this long on the stage's clock, to show that berth leaves something alone. */
  readonly lastsMs?: number;
  /** berth is killed before `act` and started again after it. */
  readonly whileDown?: boolean;
  /** As `whileDown`, and it comes back deployed like this. */
  readonly redeploy?: Play["berth"];
  /** The step only leads up to what the scenario is about, so its calls are no points. */
  readonly unfaulted?: boolean;
}

export const PATIENCE_MS = 30 * 60_000;

/** A real API server, emptied for this replay, as its administrator. No controller of Kubernetes' own runs. */
export interface StageCluster {
  /** berth's `--cluster-id`. */
  readonly id: string;
  readonly api: Cluster["api"];
  readonly kube: ReturnType<typeof objects> & ReturnType<typeof workloads>;
}

/** The first cluster, and a project that holds only its network and the decoys. A new server's port gets one too. */
export interface Stage extends StageCluster {
  /** Only berth's calls are faulted. Leave `fault` and `calls` to the explorer. */
  readonly cloud: Cloud;
  /** The time that berth, the simulator and the gateways see, in milliseconds since the epoch. */
  now(): number;
  secondCluster(): Promise<StageCluster>;
  /** A gateway agent whose tables the checker sees. It serves the first cluster unless told otherwise. */
  gateway(options?: { cluster?: StageCluster; secretFile?: string }): Promise<RecordingAgent>;
  lbaasGateway(options?: { secret?: string }): Promise<LbaasAgent>;
  /** A receiver of notifications or hooks whose deliveries the checker sees. */
  sink(): Promise<Receiver>;
  /** Cloud resources, by ID, that a predecessor made and that berth may treat as its own. */
  inherit(...ids: string[]): void;
  /** Cloud resources, by ID, that a user brought: berth may use them, and must give them back. */
  lend(...ids: string[]): void;
  /** All the addresses that the first cluster's agents have leased to pods as of now. */
  leases(addresses: readonly string[]): void;
  /** Plays someone who reacts to berth, such as a node agent. It is called before each `until`, and must be idempotent. */
  actor(react: () => unknown): void;
}
