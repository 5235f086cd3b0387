import { once } from "node:events";
import { createServer } from "node:http";
import { connect as dial } from "node:net";
import { pipeline, Readable } from "node:stream";
import { describe, expect, test } from "vitest";
import { defer } from "../../test/support/cleanup.ts";
import { noPorts, scriptedOpenStack } from "../../test/support/scripted-openstack.ts";
import { selfSignedKeyPair } from "../observability/certificate.ts";

const pair = await selfSignedKeyPair("localhost", Date.now());
const list = ({ ports, signal }) => ports.list({}, signal);

test("calls in a row use one connection", async () => {
  const cloud = await scriptedOpenStack([noPorts]);
  for (let i = 0; i < 3; i++) await list(cloud);
  expect(cloud.seen.connections).toBe(1);
  expect(cloud.seen.requests[0].headers["user-agent"]).toBe("berth-test");
});

test("a redirect is not followed", async () => {
  const other = await scriptedOpenStack([noPorts]);
  const cloud = await scriptedOpenStack([{ status: 307, headers: { location: `http://127.0.0.1:${other.port}/` } }]);
  await expect(list(cloud)).rejects.toMatchObject({ status: 307 });
  expect(other.seen.connections).toBe(0);
});

test("an oversized answer is dropped", async () => {
  const chunks = Array(40).fill(Buffer.alloc(2 ** 20, " "));
  const cloud = await scriptedOpenStack([(response) => pipeline(Readable.from(chunks), response, () => {})]);
  await expect(list(cloud)).rejects.toThrow("over 32 MiB");
  expect(cloud.seen.requests).toHaveLength(1);
});

describe("TLS", () => {
  test("an unknown certificate is refused, unless it is trusted or checks are off", async () => {
    const cloud = await scriptedOpenStack([noPorts], pair);
    await expect(list(cloud)).rejects.toThrow("set ca-file");
    expect(cloud.seen.logins).toBe(0);
    expect(await list(cloud.connect({ tls: { ca: pair.cert, insecure: false } }))).toEqual([]);
    expect(await list(cloud.connect({ tls: { insecure: true } }))).toEqual([]);
  });

  test("the client's certificate is presented", async () => {
    const mine = await selfSignedKeyPair("berth", Date.now());
    const named = (response, { socket }) =>
      response.end(JSON.stringify({ ports: [{ id: socket.getPeerCertificate().subject.CN, network_id: "n" }] }));
    const cloud = await scriptedOpenStack([named], { ...pair, requestCert: true, rejectUnauthorized: false });
    expect(await list(cloud.connect({ tls: { ...mine, insecure: true } }))).toMatchObject([{ id: "berth" }]);
  });
});

test.each([
  ["http", "HTTP_PROXY", undefined],
  ["https", "HTTPS_PROXY", pair],
])("%s goes through %s in one kept tunnel", async (scheme, variable, tls) => {
  const cloud = await scriptedOpenStack([noPorts], tls);
  const tunnels = [];
  const proxy = createServer().on("connect", ({ url }, socket) => {
    tunnels.push(url);
    socket.write("HTTP/1.1 200 OK\r\n\r\n");
    pipeline(socket, dial(cloud.port, "127.0.0.1"), socket, () => {});
  });
  await once(proxy.listen(0, "127.0.0.1"), "listening");
  defer(() => proxy.close());
  const credentials = { authURL: `${scheme}://cloud.localhost:${cloud.port}`, tls: { insecure: true } };
  const variables = { [variable]: `127.0.0.1:${proxy.address().port}` };
  expect(await list(cloud.connect(credentials, variables))).toEqual([]);
  expect(tunnels).toEqual([`cloud.localhost:${cloud.port}`]);
});
