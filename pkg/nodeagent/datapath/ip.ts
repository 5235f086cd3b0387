import { z } from "zod";
import type { Clock } from "../../runtime/clock.ts";
import { runCommand } from "../../runtime/command.ts";
import { argumentsOf, hostNetwork } from "../links/ip.ts";
import { POD_PROTOCOL } from "../links/network.ts";
import type { Observed, PodStep } from "./plan.ts";

const proxiesSchema = z.array(
  z.object({ dst: z.string(), dev: z.string().optional(), protocol: z.string().optional() }),
);

export async function observe(clock: Clock): Promise<Observed> {
  const [host, json] = await Promise.all([
    hostNetwork(clock, POD_PROTOCOL).observe(),
    runCommand(["ip", "-json", "-Numeric", "-4", "neighbour", "show", "proxy"], clock, { capture: true }),
  ]);
  const proxies = proxiesSchema
    .parse(JSON.parse(json))
    .flatMap(({ dst, dev, protocol }) => (dev && Number(protocol) === POD_PROTOCOL ? { link: dev, address: dst } : []));
  return { ...host, proxies };
}

/** A line of a batch, which takes no options: the family is given once, for all. */
export function lineOf(step: PodStep): string {
  if (step.kind === "proxy") {
    return `neighbour ${step.action} proxy ${step.proxy.address} dev ${step.proxy.link} protocol ${POD_PROTOCOL}`;
  }
  return argumentsOf(step, POD_PROTOCOL)
    .filter((word) => word !== "-4")
    .join(" ");
}

/** Takes all steps in one process, and stops at the first that fails. */
export async function apply(steps: readonly PodStep[], clock: Clock): Promise<void> {
  await runCommand(["ip", "-4", "-batch", "-"], clock, { input: steps.map((step) => `${lineOf(step)}\n`).join("") });
}
