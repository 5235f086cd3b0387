import { ownAddresses, sharedAddress } from "./addresses.ts";
import { berthctlSpeed } from "./berthctl.ts";
import { cniAdd } from "./cni-add.ts";
import { connectionRate } from "./connections.ts";
import { endpointLatency } from "./endpoints.ts";
import { failover } from "./failover.ts";
import { fleet } from "./fleet.ts";
import { handover } from "./handover.ts";
import { interfaceResync, interfaceSpeed } from "./interfaces.ts";
import { nodeLatency, serviceLatency } from "./latency.ts";
import { agentMemory, idleMemory } from "./memory.ts";
import { nodeAgentMemory } from "./node-agent.ts";
import { octaviaCalls } from "./octavia.ts";
import { podBurst } from "./pod-burst.ts";
import { registration } from "./registration.ts";
import { restart } from "./restart.ts";
import { steady } from "./steady.ts";

/** In the order in which they run and the manual shows them. */
export const BENCHMARKS = [
  ownAddresses,
  sharedAddress,
  octaviaCalls,
  restart,
  handover,
  nodeLatency,
  serviceLatency,
  fleet,
  registration,
  steady,
  idleMemory,
  endpointLatency,
  connectionRate,
  agentMemory,
  failover,
  nodeAgentMemory,
  cniAdd,
  interfaceSpeed,
  interfaceResync,
  podBurst,
  berthctlSpeed,
];
