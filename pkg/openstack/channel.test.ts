import { getEventListeners } from "node:events";
import { describe, expect, test } from "vitest";
import { answer, neutronError, noPorts, portNamed, scriptedOpenStack } from "../../test/support/scripted-openstack.ts";

const created = { status: 201, body: { port: portNamed("a") } };
const body = { network_id: "network" };
const tooMany = (seconds: string) => ({ status: 429, headers: { "retry-after": seconds } });
const cutShort = (response) => response.writeHead(200, { "content-length": "99" }).write("{", () => response.destroy());

describe("retries", () => {
  test.each([
    ["a 502", { status: 502 }],
    ["a 503", { status: 503 }],
    ["a 504", { status: 504 }],
    ["a broken connection", "reset"],
    ["an answer that is cut short", cutShort],
  ])("after %s a read is sent again, and a create is not", async (_, failure) => {
    const { ports, seen, signal } = await scriptedOpenStack([failure, noPorts, failure, created]);
    expect(await ports.list({}, signal)).toEqual([]);
    await expect(ports.create(body, signal)).rejects.toMatchObject({ service: "neutron" });
    expect(seen.requests.map(({ method }) => method)).toEqual(["GET", "GET", "POST"]);
  });

  test("a create that was turned away with 429 is sent again after Retry-After", async () => {
    const { ports, clock, signal } = await scriptedOpenStack([tooMany("2"), created]);
    expect(await ports.create(body, signal)).toMatchObject({ id: "a" });
    expect(clock.waits).toEqual([2000]);
  });

  test("a create that found nobody listening is tried three times, and reported as unsent", async () => {
    const [{ connect }, closed] = await Promise.all([scriptedOpenStack([]), scriptedOpenStack([])]);
    await closed.stop();
    const { ports, clock, signal } = connect({ endpoints: { network: `http://127.0.0.1:${closed.port}` } });
    await expect(ports.create(body, signal)).rejects.toMatchObject({ name: "UnreachableError", failure: "unsent" });
    expect(clock.waits).toHaveLength(2);
  });

  test("a long Retry-After is left to the caller, and holds back every call to that service", async () => {
    const flavor = { body: { flavor: { id: "1" } } };
    const { client, ports, clock, seen, signal } = await scriptedOpenStack([tooMany("30"), flavor, noPorts]);
    await expect(ports.list({}, signal)).rejects.toMatchObject({ status: 429, retryAfterMs: 30_000 });
    clock.skip(10_000);
    await expect(ports.get("a", signal)).rejects.toMatchObject({ name: "CircuitOpenError", retryAfterMs: 20_000 });
    expect(seen.requests).toHaveLength(1);
    expect(await client.nova.getFlavor("1", signal)).toBeDefined();
    clock.skip(20_000);
    expect(await ports.list({}, signal)).toEqual([]);
  });

  test.each([
    ["never begins", () => {}],
    ["never ends", (response) => response.write("{")],
  ])("an answer that %s times out, and the request is not sent again", async (_, step) => {
    const { ports, clock, seen, signal } = await scriptedOpenStack([step]);
    const result = ports.list({}, signal).catch((error) => error);
    await expect.poll(() => seen.requests).toHaveLength(1);
    clock.timeOut();
    expect(await result).toMatchObject({ failure: "timeout", message: expect.stringContaining("within 60 s") });
    expect(seen.requests).toHaveLength(1);
  });
});

describe("the circuit breaker", () => {
  async function tripped() {
    const cloud = await scriptedOpenStack([{ status: 500 }]);
    for (let i = 0; i < 5; i++) await expect(cloud.ports.list({}, cloud.signal)).rejects.toMatchObject({ status: 500 });
    return cloud;
  }

  async function circuit({ metrics }) {
    const value = async (name: string) => {
      const { values } = await metrics.getSingleMetric(`berth_openstack_circuit_${name}`).get();
      return values.find(({ labels }) => labels.service === "neutron").value;
    };
    return { open: await value("open"), pauses: await value("pauses_total") };
  }

  test("opens after five failures in a row, for that service only", async () => {
    const { client, ports, seen, signal } = await tripped();
    await expect(ports.list({}, signal)).rejects.toMatchObject({ name: "CircuitOpenError", cause: { status: 500 } });
    expect(seen.requests).toHaveLength(5);
    await expect(client.nova.listServers(signal)).rejects.toMatchObject({ status: 500 });
  });

  test("lets one call through, stays open for longer if it fails, and closes after three answers", async () => {
    const { ports, steps, clock, seen, signal, env } = await tripped();
    const three = () => Promise.allSettled([1, 2, 3].map(() => ports.list({}, signal)));
    clock.skip(1000);
    await three();
    clock.skip(1000);
    await three();
    expect(seen.requests).toHaveLength(6);
    steps[0] = noPorts;
    clock.skip(1000);
    await ports.list({}, signal);
    await ports.list({}, signal);
    expect(await circuit(env)).toEqual({ open: 1, pauses: 2 });
    await ports.list({}, signal);
    expect(await circuit(env)).toEqual({ open: 0, pauses: 2 });
    expect((await three()).map(({ status }) => status)).toEqual(["fulfilled", "fulfilled", "fulfilled"]);
    expect(env.lines.filter((line) => !line.includes("DEBUG"))).toEqual([
      expect.stringContaining("Pausing calls"),
      expect.stringContaining("answers again"),
    ]);
  });

  test("queues calls one behind the other once a probe is answered, and pauses again if one fails", async () => {
    const { ports, steps, clock, seen, signal } = await tripped();
    steps.splice(0, 1, noPorts, noPorts, { status: 500 });
    clock.skip(1000);
    await ports.list({}, signal);
    const endings = await Promise.all([1, 2, 3, 4].map(() => ports.list({}, signal).catch(({ name }) => name)));
    expect(endings).toEqual([[], "ApiError", "CircuitOpenError", "CircuitOpenError"]);
    expect(seen.requests).toHaveLength(8);
  });

  test("probes a lasting outage about every 30 s", async () => {
    const { ports, clock, signal } = await tripped();
    for (let i = 0; i < 8; i++) {
      clock.skip(30_000);
      await expect(ports.list({}, signal)).rejects.toMatchObject({ status: 500 });
    }
    expect((await ports.list({}, signal).catch((error) => error)).retryAfterMs).toBeGreaterThanOrEqual(24_000);
  });

  test("stays closed however often one broken server gives 500", async () => {
    const broken = { status: 500, body: { computeFault: { code: 500, message: "Unexpected API Error." } } };
    const { client, signal } = await scriptedOpenStack([broken]);
    for (let i = 0; i < 8; i++) await expect(client.nova.getServer("a", signal)).rejects.toMatchObject({ status: 500 });
  });

  test("is not left stuck by a trial call that its caller gives up on", async () => {
    const { ports, steps, clock, signal } = await tripped();
    const caller = new AbortController();
    steps.splice(0, 1, () => caller.abort(new Error("gave up")), noPorts);
    clock.skip(1000);
    await expect(ports.list({}, caller.signal)).rejects.toThrow("gave up");
    await expect.poll(() => ports.list({}, signal)).toEqual([]);
  });

  test.each([neutronError(409, "OverQuota"), { status: 500 }])("ignores one bad object's $status", async (step) => {
    const { ports, signal } = await scriptedOpenStack([step]);
    for (let i = 0; i < 8; i++) await expect(ports.create(body, signal)).rejects.toMatchObject({ status: step.status });
  });
});

