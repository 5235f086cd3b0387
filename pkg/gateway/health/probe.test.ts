import { once } from "node:events";
import { createServer, type RequestListener } from "node:http";
import { expect, onTestFinished, test } from "vitest";
import { freePort } from "../../../test/support/process.ts";
import { systemClock } from "../../runtime/clock.ts";
import { prober } from "./probe.ts";

const address = "127.0.0.1";
const probe = prober(systemClock, 20_000);

async function serving(listener: RequestListener) {
  const port = await freePort();
  const server = createServer(listener).listen(port, address);
  onTestFinished(() => server.close().closeAllConnections());
  await once(server, "listening");
  return port;
}

test("a port that listens accepts, and one that does not refuses", async () => {
  expect(await probe({ address, port: await serving(() => {}), http: false })).toBe("accepted");
  for (const http of [false, true]) expect(await probe({ address, port: await freePort(), http })).toBe("refused");
});

test.each([
  [200, "accepted"],
  [302, "refused"],
  [503, "refused"],
])("status %i from /healthz counts as %s", async (status, reply) => {
  const port = await serving(({ url }, response) => response.writeHead(url === "/healthz" ? status : 404).end());
  expect(await probe({ address, port, http: true })).toBe(reply);
});

test("a health port that hangs up refuses, and one that hangs is silent", async () => {
  expect(await probe({ address, port: await serving(({ socket }) => socket.end()), http: true })).toBe("refused");
  expect(await prober(systemClock, 50)({ address, port: await serving(() => {}), http: true })).toBe("silent");
});
