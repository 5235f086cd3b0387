import type { FlagValues } from "../../pkg/config/flags/command-line.ts";
import { boolean, choice, type Flag, integer, text } from "../../pkg/config/flags/kinds.ts";
import { isNamespaceName } from "../../pkg/config/kube-names.ts";
import { program as manager } from "../berth-ccm/flags.ts";

/** All of berth-ccm's flags are taken, so that its arguments can be pasted. `--help` lists only the usual ones. */
const pasted = Object.fromEntries(
  Object.entries(manager.flags).map(([name, flag]) => [name, { ...flag, hidden: true }]),
) as typeof manager.flags;

const anyName = text("name", "Only what belongs to this namespace (default: all)");
const namespace: Flag<string | undefined> = {
  ...anyName,
  short: "n",
  expected: "a namespace's name: lower-case letters, digits and dashes",
  read: (value, previous) => (value === "" || isNamespaceName(value) ? anyName.read(value, previous) : undefined),
};

export const commonFlags = {
  ...pasted,
  "cloud-config": manager.flags["cloud-config"],
  config: manager.flags.config,
  kubeconfig: manager.flags.kubeconfig,
  "cluster-name": manager.flags["cluster-name"],
  "cluster-id": manager.flags["cluster-id"],
  context: text("name", "The kubeconfig's context (default: its current one)"),
  namespace,
  "all-namespaces": { ...boolean("", true), short: "A", hidden: true as const },
  output: { ...choice("The form of the answer", ["table", "wide", "json", "yaml"]), short: "o" },
  v: integer("Verbosity: 1 shows the controllers' log, and 4 each request", 0, { min: 0, max: 1000 }),
};

export type CommonFlags = FlagValues<typeof commonFlags>;