test("eight calls of one kind run at once, and a queued one that is given up on is never sent", async () => {
  const held = [];
  const { ports, steps, seen, signal } = await scriptedOpenStack([(response) => held.push(response)]);
  const caller = new AbortController();
  const lists = Array.from({ length: 9 }, () => ports.list({}, signal));
  const queued = ports.list({}, caller.signal);
  await expect.poll(() => held).toHaveLength(8);
  caller.abort(new Error("gave up"));
  await expect(queued).rejects.toThrow("gave up");
  steps[0] = noPorts;
  for (const response of held) answer(response, noPorts);
  await Promise.all(lists);
  expect(seen.requests.map(({ method }) => method)).toEqual(Array(9).fill("GET"));
  expect(seen.connections).toBe(8);
  await expect.poll(() => getEventListeners(signal, "abort")).toEqual([]);
});

describe("a burst", () => {
  /** Creates get no answer until the test gives one. Lists are answered at once. */
  async function burst(count: number) {
    const held = [];
    const cloud = await scriptedOpenStack([
      (response, { method }) => (method === "POST" ? held.push(response) : answer(response, noPorts)),
    ]);
    const { ports, signal, env } = cloud;
    const all = Promise.allSettled(Array.from({ length: count }, () => ports.create(body, signal)));
    /** A whole list goes by first, so a create that should not have been sent has had its chance to arrive. */
    async function expectHeld(expected: number) {
      await expect.poll(() => held.length, { interval: 5 }).toBeGreaterThanOrEqual(expected);
      await ports.list({}, signal);
      expect(held).toHaveLength(expected);
    }
    const answerHeld = (reply, most = Infinity) => held.splice(0, most).forEach((response) => answer(response, reply));
    const limit = async () =>
      Number(/concurrency_limit\{service="neutron"} (\d+)/.exec(await env.metrics.metrics())[1]);
    return { ...cloud, all, expectHeld, answerHeld, limit };
  }

  test("of 1,000 creates that hang holds up no list", async () => {
    const { expectHeld, seen } = await burst(1000);
    await expectHeld(8);
    expect(seen.requests.map(({ method }) => method)).toEqual([...Array(8).fill("POST"), "GET"]);
  });

  test.each([429, 503])("narrows to one create at a time under %i, and widens again", async (status) => {
    const { expectHeld, answerHeld, limit, steps, all } = await burst(100);
    await expectHeld(8);
    // Only one of each round is refused, so that the breaker stays closed.
    for (const [window, creates] of [
      [5, 4],
      [2, 1],
    ]) {
      answerHeld({ status }, 1);
      await expect.poll(limit).toBe(window);
      answerHeld(created);
      await expectHeld(creates);
    }
    steps[0] = created;
    answerHeld(created);
    await all;
    expect(await limit()).toBe(10);
  });
});

test("every request is counted under its resource and verb", async () => {
  const { client, ports, env, signal } = await scriptedOpenStack([{ status: 503 }, noPorts, { status: 204 }]);
  await ports.list({}, signal);
  await client.neutron.floatingIPs.delete("a", {}, signal);
  expect((await env.metrics.metrics()).split("\n")).toEqual(
    expect.arrayContaining([
      'openstack_api_requests_total{request="port_list"} 2',
      'openstack_api_request_errors_total{request="port_list"} 1',
      'openstack_api_request_errors_total{request="floating_ip_delete"} 0',
      'openstack_api_request_duration_seconds_count{request="floating_ip_delete"} 1',
    ]),
  );
});
