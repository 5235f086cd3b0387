import { setFlagsFromString } from "node:v8";

/**
 * Trades speed for memory, in a program whose time goes to the commands that it runs: V8's defaults take half as much
 * again under steady changes. Call it before the program's modules are loaded.
 */
export function favourMemory(): void {
  const lean = ["semi-space-growth-factor=1", "optimize-for-size", "no-turbofan", "no-maglev", "no-sparkplug"];
  for (const flag of lean) setFlagsFromString(`--${flag}`);
}
