import { choice, integer } from "./kinds.ts";

/** The flags that every program has. */
export const loggingFlags = {
  v: integer("Verbosity: 4 and above add debug lines", 0, { min: 0, max: 1000 }),
  "logging-format": choice("The form of log lines", ["text", "json"]),
};
