import { once } from "node:events";
import { mkdirSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { createServer } from "node:net";
import { dirname, join } from "node:path";
import { Readable } from "node:stream";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { cniScene, cniVariables } from "../../test/support/cni.ts";
import { runPlugin } from "./plugin.ts";
import { MAX_MESSAGE_BYTES } from "./protocol.ts";

const VALID = "cni.dev/valid-attachments";

function call(command: string, configuration: object | string, variables = {}) {
  const input = typeof configuration === "string" ? configuration : JSON.stringify(configuration);
  return runPlugin({ ...cniVariables(command), ...variables }, Readable.from([Buffer.from(input)]));
}

async function served() {
  const scene = cniScene();
  await scene.service.serve();
  return scene;
}

const failure = (code: number, words: string) => ({
  exitCode: 1,
  output: { code, msg: expect.stringContaining(words) },
});

describe("ADD", () => {
  test.each([
    ["0.4.0", { version: "4" }],
    ["1.0.0", {}],
    ["1.1.0", {}],
  ])("answers in the format of %s", async (cniVersion, family) => {
    const { network } = await served();
    expect((await call("ADD", { ...network, cniVersion })).output).toStrictEqual({
      cniVersion,
      ips: [{ ...family, address: "10.40.0.20/20", gateway: "10.40.0.9" }],
      routes: [{ dst: "0.0.0.0/0", gw: "10.40.0.9" }],
      dns: {},
    });
  });

  test("passes on the pod and its namespace, and reads a configuration with a BOM and CRLF", async () => {
    const { network, leases } = await served();
    const CNI_ARGS = "IgnoreUnknown=1;K8S_POD_NAMESPACE=shop;K8S_POD_NAME=web-0;OTHER=a=b;";
    await call("ADD", `\uFEFF${JSON.stringify(network)}\r\n`, { CNI_ARGS });
    expect([...leases.held.values()]).toMatchObject([
      { key: { network: "berth", containerID: "c1", ifName: "eth0" }, pod: "shop/web-0", netns: "/run/netns/c1" },
    ]);
  });

  test("says why the pool has no address", async () => {
    const { network, leases } = await served();
    leases.whyNot = "the subnet is full";
    expect(await call("ADD", network)).toMatchObject(failure(11, "the subnet is full"));
  });
});

describe("bad input", () => {
  const { network, ipam } = cniScene();

  test.each<[string, object | string, number, string]>([
    ["ADD", "", 6, "is empty"],
    ["ADD", '{"cniVersion":', 6, "not JSON"],
    ["ADD", "[]", 6, "a JSON object"],
    ["ADD", { ...network, cniVersion: 1 }, 6, "cniVersion"],
    ["ADD", { ...network, cniVersion: "0.3.1" }, 1, "0.4.0 or 1.0.0 or 1.1.0"],
    ["ADD", { ...network, cniVersion: undefined }, 1, "cniVersion"],
    ["GC", { ...network, cniVersion: "1.0.0" }, 1, "expected 1.1.0"],
    ["STATUS", { ...network, cniVersion: "1.0.0" }, 1, "expected 1.1.0"],
    ["ADD", { ...network, name: "../x" }, 7, "name"],
    ["ADD", { ...network, ipam: undefined }, 7, "ipam"],
    ["ADD", { ...network, ipam: { socket: "15210" } }, 7, "ipam.socket"],
    ["ADD", { ...network, ipam: { ...ipam, queueDir: "" } }, 7, "ipam.queueDir"],
    ["ADD", { ...network, ipam: { ...ipam, subnet: "10.1.0.0/16" } }, 2, 'ipam.subnet = "10.1.0.0/16"'],
    ["ADD", { ...network, runtimeConfig: { ips: ["10.1.0.2"] } }, 2, 'runtimeConfig.ips = ["10.1.0.2"]'],
    ["CHECK", network, 7, "prevResult"],
    ["CHECK", { ...network, prevResult: { ips: [{}] } }, 7, "prevResult.ips"],
    ["GC", network, 7, VALID],
    ["GC", { ...network, [VALID]: [{ containerID: "c1", ifName: "eth0" }] }, 7, "ifname"],
  ])("%s refuses configuration %#", async (command, configuration, code, words) => {
    expect(await call(command, configuration)).toMatchObject(failure(code, words));
  });

  test.each([
    ["CNI_COMMAND", "add"],
    ["CNI_COMMAND", undefined],
    ["CNI_CONTAINERID", "-c1"],
    ["CNI_IFNAME", "a".repeat(16)],
    ["CNI_IFNAME", "eth 0"],
    ["CNI_NETNS", undefined],
    ["CNI_ARGS", "K8S_POD_NAME"],
    ["CNI_ARGS", "IP=10.40.0.7"],
  ])("names %s when it is %s", async (name, value) => {
    expect(await call("ADD", network, { [name]: value })).toMatchObject(failure(4, name));
  });

  test("names every bad variable at once, in the version of the call", async () => {
    const { output } = await call("ADD", { ...network, cniVersion: "0.4.0" }, { CNI_CONTAINERID: "", CNI_IFNAME: "" });
    expect(output).toEqual({ cniVersion: "0.4.0", code: 4, msg: expect.stringMatching(/CNI_CONTAINERID.*CNI_IFNAME/) });
  });

  test("stops reading endless input, and reports input that breaks", async () => {
    const endless = new Readable({ read: () => endless.push(Buffer.alloc(65_536, " ")) });
    expect(await runPlugin(cniVariables("ADD"), endless)).toMatchObject(failure(7, `${MAX_MESSAGE_BYTES} bytes`));
    const broken = new Readable({ read: () => broken.destroy(new Error("EIO")) });
    expect(await runPlugin(cniVariables("ADD"), broken)).toMatchObject(failure(5, "EIO"));
  });
});

test("VERSION repeats the caller's version, and needs neither input nor an agent", async () => {
  const supportedVersions = ["0.4.0", "1.0.0", "1.1.0"];
  expect((await call("VERSION", { cniVersion: "1.0.0" })).output).toEqual({ cniVersion: "1.0.0", supportedVersions });
  expect((await call("VERSION", "")).output).toEqual({ cniVersion: "1.1.0", supportedVersions });
});

test("CHECK holds the lease against prevResult", async () => {
  const { network, leases } = await served();
  const check = (...addresses: string[]) =>
    call("CHECK", { ...network, prevResult: { ips: addresses.map((address) => ({ address })) } });
  await call("ADD", network);
  expect(await check("192.0.2.1/24", "10.40.0.20/20")).toEqual({ exitCode: 0 });
  expect(await check("10.40.0.21/20")).toMatchObject(failure(101, "10.40.0.20/20"));
  leases.held.clear();
  expect(await check("10.40.0.20/20")).toMatchObject(failure(100, "no such lease"));
});

test.each([
  [{ [VALID]: [{ containerID: "c2", ifname: "eth0" }] }, ["berth/c2/eth0"]],
  [{ "cni.dev/attachments": [{ containerID: "c1", ifname: "eth0" }] }, ["berth/c1/eth0"]],
  [{ [VALID]: null }, []],
])("GC with %j keeps only those", async (list, kept) => {
  const { network, leases } = await served();
  for (const CNI_CONTAINERID of ["c1", "c2"]) await call("ADD", network, { CNI_CONTAINERID });
  expect(await call("GC", { ...network, ...list }, { CNI_CONTAINERID: "", CNI_IFNAME: "" })).toEqual({ exitCode: 0 });
  expect([...leases.held.keys()]).toEqual(kept);
});

test("STATUS succeeds only while the agent has a pool", async () => {
  const { network, leases, service } = await served();
  expect(await call("STATUS", network)).toEqual({ exitCode: 0 });
  leases.whyNot = "this Node has no pool";
  expect(await call("STATUS", network)).toMatchObject(failure(50, "no pool"));
  await service.close();
  expect(await call("STATUS", network)).toMatchObject(failure(50, "no answer from berth-node"));
  expect(await call("ADD", network)).toMatchObject(failure(11, network.ipam.socket));
});

describe("DEL", () => {
  const queued = (folder: string) =>
    readdirSync(folder).map((name) => JSON.parse(readFileSync(join(folder, name), "utf8")));
  const record = { version: 1, network: "berth", containerID: "c1", ifName: "eth0" };

  test("frees the lease, again and again, whatever ADD would refuse", async () => {
    const { network, ipam, leases } = await served();
    await call("ADD", network);
    const del = () => call("DEL", { ...network, ipam: { ...ipam, ranges: [] } }, { CNI_NETNS: "", CNI_ARGS: "junk" });
    expect([await del(), await del()]).toEqual([{ exitCode: 0 }, { exitCode: 0 }]);
    expect(leases.held.size).toBe(0);
  });

  test("is queued while the agent is down, and applied when it is back", async () => {
    const { network, ipam, leases, service } = await served();
    await call("ADD", network);
    await service.close();
    expect(await call("DEL", network)).toEqual({ exitCode: 0, warning: expect.stringContaining("is queued") });
    expect(queued(ipam.queueDir)).toEqual([record]);
    await service.serve();
    expect([leases.held.size, queued(ipam.queueDir)]).toEqual([0, []]);
  });

  test("is queued when the agent hangs", async () => {
    const { network, ipam } = cniScene();
    mkdirSync(dirname(ipam.socket));
    const hung = createServer((socket) => socket.resume()).listen(ipam.socket);
    vi.useFakeTimers({ toFake: ["setTimeout", "clearTimeout"] });
    onTestFinished(() => {
      vi.useRealTimers();
      hung.close();
    });
    const answer = call("DEL", network);
    await once(hung, "connection");
    vi.advanceTimersByTime(3000);
    expect(await answer).toEqual({ exitCode: 0, warning: expect.stringContaining("within 3 s") });
    expect(queued(ipam.queueDir)).toEqual([record]);
  });

  test("succeeds even when it cannot be queued", async () => {
    const { network, paths } = cniScene();
    writeFileSync(paths.stateDir, "");
    expect(await call("DEL", network)).toEqual({ exitCode: 0, warning: expect.stringContaining("cannot be queued") });
  });
});
