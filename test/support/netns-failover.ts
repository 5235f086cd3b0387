import { rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { connect, createNetns, type Netns } from "./netns.ts";
import { startGatewayIn } from "./netns-gateway.ts";
import { startCommand, tempDir, untilStarted } from "./process.ts";

/** The name of a member's link to the LAN. */
export const LAN_LINK = "lan0";

/** A bridge in a namespace of its own. */
export async function createLan() {
  const hub = await createNetns("lan");
  await hub.ip("link", "add", "br0", "up", "type", "bridge", "mcast_snooping", "0");
  return {
    /** Gives the namespace a link with these CIDRs. A cut leaves its carrier on, as when a host's switch fails. */
    async join(netns: Netns, addresses: string[]) {
      const port = await connect(hub, [], netns, addresses, LAN_LINK);
      const mend = () => hub.ip("link", "set", port, "master", "br0");
      await mend();
      return { cut: () => hub.ip("link", "set", port, "nomaster"), mend };
    },
  };
}

/** Whether the address is on the namespace's link to the LAN. */
export const holds = async (netns: Netns, address: string) =>
  (await netns.ip("-o", "address", "show", "dev", LAN_LINK)).includes(` ${address}/`);

/** Real keepalived, run as Debian's unit runs it, on a keepalived.conf that includes `configFile` if that exists. */
export async function startKeepalived(netns: Netns) {
  const folder = tempDir();
  const path = (name: string) => join(folder, name);
  const configFile = path("included.conf");
  // As `systemctl try-reload-or-restart`, it leaves a stopped keepalived alone.
  const reloadCommand = ["sh", "-c", '[ ! -e "$0" ] || kill -HUP "$(cat "$0")"', path("ready")];
  const include = (file?: string) => writeFileSync(path("keepalived.conf"), file ? `include ${file}*\n` : "#\n");

  async function launch() {
    const args = ["--dont-fork", "--log-console", "--no-syslog", "--use-file", path("keepalived.conf")];
    const pids = ["--pid", path("main.pid"), "--vrrp_pid", path("vrrp.pid"), "--checkers_pid", path("check.pid")];
    const program = startCommand("keepalived", [...args, ...pids], { netns: netns.name, outlivesTest: true });
    await untilStarted(program, "keepalived to start", () =>
      /Startup complete|no configuration to run/.test(program.output),
    );
    writeFileSync(path("ready"), String(program.pid));
    return program;
  }

  include(configFile);
  const keepalived = {
    configFile,
    reloadCommand,
    statusCommand: ["test", "-e", path("ready")],
    program: await launch(),
    /** Makes keepalived.conf include another file, or none, and reloads. */
    async include(file: string | undefined) {
      include(file);
      await netns.run(...reloadCommand);
    },
    async stop() {
      rmSync(path("ready"), { force: true });
      await keepalived.program.stop();
    },
    async start() {
      keepalived.program = await launch();
    },
  };
  return keepalived;
}

/** berth-gateway and keepalived in a namespace that has joined a LAN. `settings` are more keys of the YAML file. */
export async function startFailoverGateway(
  netns: Netns,
  { priority = 100, interval = "100ms", secretFile = undefined as string | undefined, settings = {} } = {},
) {
  const keepalived = await startKeepalived(netns);
  const { configFile, reloadCommand } = keepalived;
  const failover = { interface: LAN_LINK, routerID: 10, priority, interval, configFile, reloadCommand };
  const gateway = await startGatewayIn(netns, { secretFile, settings: { failover, ...settings } });
  return Object.assign(gateway, { netns, keepalived });
}
