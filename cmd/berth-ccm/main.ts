#!/usr/bin/env node
import { setFlagsFromString } from "node:v8";
import { run } from "./run.ts";

// Merely loading the libraries makes V8 grow its young generation, and an idle process keeps all of that memory.
// Whoever sizes it through Node's own options has the last word.
if (!/semi.space/.test([process.env.NODE_OPTIONS, ...process.execArgv].join(" ")))
  setFlagsFromString("--semi-space-growth-factor=1");

await run();
