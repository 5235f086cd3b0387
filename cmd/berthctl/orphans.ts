import { defineCommand } from "./command.ts";

export const orphans = defineCommand({
  name: "orphans",
  takesAnyNamespace: true,
  summary: "List cloud resources that bear this cluster's mark and belong to nothing",
  flags: {},
  run: async (session) => (await import("../../pkg/ctl/orphans/command.ts")).orphans(session),
});
