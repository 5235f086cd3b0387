import { freePort } from "./process.ts";

/** Files that name a cloud on a loopback port where nothing listens. */
export async function absentCloud() {
  const url = `http://127.0.0.1:${await freePort()}`;
  const password = "never-in-a-log";
  const login = { "auth-url": `${url}/v3`, username: "berth", password, "domain-name": "Default" };
  const lines = Object.entries(login).map(([key, value]) => `${key} = "${value}"\n`);
  return {
    url,
    password,
    cloudConf: () => `[Global]\n${lines.join("")}tenant-name = shop\n`,
    lbaasToml: () => `bind-port = 0\n[openstack.auth]\n${lines.join("")}project-name = "shop"
[openstack.network]
subnet-id = "5c1f0a52-7d3e-4b6a-9f10-0000000000a1"
[agents]
shared-secret = "${Buffer.alloc(32, "k").toString("base64")}"
`,
  };
}
