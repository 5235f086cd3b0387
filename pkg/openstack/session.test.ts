import { inspect } from "node:util";
import { expect, test } from "vitest";
import {
  neutronError,
  noPorts,
  PASSWORD,
  portNamed,
  scriptedOpenStack,
} from "../../test/support/scripted-openstack.ts";

const MINUTE = 60_000;
const unauthorized = { status: 401, body: { error: { code: 401, message: "Authentication is required." } } };
const tokensSent = (seen) => seen.requests.map(({ headers }) => headers["x-auth-token"]);

test("callers share one login, which goes on when the first of them gives up", async () => {
  const { ports, seen, signal } = await scriptedOpenStack([noPorts]);
  const first = new AbortController();
  const results = Promise.allSettled([first.signal, signal, signal].map((each) => ports.list({}, each)));
  first.abort();
  expect((await results).map(({ status }) => status)).toEqual(["rejected", "fulfilled", "fulfilled"]);
  expect(seen.logins).toBe(1);
});

test("a token is replaced before it expires, however wrong the local date is", async () => {
  const { ports, clock, seen, signal } = await scriptedOpenStack([noPorts]);
  for (const minutes of [0, 44, 2]) {
    clock.skip(minutes * MINUTE);
    await ports.list({}, signal);
  }
  expect(tokensSent(seen)).toEqual(["token-1", "token-1", "token-1"]);
  await expect.poll(() => ports.list({}, signal).then(() => tokensSent(seen).at(-1))).toBe("token-2");
  expect(seen.logins).toBe(2);
});

test("while Keystone is down the token is used until it expires, and no longer", async () => {
  const { ports, logins, clock, env, signal } = await scriptedOpenStack([noPorts]);
  await ports.list({}, signal);
  logins.push({ status: 500 }, { status: 500 });
  clock.skip(50 * MINUTE);
  await ports.list({}, signal);
  await expect.poll(() => env.lines.join()).toContain("Cannot renew");
  expect(await ports.list({}, signal)).toEqual([]);
  clock.skip(10 * MINUTE);
  await expect(ports.list({}, signal)).rejects.toMatchObject({ service: "keystone", status: 500 });
});

test("a revoked token causes one login for all callers, and each is replayed, creates too", async () => {
  const { ports, seen, signal } = await scriptedOpenStack([
    (response, { headers }) =>
      response
        .writeHead(headers["x-auth-token"] === "token-1" ? 401 : 201)
        .end(JSON.stringify({ port: portNamed("a") })),
  ]);
  await Promise.all([1, 2, 3].map(() => ports.create({ network_id: "network" }, signal)));
  expect(seen.logins).toBe(2);
  expect(seen.requests).toHaveLength(6);
});

test("a second 401 is reported", async () => {
  const { ports, seen, signal } = await scriptedOpenStack([unauthorized]);
  await expect(ports.list({}, signal)).rejects.toMatchObject({ service: "neutron", status: 401 });
  expect(tokensSent(seen)).toEqual(["token-1", "token-2"]);
});

test("refused credentials are explained, and tried again only after a pause", async () => {
  const { ports, logins, clock, seen, signal } = await scriptedOpenStack([noPorts]);
  logins.push(unauthorized);
  for (let i = 0; i < 3; i++) await expect(ports.list({}, signal)).rejects.toThrow("check the credentials");
  expect(seen.logins).toBe(1);
  clock.skip(1000);
  expect(await ports.list({}, signal)).toEqual([]);
});

test("a 404 from the login is not a missing resource", async () => {
  const { ports, logins, signal } = await scriptedOpenStack([]);
  logins.push({ status: 404, body: { error: { message: "Not found." } } });
  await expect(ports.get("a", signal)).rejects.toThrow("check auth-url");
});

test("a closed client sends nothing", async () => {
  const { client, ports, seen, signal } = await scriptedOpenStack([noPorts]);
  await client.projectID(signal);
  client.close();
  await expect(ports.list({}, signal)).rejects.toThrow("closed");
  expect(seen.requests).toEqual([]);
});

test.each([
  ["Keystone echoes the password", [{ status: 400, body: { error: { message: `Bad: ${PASSWORD}` } } }], noPorts],
  ["Keystone echoes it as JSON", [{ status: 400, body: { error: { message: JSON.stringify(PASSWORD) } } }], noPorts],
  ["a proxy echoes the request", [{ status: 400, body: `<p>${PASSWORD}</p>` }], noPorts],
  ["the login's connection breaks", ["reset", "reset", "reset"], noPorts],
  ["Neutron echoes the token", [], neutronError(400, "BadRequest", "Bad: token-1")],
  ["a call's connection breaks", [], "reset"],
])("no secret reaches the error or the log when %s", async (_, loginSteps, step) => {
  const { ports, logins, env, signal } = await scriptedOpenStack([step]);
  logins.push(...loginSteps);
  const error = await ports.list({}, signal).catch((thrown) => thrown);
  expect(error).toBeInstanceOf(Error);
  expect(inspect(error, { depth: 10, showHidden: true }) + env.lines.join()).not.toMatch(/never-shown|token-1/);
});
