// Loaded into a program with --import. SIGUSR2 makes it print its CPU time, and its longest stall since the last signal.
import { monitorEventLoopDelay } from "node:perf_hooks";

const delays = monitorEventLoopDelay({ resolution: 10 });
// The timer costs about as much CPU as an idle berth-ccm does.
if (process.env.PROBE_STALLS) delays.enable();

process.on("SIGUSR2", () => {
  const { user, system } = process.cpuUsage();
  console.log(`probe ${JSON.stringify({ cpuMs: (user + system) / 1000, stallMs: delays.max / 1e6 })}`);
  delays.reset();
});
