import {
  chmodSync,
  linkSync,
  mkdirSync,
  readdirSync,
  readFileSync,
  renameSync,
  rmSync,
  statSync,
  writeFileSync,
} from "node:fs";
import { connect } from "node:net";
import { dirname, join } from "node:path";
import { expect, test, vi } from "vitest";
import { cniScene } from "../../../test/support/cni.ts";
import { ask, queueDel } from "../../cni/agent.ts";
import { encode, MAX_MESSAGE_BYTES, readLine } from "../../cni/protocol.ts";
import { whenAborted } from "../../runtime/signals.ts";

const key = { network: "berth", containerID: "c1", ifName: "eth0" };
const ADD = { command: "ADD", key, netns: "/run/netns/c1" } as const;
const STATUS = { command: "STATUS" } as const;
const modeOf = (path: string) => statSync(path).mode & 0o777;

test("creates nothing on a Node without a pool", async () => {
  const { service, root } = cniScene();
  await service.withdraw();
  await service.close();
  expect(readdirSync(root)).toEqual([]);
});

test.each([
  [[], 0o700],
  [["another.pid"], 0o755],
])("keeps the socket to its owner, and leaves a folder with %j at mode %i", async (others, mode) => {
  const { service, paths } = cniScene();
  const folder = dirname(paths.socket);
  mkdirSync(folder);
  chmodSync(folder, 0o755);
  for (const name of others) writeFileSync(join(folder, name), "");
  await service.serve();
  expect([modeOf(paths.socket), modeOf(folder)]).toEqual([0o600, mode]);
});

test("takes over the socket of a dead agent, but not of a live one", async () => {
  const first = cniScene();
  const { service, paths } = cniScene(first.root);
  await first.service.serve();
  await expect(service.serve()).rejects.toThrow("is another berth-node running?");
  linkSync(paths.socket, `${paths.socket}.kept`);
  await first.service.close();
  renameSync(`${paths.socket}.kept`, paths.socket);
  await service.serve();
  expect(await ask(paths.socket, STATUS)).toEqual({ kind: "done" });
});

test("leaves alone a file that is where the socket should be, and listens again once its socket is deleted", async () => {
  const { service, paths } = cniScene();
  mkdirSync(dirname(paths.socket));
  writeFileSync(paths.socket, "mine");
  await expect(service.serve()).rejects.toThrow("is not a socket");
  expect(readFileSync(paths.socket, "utf8")).toBe("mine");
  for (const _ of ["the file", "the socket"]) {
    rmSync(paths.socket);
    await service.serve();
    expect(await ask(paths.socket, STATUS)).toEqual({ kind: "done" });
  }
});

test.each([
  ["that is not JSON", "{\n", "JSON"],
  ["of another version", '{"version":2,"command":"STATUS"}\n', "protocol version 1"],
  ["that is too long", " ".repeat(MAX_MESSAGE_BYTES + 1), "longer than"],
])("answers a request %s with the reason, and goes on serving", async (_, line, words) => {
  const { service, paths } = cniScene();
  await service.serve();
  const socket = connect(paths.socket);
  socket.write(line);
  expect(JSON.parse(await readLine(socket))).toMatchObject({
    kind: "unavailable",
    why: expect.stringContaining(words),
  });
  expect(await ask(paths.socket, STATUS)).toEqual({ kind: "done" });
});

test("never applies a queued DEL to the lease of a later ADD", async () => {
  const { service, paths, ipam, leases } = cniScene();
  await service.serve();
  await ask(paths.socket, ADD);
  await queueDel(ipam.queueDir, key);
  expect(await ask(paths.socket, ADD)).toMatchObject({ address: "10.40.0.21" });
  await service.serve();
  expect(leases.check(key)).toMatchObject({ address: "10.40.0.21" });
});

test("keeps a queued DEL that fails, and sets aside one that it cannot read", async () => {
  const { service, ipam, leases } = cniScene();
  await queueDel(ipam.queueDir, key);
  vi.spyOn(leases, "del").mockRejectedValueOnce(new Error("the disk is full"));
  await expect(service.serve()).rejects.toThrow("the disk is full");
  expect(readdirSync(ipam.queueDir)).toHaveLength(1);
  writeFileSync(join(ipam.queueDir, "cut.json"), '{"version":1,');
  await service.serve();
  expect(readdirSync(ipam.queueDir)).toEqual(["cut.json.unreadable"]);
});

test("calls off an ADD whose plugin has gone", async () => {
  const { service, paths, leases } = cniScene();
  const signals: AbortSignal[] = [];
  vi.spyOn(leases, "add").mockImplementation(async (_key, _sandbox, signal) => {
    signals.push(signal);
    await whenAborted(signal);
    return { kind: "unavailable", why: "called off" };
  });
  await service.serve();
  const socket = connect(paths.socket);
  socket.write(encode(ADD));
  await expect.poll(() => signals.map(({ aborted }) => aborted)).toEqual([false]);
  socket.destroy();
  await expect.poll(() => signals[0].aborted).toBe(true);
});
