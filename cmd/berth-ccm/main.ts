#!/usr/bin/env node
import { setFlagsFromString } from "node:v8";
import { run } from "./run.ts";

// Merely loading the libraries makes V8 grow its young generation, and an idle process keeps all of that memory.
// On a large host V8 also lets the old generation reach four times what is live before it collects.
// Whoever sizes the heap through Node's own options has the last word.
if (!/semi.space/.test([process.env.NODE_OPTIONS, ...process.execArgv].join(" "))) {
  setFlagsFromString("--semi-space-growth-factor=1");
  setFlagsFromString("--heap-growing-percent=50");
}

await run();
