#!/usr/bin/env node
import { runPlugin } from "../../pkg/cni/plugin.ts";

const USAGE = `Usage: berth-ipam < network-configuration.json

A CNI IPAM plugin that gives a pod an address from berth-node. The container runtime calls it, with CNI_COMMAND set.
`;

if (process.argv.some((argument) => argument === "--help" || argument === "-h")) process.stdout.write(USAGE);
else {
  // No top-level await: the agent installs this as one CommonJS file, which starts sooner than modules do.
  void runPlugin(process.env, process.stdin).then(({ exitCode, output, warning }) => {
    if (warning) process.stderr.write(`${warning}\n`);
    if (output) process.stdout.write(`${JSON.stringify(output)}\n`);
    process.exitCode = exitCode;
  });
}
