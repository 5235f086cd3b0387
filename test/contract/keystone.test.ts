import { beforeAll, beforeEach, describe, expect, test } from "vitest";
import { passwordLogin } from "../support/cloud-api.ts";
import { clientOf, contractCloud, signal } from "./contract.ts";

let cloud;
let credential;
beforeAll(async () => {
  cloud = await contractCloud({ bare: true });
  const body = { application_credential: { name: "berth" } };
  const made = await cloud.must("keystone", "POST", `/users/${cloud.user.id}/application_credentials`, body);
  credential = made.application_credential;
});
beforeEach(() => cloud.clearCalls());

const unscoped = { kind: "none" };
const logIn = () => cloud.api("keystone", "POST", "/auth/tokens", passwordLogin(cloud.user.name, cloud.user.password));
const newToken = async () => (await logIn()).headers["x-subject-token"];
const revoke = (token) => cloud.must("keystone", "DELETE", "/auth/tokens", undefined, { "x-subject-token": token });
const logins = () => cloud.calls.filter(({ service }) => service === "keystone");

async function expectAccess(changes) {
  const client = clientOf(cloud, changes);
  expect(await client.projectID(signal)).toBe(cloud.ids.project);
  expect(await client.neutron.networks.get(cloud.ids.publicNetwork, signal)).toMatchObject({ name: "public" });
}

describe("the client reaches its project", () => {
  test("with a password, naming the user and giving the project's ID", () => expectAccess({}));

  test("with a password, giving the user's ID and naming the project", () =>
    expectAccess({
      identity: { kind: "password", user: { id: cloud.user.id }, password: cloud.user.password },
      scope: { kind: "namedProject", name: cloud.user.name, domain: { id: "default" } },
    }));

  test("with an application credential's ID", () =>
    expectAccess({
      identity: { kind: "applicationCredential", id: credential.id, secret: credential.secret },
      scope: unscoped,
    }));

  test("with an application credential's name", () => {
    const user = { name: cloud.user.name, domain: { name: "Default" } };
    const identity = { kind: "namedApplicationCredential", name: "berth", user, secret: credential.secret };
    return expectAccess({ identity, scope: unscoped });
  });

  test("with a trust, as a user who has no role there", async () => {
    const { id, password } = await cloud.createUser();
    const identity = { kind: "password", user: { id }, password };
    const parties = { trustor_user_id: cloud.user.id, trustee_user_id: id, project_id: cloud.ids.project };
    const body = { trust: { ...parties, impersonation: true, roles: [{ name: "member" }] } };
    const { trust } = await cloud.must("keystone", "POST", "/OS-TRUST/trusts", body);
    await expectAccess({ identity, scope: { kind: "trust", id: trust.id } });
    await expect(clientOf(cloud, { identity }).projectID(signal)).rejects.toMatchObject({ status: 401 });
  });

  test("with a token, rescoped or as it is", async () => {
    const identity = { kind: "token", token: await newToken() };
    await expectAccess({ identity });
    await expectAccess({ identity, scope: unscoped });
  });

  test("with an auth URL that lacks /v3", () => expectAccess({ authURL: cloud.credentials.authURL.slice(0, -3) }));

  test("through the internal endpoints", () => expectAccess({ interface: "internal" }));
});

describe("the client reports", () => {
  test("a wrong password, without repeating it", async () => {
    const client = clientOf(cloud, { identity: { ...cloud.credentials.identity, password: "not-the-password" } });
    const error = await client.projectID(signal).catch((thrown) => thrown);
    expect(error).toMatchObject({ name: "ApiError", service: "keystone", status: 401 });
    expect(error.message).not.toContain("not-the-password");
    expect(logins()).toHaveLength(1);
  });

  test("that an application credential takes no scope", async () => {
    const identity = { kind: "applicationCredential", id: credential.id, secret: credential.secret };
    await expect(clientOf(cloud, { identity }).projectID(signal)).rejects.toThrow("cannot request a scope");
  });

  test("a login without a project, which succeeds but has no catalog", async () => {
    await expect(clientOf(cloud, { scope: unscoped }).nova.listServers(signal)).rejects.toThrow("catalog");
    expect(cloud.calls).toMatchObject([{ service: "keystone", status: 201 }]);
  });

  test("a region that the catalog lacks, naming the one that it has", async () => {
    await expect(clientOf(cloud, { region: "Elsewhere" }).nova.listServers(signal)).rejects.toThrow("RegionOne");
  });
});

describe("a token", () => {
  test("lasts an hour, and its times have six decimals", async () => {
    const { issued_at, expires_at } = (await logIn()).body.token;
    expect(expires_at).toMatch(/:\d\d\.\d{6}Z$/);
    expect(Date.parse(expires_at) - Date.parse(issued_at)).toBeCloseTo(3_600_000, -4);
  });

  test("is shared by calls that start together", async () => {
    const { nova, neutron } = clientOf(cloud);
    await Promise.all([nova.listServers(signal), neutron.ports.list({}, signal), neutron.subnets.list({}, signal)]);
    expect(logins()).toHaveLength(1);
  });

  test("once revoked, still works where it has been used, and nowhere else", async () => {
    const token = await newToken();
    const use = (service, path) => cloud.api(service, "GET", path, undefined, { "x-auth-token": token });
    await use("neutron", "/ports");
    await revoke(token);
    expect((await use("neutron", "/ports")).status).toBe(200);
    expect(await use("nova", "/servers")).toMatchObject({
      status: 401,
      body: {
        error: { code: 401, title: "Unauthorized", message: "The request you have made requires authentication." },
      },
    });
  });

  test("that is refused is replaced, and the create that bore it is made once", async () => {
    const client = clientOf(cloud);
    cloud.fault({ service: "neutron", times: 1 }, { before: ({ token }) => revoke(token) });
    await client.neutron.floatingIPs.create({ floating_network_id: cloud.ids.publicNetwork }, signal);
    expect(cloud.calls.map(({ service, status }) => `${service} ${status}`)).toEqual([
      "keystone 201",
      "neutron 401",
      "keystone 201",
      "neutron 201",
    ]);
    expect(await cloud.floatingIPs()).toHaveLength(1);
  });
});
