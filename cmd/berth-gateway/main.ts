#!/usr/bin/env node
import { setFlagsFromString } from "node:v8";
import { readCommandLine } from "../../pkg/config/flags/command-line.ts";
import { program } from "./flags.ts";

const commandLine = readCommandLine(program, process.argv.slice(2));
if (commandLine.kind === "answer") {
  process.stdout.write(commandLine.text);
} else {
  // The time goes to nft, so speed is traded for memory: V8's defaults take half as much again under steady changes.
  const lean = ["semi-space-growth-factor=1", "optimize-for-size", "no-turbofan", "no-maglev", "no-sparkplug"];
  for (const flag of lean) setFlagsFromString(`--${flag}`);
  const { start } = await import("./start.ts");
  process.exitCode = await start(commandLine.flags, commandLine.problems);
}
