import type { FlagValues } from "../../pkg/config/flags/command-line.ts";
import { choice, integer, text } from "../../pkg/config/flags/kinds.ts";
import { version } from "../../pkg/config/flags/version.ts";

const flags = {
  config: text("file", "The gateway's YAML file"),
  v: integer("Verbosity: 4 and above add debug lines", 0, { min: 0, max: 1000 }),
  "logging-format": choice("The form of log lines", ["text", "json"]),
};

export type Flags = FlagValues<typeof flags>;

export const program = {
  name: "berth-gateway",
  summary: "Forwards the traffic of LoadBalancer Services with nftables, as berth-ccm directs.",
  version,
  flags,
};
