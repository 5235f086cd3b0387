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

let playing: Promise<unknown> | undefined;
process.on("message", (request) => {
  playing = answer(request).then((reply) => process.connected && process.send(reply));
});

await runScript(async () => {
  await once(process, "disconnect");
  // A replay that went on would fill the lab's project again while it is being emptied.
  await playing;
  return 0;
});
