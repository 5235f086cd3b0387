#!/usr/bin/env node
import { runAgent } from "../agent.ts";
import { program } from "./flags.ts";

await runAgent(program, () => import("./start.ts"));
