import { fork } from "node:child_process";
import { once } from "node:events";
import { defer } from "../support/cleanup.ts";
import { repository } from "../support/paths.ts";
import { ApiServers } from "./api-server.ts";
import { labProjects, simulatedProjects } from "./projects.ts";
import { type Outcome, type ReplayOptions, replay } from "./replay.ts";
import type { Scenario } from "./scenario.ts";

const NODE_FLAGS = ["--max-semi-space-size=64", "--import=tsx"];

/** Plays one replay at a time. */
export type Player = (scenario: Scenario, options?: ReplayOptions) => Promise<Outcome>;

/** In this process, with API servers of its own that last until `cleanUp`. */
export function localPlayer({ lab = false } = {}): Player {
  const servers = new ApiServers();
  const projects = lab ? labProjects() : simulatedProjects;
  return (scenario, options) => replay(scenario, { servers, projects, lab }, options);
}

/** In a child process, which takes its API servers down when this one lets go of it. */
export function forkedPlayer({ lab = false } = {}): Player {
  const child = fork(repository("test/faults/worker.ts"), lab ? ["lab"] : [], {
    execArgv: NODE_FLAGS,
    serialization: "advanced",
  });
  const exited = once(child, "exit");
  defer(() => {
    if (child.connected) child.disconnect();
    return exited;
  });
  return async ({ name }, options) => {
    // If it cannot be sent, the child has ended.
    child.send({ name, options }, () => {});
    const [reply] = await Promise.race([once(child, "message"), exited]);
    if (!reply?.outcome) throw new Error(reply?.error ?? `a worker ended while it played ${name}`);
    return reply.outcome;
  };
}
