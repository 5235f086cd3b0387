import { fork } from "node:child_process";
import { once } from "node:events";
import { defer } from "../support/cleanup.ts";
import { repository } from "../support/paths.ts";
import { ApiServers } from "./api-server.ts";
import { labProjects, simulatedProjects } from "./projects.ts";
import { type Outcome, type ReplayOptions, replay } from "./replay.ts";
import type { Scenario } from "./scenario.ts";

const NODE_FLAGS = ["--max-semi-space-size=64", "--import=tsx"];
/** A crashed berth is abandoned in mid-call and not unwound, so each replay leaves about 4 MiB behind. */
const REPLAYS_PER_WORKER = 250;

/** Plays one replay at a time. */
export type Player = (scenario: Scenario, options?: ReplayOptions) => Promise<Outcome>;

/** In this process, with API servers of its own that last until `cleanUp`. */
export function localPlayer({ lab = false } = {}): Player {
  const servers = new ApiServers();
  const projects = lab ? labProjects() : simulatedProjects;
  return (scenario, options) => replay(scenario, { servers, projects, lab }, options);
}

function startWorker(lab: boolean) {
  const child = fork(repository("test/faults/worker.ts"), lab ? ["lab"] : [], {
    execArgv: NODE_FLAGS,
    serialization: "advanced",
  });
  const exited = once(child, "exit");
  const worker = { child, exited, replays: 0, stopped: false };
  const stop = defer(() => {
    worker.stopped = true;
    if (child.connected) child.disconnect();
    return exited;
  });
  return Object.assign(worker, { stop });
}

/** In a child process, which takes its API servers down when this one lets go of it. */
export function forkedPlayer({ lab = false } = {}): Player {
  let worker = startWorker(lab);
  return async ({ name }, options) => {
    // The program is ending, and what is left to play has not failed.
    if (worker.stopped) return new Promise(() => {});
    if (worker.replays === REPLAYS_PER_WORKER) {
      await worker.stop();
      worker = startWorker(lab);
    }
    worker.replays++;
    const { child, exited } = worker;
    child.send({ name, options });
    const [reply] = await Promise.race([once(child, "message"), exited]);
    if (!reply?.outcome) throw new Error(reply?.error ?? `a worker ended while it played ${name}`);
    return reply.outcome;
  };
}
