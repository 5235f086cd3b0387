#!/usr/bin/env node
import { readCommandLine } from "../../pkg/config/flags/command-line.ts";
import { favourMemory } from "../lean.ts";
import { program } from "./flags.ts";

const commandLine = readCommandLine(program, process.argv.slice(2));
if (commandLine.kind === "answer") {
  process.stdout.write(commandLine.text);
} else {
  favourMemory();
  const { start } = await import("./start.ts");
  process.exitCode = await start(commandLine.flags, commandLine.problems);
}
