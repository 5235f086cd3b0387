import { once } from "node:events";
import { createServer } from "node:net";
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
  expect(await refusal(await configFlag({ nftables: { command: [`${tempDir()}/nft`] } }))).toMatch(/nftables.*ENOENT/);
});

test("a ch-k8s-lbaas agent's file is refused in so many words", async () => {
  const toml = `shared-secret = "${newKey()}"
bind-address = "127.0.0.1"
bind-port = ${await freePort()}
[keepalived]
enabled = false
[nftables.service]
config-file = "${tempDir()}/rules.conf"
`;
  expect(await refusal(`--config=${tempFile("agent.toml", toml)}`)).toContain(
    "cannot stand in for a ch-k8s-lbaas agent",
  );
});
