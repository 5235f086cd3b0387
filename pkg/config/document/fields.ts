import { z } from "zod";
import type { Command } from "../agent.ts";
import type { AgentEndpoint } from "../config.ts";
import { choice, httpURL, integer, text } from "../kinds.ts";
import { field, list } from "./schema.ts";

// Fields that berth's own files and ch-k8s-lbaas's have in common.

export const port = field(integer(1, 65_535));

export const backendLayer = field(choice("NodePort", "ClusterIP", "Pod")).default("NodePort");

export const agentURL = field(httpURL).transform((url) => new URL(url).href.replace(/(?<!\/)\/+$/, ""));

/** Two senders to one agent would each take the other's table for a stale one. */
export function distinctAgents(agents: readonly AgentEndpoint[], context: z.RefinementCtx): void {
  for (const [index, { url }] of agents.entries())
    if (agents.findIndex((other) => other.url === url) < index)
      context.addIssue({ code: "custom", path: [index, "url"], message: "is listed twice; keep one" });
}

/** An empty list is no command. */
export const optionalCommand = list(field(text), '["sudo", "nft"]: a program and its arguments').transform(
  ([program, ...rest]): Command | undefined => (program === undefined ? undefined : [program, ...rest]),
);

export const command = optionalCommand.transform((value, context) => {
  if (value === undefined) context.addIssue("is empty; list a program and its arguments, or remove the key");
  return value ?? z.NEVER;
});
