import { once } from "node:events";
import { truncateSync, writeFileSync } from "node:fs";
import http, { type RequestListener } from "node:http";
import https from "node:https";
import type { AddressInfo } from "node:net";
import { join } from "node:path";
import { pipeline, Readable } from "node:stream";
import { describe, expect, onTestFinished, test } from "vitest";
import { z } from "zod";
import { LineSplitter } from "../../pkg/bounded/lines.ts";
import { MIB, readAll, TooLargeError } from "../../pkg/bounded/read.ts";
import { readLine } from "../../pkg/cni/protocol.ts";
import { readText } from "../../pkg/config/text.ts";
import { openListener } from "../../pkg/gateway/listener.ts";
import { KubeClient } from "../../pkg/kube/client.ts";
import { services } from "../../pkg/kube/resources.ts";
import { Connection } from "../../pkg/loadbalancer/agents/connection.ts";
import { QueuedDels } from "../../pkg/nodeagent/cni/queued-dels.ts";
import { ResourceReader } from "../../pkg/openstack/resource.ts";
import { systemClock } from "../../pkg/runtime/clock.ts";
import { runCommand } from "../../pkg/runtime/command.ts";
import { readIfPresent } from "../../pkg/runtime/missing.ts";
import { certificate } from "../support/certificates.ts";
import { testEnvironment } from "../support/environment.ts";
import { tempDir } from "../support/process.ts";
import { fc } from "../support/seeded.ts";

const { signal } = new AbortController();
const mebibyte = Buffer.alloc(MIB, "x");

function* endless() {
  for (;;) yield mebibyte;
}
const flood: RequestListener = (_request, response) => void pipeline(Readable.from(endless()), response, () => {});

function sparseFile(bytes: number, folder = tempDir()) {
  const path = join(folder, "large.json");
  writeFileSync(path, "");
  truncateSync(path, bytes);
  return path;
}

async function hostOf(server: http.Server) {
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => server.close().closeAllConnections());
  return `127.0.0.1:${(server.address() as AddressInfo).port}`;
}

test("a stream is read up to its limit, and ended one byte beyond", async () => {
  expect((await readAll(Readable.from([mebibyte]), 1, "it")).length).toBe(MIB);
  const longer = Readable.from([mebibyte, Buffer.from("x"), mebibyte]);
  await expect(readAll(longer, 1, "it")).rejects.toThrow("it is larger than 1 MiB");
  expect(longer.destroyed).toBe(true);
});

test("lines are the same wherever the chunks end, even within a character", () => {
  const line = fc.string({ unit: fc.constantFrom("a", "é", "😀", "\r") });
  const holds = (lines: string[], size: number) => {
    const bytes = Buffer.from(`${lines.map((each) => `${each}\n`).join("")}unfinished`);
    const splitter = new LineSplitter(1, "a line");
    const read: string[] = [];
    for (let at = 0; at < bytes.length; at += size) read.push(...splitter.take(bytes.subarray(at, at + size)));
    expect(read).toEqual(lines);
  };
  fc.assert(fc.property(fc.array(line), fc.integer({ min: 1, max: 40 }), holds));
});

test("the limit holds for each line, not for their sum", () => {
  const splitter = new LineSplitter(1, "a line");
  const full = Buffer.concat([mebibyte, Buffer.from("\n")]);
  expect([...splitter.take(full), ...splitter.take(full), ...splitter.take(mebibyte)]).toHaveLength(2);
  expect(() => [...splitter.take(Buffer.from("x\n"))]).toThrow(TooLargeError);
});

test("a message between berth-ipam and berth-node is refused beyond 1 MiB", async () => {
  const stream = Readable.from([mebibyte, mebibyte]);
  await expect(readLine(stream)).rejects.toThrow("longer than 1048576 bytes");
});

