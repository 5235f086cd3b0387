import { once } from "node:events";
import { createServer } from "node:net";
import { dirname } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { stringify } from "yaml";
import { newKey, newSecretFile } from "../../test/support/agent.ts";
import { freePort, startProgram, tempDir, tempFile } from "../../test/support/process.ts";

async function refusal(...args: string[]) {
  const program = startProgram("berth-gateway", args);
  expect((await program.exited).code).toBe(2);
  expect(program.output).not.toMatch(/^\s+at /m);
  return program.stderr;
}

/** These tests run in the host's own network, so a program that does nothing stands in for nft. */
async function configFlag(settings: object) {
  const listen = { address: "127.0.0.1", port: await freePort() };
  const sound = { listen, secretFile: newSecretFile(), stateDir: tempDir(), nftables: { command: ["true"] } };
  return `--config=${tempFile("gateway.yaml", stringify({ ...sound, ...settings }))}`;
}

test("mistakes in flags and in the file are listed together", async () => {
  const report = await refusal("--logging-format=xml", await configFlag({ colour: "red" }));
  expect(report).toMatch(/2 problems.*--logging-format.*colour/s);
  expect(await refusal()).toContain("--config: missing");
});

test("a host that cannot honour a setting is told which", async () => {
  const taken = { address: "127.0.0.1", port: await freePort() };
  const server = createServer().listen(taken.port, taken.address);
  onTestFinished(() => void server.close());
  await once(server, "listening");
  expect(await refusal(await configFlag({ listen: taken }))).toMatch(/listen: .*EADDRINUSE/);
  expect(await refusal(await configFlag({ stateDir: tempFile("file", "") }))).toContain("stateDir");
  const failover = { interface: "absent0", routerID: 1 };
  expect(await refusal(await configFlag({ failover }))).toContain("failover.interface");
  expect(await refusal(await configFlag({ nftables: { command: [`${tempDir()}/nft`] } }))).toMatch(/nftables.*ENOENT/);
});

async function inheritedFile(folder = tempDir()) {
  const port = await freePort();
  const toml = `shared-secret = "${newKey()}"
bind-address = "127.0.0.1"
bind-port = ${port}
[keepalived]
enabled = false
[nftables.service]
config-file = "${folder}/rules.conf"
`;
  return { url: `http://127.0.0.1:${port}`, path: tempFile("agent-config.toml", toml) };
}

test("a ch-k8s-lbaas agent's command line starts that mode, with the file named or by default", async () => {
  const { url, path } = await inheritedFile();
  for (const args of [["-config", path, "-logtostderr", "-v", "2"], []]) {
    const program = startProgram("berth-gateway", args, { cwd: args.length > 0 ? tempDir() : dirname(path) });
    await expect.poll(() => program.output).toContain("Listening");
    expect((await fetch(`${url}/v1/apply`)).status).toBe(405);
    expect((await fetch(`${url}/berth/v1/table`, { method: "POST" })).status).toBe(404);
    expect((await program.stop()).code).toBe(0);
  }
});

test("a ch-k8s-lbaas agent's file that names no writable folder is refused at start", async () => {
  const { path } = await inheritedFile(`${tempDir()}/absent`);
  expect(await refusal(`--config=${path}`)).toMatch(/nftables.service.config-file: .*ENOENT/);
});
