import { defineCommand } from "./command.ts";

export const plan = defineCommand({
  name: "plan",
  createsControllers: true,
  summary: "Show what berth would adopt, create, change and delete, without any write",
  flags: {},
  run: async (session) => (await import("../../pkg/ctl/plan/command.ts")).plan(session),
});
