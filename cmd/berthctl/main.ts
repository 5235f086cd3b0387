#!/usr/bin/env node
import { basename } from "node:path";
import { readArguments } from "./commands.ts";
import { EXIT } from "./exit.ts";

const program = basename(process.argv[1] ?? "") === "kubectl-berth" ? "kubectl berth" : "berthctl";
const given = readArguments(program, process.argv.slice(2));

// A reader such as `head` may leave early, and that is no failure.
process.stdout.on("error", (error: NodeJS.ErrnoException) => {
  if (error.code !== "EPIPE") throw error;
});

switch (given.kind) {
  case "answer":
    process.stdout.write(given.text);
    break;
  case "mistake":
    process.stderr.write(`error: ${given.problem}\n`);
    process.exitCode = EXIT.badInput;
    break;
  case "order":
    process.exitCode = await (await import("./start.ts")).start(given);
    // A timer or a socket that some client has left must not keep the shell waiting.
    process.stdout.write("", () => process.stderr.write("", () => process.exit()));
}
