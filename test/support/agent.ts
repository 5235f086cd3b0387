import { randomBytes } from "node:crypto";
import type { Change, DataPlane } from "../../pkg/gateway/dataplane.ts";
import { type ServerConfig, startGateway } from "../../pkg/gateway/server.ts";
import type { Frontend, Table } from "../../pkg/wire/table.ts";
import { defer } from "./cleanup.ts";
import { testEnvironment } from "./environment.ts";
import { freePort, tempDir, tempFile } from "./process.ts";

export interface RecordedTable {
  readonly nodes: readonly string[];
  readonly services: Record<string, readonly Frontend[]>;
}

export const newKey = () => randomBytes(32).toString("base64");
export const newSecretFile = () => tempFile("gateway-secret", `${newKey()}\n`);

class RecordingPlane implements DataPlane {
  readonly history: RecordedTable[] = [];
  current: RecordedTable | undefined;
  refusing = false;
  held: Promise<void> | undefined;

  replace({ nodes, services }: Table) {
    return this.#record(nodes, [...services]);
  }

  update(_table: Table, { nodes, services }: Change) {
    const { current } = this;
    if (!current) return Promise.reject(new Error("there is no table to update"));
    return this.#record(nodes ?? current.nodes, [...new Map([...Object.entries(current.services), ...services])]);
  }

  async verify() {
    if (!this.current) throw new Error("the table is gone");
  }

  async #record(nodes: readonly string[], services: [string, readonly Frontend[]][]) {
    await this.held;
    if (this.refusing) throw new Error("the data plane was told to refuse");
    this.current = { nodes, services: Object.fromEntries(services.filter(([, frontends]) => frontends.length > 0)) };
    this.history.push(this.current);
  }
}

export type RecordingAgent = Awaited<ReturnType<typeof startRecordingAgent>>;

/** The real gateway server, in this process, on a data plane that only records. It needs no root. */
export async function startRecordingAgent(options: { secretFile?: string; tls?: ServerConfig["tls"] } = {}) {
  const { secretFile = newSecretFile(), tls } = options;
  const listen = { address: "127.0.0.1", port: await freePort() };
  const plane = new RecordingPlane();
  let stateDir = tempDir();
  let env = testEnvironment();
  let release = () => {};

  async function start() {
    env = testEnvironment();
    const gateway = await startGateway(
      { listen, secret: { kind: "file", path: secretFile }, tls, stateDir },
      plane,
      env,
    );
    return defer(() => {
      release();
      return gateway.close();
    });
  }
  let stop = await start();

  return {
    url: `${tls ? "https" : "http"}://${listen.address}:${listen.port}`,
    secretFile,
    /** Every table that has been applied, oldest first, across restarts. */
    history: plane.history,
    table: () => plane.current,
    stateDir: () => stateDir,
    log: () => env.lines,
    /** While set, every change fails in the data plane. */
    refuse(refusing: boolean) {
      plane.refusing = refusing;
    },
    /** Changes hang in the data plane until the returned function is called. */
    hold() {
      plane.held = new Promise((resolve) => (release = resolve));
      return release;
    },
    /** Comes back on the same port as a rebuilt host with no table, or with `keepState` as a rebooted one. */
    async restart({ keepState = false } = {}) {
      await stop();
      plane.current = undefined;
      if (!keepState) stateDir = tempDir();
      stop = await start();
    },
    stop: () => stop(),
  };
}
