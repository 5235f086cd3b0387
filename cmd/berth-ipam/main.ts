#!/usr/bin/env node
import { runPlugin } from "../../pkg/cni/plugin.ts";

// No top-level await: the agent installs this as one CommonJS file, which starts sooner than modules do.
void runPlugin(process.env, process.stdin).then(({ exitCode, output, warning }) => {
  if (warning) process.stderr.write(`${warning}\n`);
  if (output) process.stdout.write(`${JSON.stringify(output)}\n`);
  process.exitCode = exitCode;
});
