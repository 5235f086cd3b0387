import { boolean, choice, type Flag, integer, text } from "./kinds.ts";

const hidden = <T>(flag: Flag<T>): Flag<T> => ({ ...flag, hidden: true });
const klogSwitch = hidden(boolean("", false));
const klogValue = hidden(text("value", ""));

/** The flags that every program has. klog's have no effect, and let a Go program's command line start berth's. */
export const loggingFlags = {
  v: integer("Verbosity: 4 and above add debug lines", 0, { min: 0, max: 1000 }),
  "logging-format": choice("The form of log lines", ["text", "json"]),

  "add-dir-header": klogSwitch,
  alsologtostderr: klogSwitch,
  "log-backtrace-at": klogValue,
  "log-dir": klogValue,
  "log-file": klogValue,
  "log-file-max-size": klogValue,
  logtostderr: klogSwitch,
  "one-output": klogSwitch,
  "skip-headers": klogSwitch,
  "skip-log-headers": klogSwitch,
  stderrthreshold: klogValue,
  vmodule: klogValue,
};
