#!/usr/bin/env node
import { runPlugin } from "../../pkg/cni/plugin.ts";

const { exitCode, output, warning } = await runPlugin(process.env, process.stdin);
if (warning) process.stderr.write(`${warning}\n`);
if (output) process.stdout.write(`${JSON.stringify(output)}\n`);
process.exitCode = exitCode;
