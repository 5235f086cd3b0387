import { Registry } from "prom-client";
import type { Scaler } from "../../../pkg/apis/node-network-config.ts";
import { type ResizeParts, resize } from "../../../pkg/controllers/ippool/resize.ts";
import { Shortages } from "../../../pkg/controllers/ippool/shortages.ts";
import { EMPTY_LEDGER, type Ledger } from "../../../pkg/nodeagent/pool/ledger.ts";
import type { Census } from "../../../pkg/nodeagent/pool/pods.ts";
import { Steward } from "../../../pkg/nodeagent/pool/steward.ts";
import type { Environment } from "../../../pkg/runtime/environment.ts";
import { type Calls, InjectedFault, type Run } from "./calls.ts";
import type { ConfigRecord, PortRecord } from "./records.ts";

/** All that outlives a crash of either program. */
export interface Outside {
  readonly env: Omit<Environment, "metrics">;
  readonly calls: Calls;
  readonly config: ConfigRecord;
  readonly port: PortRecord;
  readonly scaler: Scaler;
  disk: Ledger | "damaged";
  /** The addresses of the sandboxes that run, by the path of their namespace. */
  readonly running: Map<string, string>;
  /** Any error of the programs' that the test did not inject. */
  readonly errors: unknown[];
}

const signal = new AbortController().signal;

/** Starts a pass unless one is under way. */
function onePass(outside: Outside, pass: () => Promise<unknown>): () => void {
  let busy = false;
  return () => {
    if (busy) return;
    busy = true;
    void pass()
      .catch((error) => error instanceof InjectedFault || outside.errors.push(error))
      .finally(() => (busy = false));
  };
}

/** The real pool, with caches that move only when told to. */
export function startAgent(outside: Outside, census: () => Census) {
  const { calls, config, running } = outside;
  const run: Run = { crashed: false };
  const damaged = outside.disk === "damaged";
  if (damaged) outside.disk = EMPTY_LEDGER;
  const store = {
    damaged,
    get ledger() {
      return outside.disk as Ledger;
    },
    save: (ledger: Ledger) => calls.local(run, () => void (outside.disk = ledger)),
  };
  const command = () => calls.local(run, () => {});
  const datapath = { converge: command, add: command, remove: command, clear: command };
  const host = { routed: async () => new Set(running.values()), hasNamespace: async (path) => running.has(path) };
  const env = { ...outside.env, metrics: new Registry() };
  const steward = new Steward({ store, host, datapath, wake() {} }, env);
  let version = config.versions.length - 1;
  let pods = census();

  return {
    run,
    pool: steward.pool,
    metrics: env.metrics,
    /** Brings the caches up to date, but for the last `lag` versions of the NodeNetworkConfig. */
    watch(lag: number) {
      version = Math.max(version, config.versions.length - 1 - lag);
      if (lag === 0) pods = census();
    },
    pass: onePass(outside, async () => {
      const seen = config.versions[version];
      const nic = { portID: "port", state: "Present", link: "ens4" } as const;
      const { spec } = await steward.review({ nic, config: seen, pods });
      if (seen && spec) await calls.remote(run, () => config.write(seen, { spec }));
    }),
  };
}

/** The real step of the pool controller. */
export function startController(outside: Outside) {
  const { calls, config, port, scaler, env } = outside;
  const run: Run = { crashed: false };
  const remote = <T>(effect: () => T) => calls.remote(run, effect);
  const parts: ResizeParts = {
    clock: env.clock,
    shortages: new Shortages(),
    configs: {
      read: () => remote(() => config.latest),
      writeStatus: (seen, status) => remote(() => config.write(seen, { status })),
    },
    addresses: {
      get: () => remote(() => port.get()),
      assign: (seen, _subnet, add) => remote(() => port.change(seen, { add })),
      unassign: (seen, remove) => remote(() => port.change(seen, { remove })),
      saveHostIP: (seen, hostIP) => remote(() => port.change(seen, { hostIP })),
      fence: (seen) => remote(() => port.change(seen, {})),
    },
  };
  const pool = { node: "worker", portID: "port", subnetID: "subnet", scaler, releasing: false };
  return {
    run,
    shortages: parts.shortages,
    pass: onePass(outside, async () => {
      if (!config.latest) config.create();
      await resize(pool, parts, signal);
    }),
  };
}
