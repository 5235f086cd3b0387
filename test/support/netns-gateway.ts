import { stringify } from "yaml";
import { newSecretFile } from "./agent.ts";
import type { Netns } from "./netns.ts";
import { exposePort } from "./netns-traffic.ts";
import { startProgram, tempDir, tempFile, untilStarted } from "./process.ts";

export const GATEWAY_PORT = 15_203;

/** The built berth-gateway in a namespace, until clean-up. Its `url` works from the host, also after `start`. */
export async function startGatewayIn(netns: Netns, { secretFile = newSecretFile(), settings = {} } = {}) {
  const stateDir = tempDir();
  const config = tempFile(
    "gateway.yaml",
    stringify({ listen: { address: "127.0.0.1", port: GATEWAY_PORT }, secretFile, stateDir, ...settings }),
  );
  return Object.assign(await runGatewayIn(netns, config), { secretFile, stateDir });
}

/** The same on any file that listens on GATEWAY_PORT of the loopback. */
export async function runGatewayIn(netns: Netns, config: string, env: NodeJS.ProcessEnv = {}, command?: string[]) {
  async function launch() {
    const program = startProgram("berth-gateway", [`--config=${config}`], {
      netns: netns.name,
      outlivesTest: true,
      env,
      command,
    });
    await untilStarted(program, "berth-gateway to listen", () => program.output.includes("Listening"));
    return program;
  }

  const [program, port] = await Promise.all([launch(), exposePort(netns, GATEWAY_PORT)]);
  const gateway = {
    url: `http://127.0.0.1:${port}`,
    program,
    /** Starts it again, after `program.stop()`. */
    async start() {
      gateway.program = await launch();
    },
  };
  return gateway;
}
