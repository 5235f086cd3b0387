import type { Secret } from "./secret.ts";

/** What berth-gateway's file says. */
export type AgentConfig = BerthAgentConfig | LbaasAgentConfig;

/** A program and its arguments, run without a shell. */
export type Command = readonly [string, ...string[]];

export interface Listen {
  readonly address: string;
  readonly port: number;
}

export interface BerthAgentConfig {
  readonly origin: "berth";
  readonly listen: Listen;
  readonly secret: Secret;
  readonly tls?: { readonly certFile: string; readonly keyFile: string };
  readonly stateDir: string;
  readonly nftables: { readonly command: Command; readonly table: string };
  /** Whether backends see the gateway's address in place of the client's. */
  readonly masquerade: boolean;
  readonly healthChecks: HealthChecks;
  /** Absent when the Services' addresses are routed to the host, and not announced by it. */
  readonly failover?: Failover;
}

export interface HealthChecks {
  readonly enabled: boolean;
  readonly intervalMs: number;
  readonly timeoutMs: number;
  /** How many checks in a row must fail before a backend leaves rotation. */
  readonly failures: number;
}

/** This gateway's place in a VRRPv3 group, and how to reach the host's keepalived. */
export interface Failover {
  readonly interface: string;
  readonly routerID: number;
  readonly priority: number;
  readonly intervalMs: number;
  readonly advertisedAddress: string;
  readonly configFile: string;
  readonly reloadCommand: Command;
}

/** The file of a ch-k8s-lbaas agent. */
export interface LbaasAgentConfig {
  readonly origin: "lbaas";
  readonly listen: Listen;
  readonly secret: Secret;
  /** Absent when keepalived is turned off. */
  readonly keepalived?: {
    readonly interface: string;
    readonly virtualRouterID: number;
    readonly priority: number;
    readonly password: string;
    readonly service: ManagedService;
  };
  readonly nftables: {
    /** Absent when the table's name is explicitly empty: no filter rules. */
    readonly filter?: { readonly table: string; readonly family: string; readonly forwardChain: string };
    readonly nat: { readonly table: string; readonly preroutingChain: string; readonly postroutingChain: string };
    readonly policyPrefix: string;
    readonly partialReload: boolean;
    readonly command: Command;
    readonly snat: boolean;
    readonly fwmark: { readonly bits: number; readonly mask: number };
    readonly service: ManagedService;
  };
}

/** A system service whose file the agent writes. */
export interface ManagedService {
  readonly configFile: string;
  readonly reloadCommand: Command;
  readonly statusCommand?: Command;
  readonly startCommand?: Command;
  readonly checkDelayMs: number;
}
