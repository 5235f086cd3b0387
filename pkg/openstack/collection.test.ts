import { describe, expect, test } from "vitest";
import { neutronError, noPorts, portNamed, scriptedOpenStack } from "../../test/support/scripted-openstack.ts";

const page = (ids: string[], next?: string) => ({
  body: { ports: ids.map((id) => portNamed(id)), ports_links: next ? [{ rel: "next", href: next }] : [] },
});
const after = (id: string) => `/v2.0/ports?limit=2&marker=${id}`;
const idsOf = (items) => items.map(({ id }) => id);

describe("a listing", () => {
  test("keeps to its own host and filters, whatever the next link says", async () => {
    const other = await scriptedOpenStack([noPorts]);
    const link = `http://127.0.0.1:${other.port}${after("a")}`;
    const { ports, seen, signal } = await scriptedOpenStack([page(["a"], link), page(["b"])]);
    expect(idsOf(await ports.list({ device_id: "x&y" }, signal))).toEqual(["a", "b"]);
    expect(Object.fromEntries(seen.requests[1].url.searchParams)).toMatchObject({
      device_id: "x&y",
      marker: "a",
      limit: "2",
    });
    expect(other.seen.connections).toBe(0);
  });

  test("goes on past short and empty pages, and holds each item once", async () => {
    const steps = [page(["a"], after("a")), page([], after("b")), page(["a", "c"], after("c")), page([])];
    const { ports, signal } = await scriptedOpenStack(steps);
    expect(idsOf(await ports.list({}, signal))).toEqual(["a", "c"]);
  });

  test("starts again when its marker was deleted", async () => {
    const steps = [page(["a"], after("a")), neutronError(404, "PortNotFound"), page(["b"])];
    const { ports, seen, signal } = await scriptedOpenStack(steps);
    expect(idsOf(await ports.list({}, signal))).toEqual(["b"]);
    expect(seen.requests[2].url.searchParams.has("marker")).toBe(false);
  });

  test.each([
    ["fails", { status: 500 }, "500"],
    ["is always not found", neutronError(404, "PortNotFound"), "404"],
    ["leads back", page(["a"], after("a")), "do not lead to an end"],
    ["has a link without a marker", page(["b"], "/v2.0/ports"), "do not lead to an end"],
    ["is a web page", { body: "<html>" }, "not JSON"],
    ["has no list", { body: {} }, '"ports"'],
    ["has a malformed item", { body: { ports: [{ id: "b" }] } }, "0.network_id"],
  ])("gives no part when a later page %s", async (_, step, message) => {
    const { ports, signal } = await scriptedOpenStack([page(["a"], after("a")), step]);
    await expect(ports.list({}, signal)).rejects.toThrow(message);
  });

  test("drops what Neutron matched only loosely", async () => {
    const listed = ["mark", "MARK", "mark "].map((description) => portNamed(description, { description }));
    const { ports, signal } = await scriptedOpenStack([{ body: { ports: listed } }]);
    expect(idsOf(await ports.list({ description: "mark" }, signal))).toEqual(["mark"]);
  });

  test("spreads many IDs over several requests", async () => {
    const id = Array.from({ length: 250 }, (_, index) => `id-${index}`);
    const { ports, seen, signal } = await scriptedOpenStack([page(["a"]), page(["b"]), page(["c"])]);
    expect(idsOf(await ports.list({ id, status: "ACTIVE" }, signal))).toEqual(["a", "b", "c"]);
    expect(seen.requests.flatMap(({ url }) => url.searchParams.getAll("id"))).toEqual(id);
    expect(seen.requests.map(({ url }) => url.searchParams.get("status"))).toEqual(["ACTIVE", "ACTIVE", "ACTIVE"]);
  });
});

test("a request that would mean something else is not sent", async () => {
  const { client, ports, seen, signal } = await scriptedOpenStack([noPorts]);
  const calls = [
    ...["", " ", undefined, [], ["a", ""]].map((device_id) => () => ports.list({ device_id }, signal)),
    ...["", ".", ".."].flatMap((id) => [() => ports.get(id, signal), () => ports.delete(id, {}, signal)]),
    () => client.neutron.floatingIPs.update("a", { port_id: undefined }, {}, signal),
  ];
  for (const call of calls) await expect(call()).rejects.toMatchObject({ name: "UnsafeRequestError" });
  expect(seen.connections).toBe(0);
});

test("an ID stays one segment, and a revision goes out in the form that Neutron heeds", async () => {
  const { ports, seen, signal } = await scriptedOpenStack([{ body: { port: portNamed("a") } }]);
  await ports.update("a/b?c", { name: "new" }, { revision: 0 }, signal);
  await ports.delete("a", { revision: 7 }, signal);
  await ports.delete("a", {}, signal);
  expect(seen.requests.map(({ url, headers, body }) => [url.pathname, headers["if-match"], body])).toEqual([
    ["/v2.0/ports/a%2Fb%3Fc", "revision_number=0", '{"port":{"name":"new"}}'],
    ["/v2.0/ports/a", "revision_number=7", ""],
    ["/v2.0/ports/a", undefined, ""],
  ]);
});

test("Neutron's own 404 means gone", async () => {
  const { ports, signal } = await scriptedOpenStack([neutronError(404, "PortNotFound")]);
  expect(await ports.get("a", signal)).toBeUndefined();
  await expect(ports.delete("a", {}, signal)).resolves.toBeUndefined();
});

test.each([
  ["a proxy", { status: 404, body: "<h1>Not Found</h1>" }],
  ["an API gateway", { status: 404, body: { message: "no route" } }],
  ["a wrong path", neutronError(404, "HTTPNotFound")],
  ["another resource", neutronError(404, "NetworkNotFound")],
])("the 404 of %s does not", async (_, step) => {
  const { client, ports, signal } = await scriptedOpenStack([step]);
  await expect(ports.get("a", signal)).rejects.toMatchObject({ status: 404 });
  await expect(ports.delete("a", {}, signal)).rejects.toMatchObject({ status: 404 });
  await expect(client.nova.getServer("a", signal)).rejects.toMatchObject({ status: 404 });
});
