import { boolean, duration } from "../../pkg/config/flags/kinds.ts";
import { defineCommand } from "./command.ts";

export const orphans = defineCommand({
  name: "orphans",
  takesAnyNamespace: true,
  summary: "List cloud resources that bear this cluster's mark and belong to nothing",
  flags: {
    delete: boolean("After a confirmation, delete those that are provably this cluster's", false),
    yes: boolean("With --delete, do not ask", false),
    "min-age": duration("Leave alone what was made or changed more recently than this", 600, { zero: true }),
  },
  run: async (session, { "min-age": minAgeMs, delete: deletes, yes }) =>
    (await import("../../pkg/ctl/orphans/command.ts")).orphans(session, { minAgeMs, deletes, yes }),
});