describe("a file", () => {
  test("of settings is refused beyond 16 MiB, also when it tells no size", async () => {
    for (const path of [sparseFile(16 * MIB + 1), "/dev/zero"]) {
      await expect(readText(path)).rejects.toMatchObject({
        problems: [`${path}: is larger than 16 MiB; check that it is the right file`],
      });
    }
  });

  test("that the gateway takes for its certificate is held to the same limit", async () => {
    const file = sparseFile(16 * MIB + 1);
    const config = { listen: { address: "127.0.0.1", port: 0 }, tls: { certFile: file, keyFile: file } };
    await expect(openListener(config, testEnvironment().log)).rejects.toThrow("larger than 16 MiB");
  });

  test("of state is an error beyond 256 MiB, and does not pass for absent", async () => {
    await expect(readIfPresent(sparseFile(256 * MIB + 1))).rejects.toThrow("large.json is larger than 256 MiB");
  });

  test("among the queued DELs is set aside when it is too large", async () => {
    const [folder, env] = [tempDir(), testEnvironment()];
    sparseFile(256 * MIB + 1, folder);
    await new QueuedDels(folder, () => Promise.reject(new Error("applied")), env.log).apply();
    await expect.poll(() => env.lines.join()).toMatch(/Set aside.*larger than 256 MiB/);
  });
});

describe("a command", () => {
  test("whose output is too long fails, and does not pass for one that printed nothing", async () => {
    const run = runCommand(["head", "-c", String(501 * MIB), "/dev/zero"], systemClock, { capture: true });
    await expect(run).rejects.toThrow("the output of head is larger than 500 MiB");
  });

  test("that complains at length runs to its end, and its first line is the error", async () => {
    const script = "echo broken >&2; head -c 4000000 /dev/zero >&2 && exit 3";
    await expect(runCommand(["sh", "-c", script], systemClock)).rejects.toThrow(/^sh failed \(3\): broken$/);
  });
});

test("a gateway's answer is dropped beyond 64 MiB", async () => {
  const url = `http://${await hostOf(http.createServer(flood))}`;
  const config = { secret: { kind: "file", path: "unread" }, tokenLifetimeMs: 1000, caFile: undefined } as const;
  const connection = new Connection(url, config, systemClock);
  onTestFinished(() => connection.close());
  await expect(connection.send({ path: "/metrics", deadlineMs: 30_000 }, signal)).rejects.toThrow(
    "the gateway's answer is larger than 64 MiB",
  );
});

test("a listing of OpenStack's ends after 10,000 further pages", async () => {
  let pages = 0;
  const call = async () => ({ ports: [], ports_links: [{ rel: "next", href: `/ports?marker=${++pages}` }] });
  const kind = { plural: "ports", path: "ports", schema: z.object({ id: z.string() }) };
  const listing = new ResourceReader({ call, service: "neutron" }, kind).list(new URLSearchParams(), signal);
  await expect(listing).rejects.toThrow("do not lead to an end");
  expect(pages).toBe(10_001);
});

// No API server can be made to answer so. These stand for a broken proxy, or for an address that names something else.
describe("what answers in Kubernetes' place", () => {
  async function clientOf(listener: RequestListener) {
    const ca = await certificate("CN=ca");
    const { cert, key } = await ca.issue("CN=proxy", { use: "serverAuth" });
    const server = new URL(`https://${await hostOf(https.createServer({ cert, key }, listener))}`);
    const tls = { certificateAuthority: ca.cert, checkServerIdentity: () => undefined };
    const client = new KubeClient({ server, credentials: async () => ({ tls }) }, testEnvironment());
    onTestFinished(() => client.close());
    return client;
  }

  test.each([200, 502])("is not read when it announces over 500 MiB with status %i", async (status) => {
    const client = await clientOf((_request, response) => {
      response.writeHead(status, { "content-length": 500 * MIB + 1 }).flushHeaders();
    });
    await expect(client.list(services, signal)).rejects.toThrow("GET /api/v1/services is larger than 500 MiB");
  });

  test("loses its watch when a line passes 64 MiB", async () => {
    const client = await clientOf((request, response) => {
      response.write(`${JSON.stringify({ type: "BOOKMARK", object: { metadata: { resourceVersion: "2" } } })}\n`);
      flood(request, response);
    });
    const watch = client.watch(services, { resourceVersion: "1", idleMs: 30_000 }, signal);
    expect((await watch.next()).value).toEqual({ type: "BOOKMARK", resourceVersion: "2" });
    await expect(watch.next()).rejects.toThrow("an event of GET /api/v1/services is larger than 64 MiB");
  });

  test("is not followed through pages that lead back", async () => {
    let pages = 0;
    const client = await clientOf((_request, response) => {
      response.end(JSON.stringify({ items: [], metadata: { resourceVersion: "1", continue: `page-${++pages % 2}` } }));
    });
    await expect(client.list(services, signal)).rejects.toThrow("pages of services do not lead to an end");
    expect(pages).toBe(3);
  });
});
