import { once } from "node:events";
import { runScript } from "../../hack/script.ts";
import { describeError } from "../../pkg/observability/logger.ts";
import { allScenarios } from "./catalog.ts";
import { localPlayer } from "./players.ts";

const play = localPlayer({ lab: process.argv[2] === "lab" });
const loading = allScenarios();

async function answer({ name, options }) {
  const scenario = (await loading).find((each) => each.name === name);
  return play(scenario, options).then(
    (outcome) => ({ outcome }),
    (error) => ({ error: describeError(error) }),
  );
}

process.on("message", (request) => void answer(request).then((reply) => process.connected && process.send(reply)));
await runScript(() => once(process, "disconnect").then(() => 0));
