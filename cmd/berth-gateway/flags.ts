import type { FlagValues } from "../../pkg/config/flags/command-line.ts";
import { text } from "../../pkg/config/flags/kinds.ts";
import { loggingFlags } from "../../pkg/config/flags/logging.ts";
import { version } from "../../pkg/config/flags/version.ts";

const flags = {
  config: text("file", "The gateway's YAML file"),
  ...loggingFlags,
};

export type Flags = FlagValues<typeof flags>;

export const program = {
  name: "berth-gateway",
  summary: "Forwards the traffic of LoadBalancer Services with nftables, as berth-ccm directs.",
  version,
  flags,
};
