import { choice, ignoredSwitch, ignoredValue, integer } from "./kinds.ts";

/** The flags that every program has. klog's have no effect, and let a Go program's command line start berth's. */
export const loggingFlags = {
  v: integer("Verbosity: 4 and above add debug lines", 0, { min: 0, max: 1000 }),
  "logging-format": choice("The form of log lines", ["text", "json"]),

  "add-dir-header": ignoredSwitch,
  alsologtostderr: ignoredSwitch,
  "log-backtrace-at": ignoredValue,
  "log-dir": ignoredValue,
  "log-file": ignoredValue,
  "log-file-max-size": ignoredValue,
  logtostderr: ignoredSwitch,
  "one-output": ignoredSwitch,
  "skip-headers": ignoredSwitch,
  "skip-log-headers": ignoredSwitch,
  stderrthreshold: ignoredValue,
  vmodule: ignoredValue,
};
