import { readCloudConf } from "../../pkg/config/cloud/cloud-conf.ts";
import { openStackConfig } from "../../pkg/config/cloud/openstack.ts";
import { Findings } from "../../pkg/config/findings.ts";
import { PREFIX } from "../../pkg/providers/openstack/octavia/model/annotations.ts";
import { featuresOf } from "../../pkg/providers/openstack/octavia/model/features.ts";
import { readSettings } from "../../pkg/providers/openstack/octavia/model/settings.ts";
import { wantedOf } from "../../pkg/providers/openstack/octavia/model/wanted.ts";
import { serviceView } from "./views.ts";

/** Node `n<number>`, with one address of each family. */
export const numberedNode = (number: number, labels = {}) => ({
  name: `n${number}`,
  labels,
  ready: true,
  addresses: [`10.0.0.${number}`, `2001:db8::${number}`].map((address) => ({ type: "InternalIP", address })),
});

/** `notes` are annotations, whose usual prefix may be left out. `conf` is cloud.conf from `[LoadBalancer]` on. */
export function readFor({ notes = {}, conf = "", ports = [80], spec = {} } = {}) {
  const findings = new Findings();
  const { config } = findings.conclude(readCloudConf("cloud.conf", `[LoadBalancer]\n${conf}`, findings));
  const named = Object.entries(notes).map(([name, value]) => [name.includes("/") ? name : PREFIX + name, value]);
  const service = serviceView("shop/web", ports, { annotations: Object.fromEntries(named), ...spec });
  return { service, ...readSettings(service, openStackConfig(undefined, config, {})) };
}

/** The wanted state of a Service that reads without a problem. `rest` goes to `wantedOf`. */
export function wantedFor({ notes, conf, ports, spec, version = "v2.26", ...rest } = {}) {
  const { service, settings, problems } = readFor({ notes, conf, ports, spec });
  if (problems.length > 0) throw new Error(JSON.stringify(problems));
  const features = featuresOf(version, settings.provider);
  const [cluster, nodes] = [{ name: "prod", id: "id" }, [numberedNode(1), numberedNode(2)]];
  const wanted = wantedOf({ service, settings, features, cluster, nodes, memberSubnetID: "members", ...rest });
  const pools = wanted.listeners.map((listener) => listener.default_pool);
  return {
    ...wanted,
    request: { service, settings, features },
    pools,
    members: pools.map((pool) => pool.members.map(({ name }) => name)),
    reasons: [...wanted.problems, ...wanted.warnings].map(({ reason }) => reason),
  };
}

/** Port 53 in each of these protocols. */
export const portsIn = (...protocols: string[]) =>
  protocols.map((protocol) => ({ name: protocol.toLowerCase(), protocol, port: 53, nodePort: 30_053 }));
