import { defineCommand } from "./command.ts";

export const doctor = defineCommand({
  name: "doctor",
  summary: "Check that berth can work here, and give the fix for each failure",
  flags: {},
  run: async (session) => (await import("../../pkg/ctl/doctor/command.ts")).doctor(session),
});
