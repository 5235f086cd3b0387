import { defineCommand } from "./command.ts";

export const status = defineCommand({
  name: "status",
  summary: "Show Services, gateways, interfaces and pools, and what waits on what",
  flags: {},
  run: async (session) => (await import("../../pkg/ctl/status/command.ts")).status(session),
});
