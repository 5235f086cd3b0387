import { OpenStack } from "../../pkg/openstack/openstack.ts";
import { defer } from "../support/cleanup.ts";
import { type CloudOptions, startCloud } from "../support/cloud.ts";
import { testEnvironment } from "../support/environment.ts";

export const signal = new AbortController().signal;

/** No test knows which cloud it has: each must hold for both. */
export const contractCloud = (options?: CloudOptions) =>
  startCloud(process.env.BERTH_CONTRACT_CLOUD === "lab" ? "lab" : "simulator", options);

/** berth's client, logging in as the project's member unless `changes` says otherwise. */
export function clientOf({ credentials }, changes = {}) {
  const options = { timeoutMs: 100_000, userAgent: "berth-contract" };
  const client = new OpenStack({ ...credentials, ...changes }, options, testEnvironment());
  defer(() => client.close());
  return client;
}

/** A raw reply's status, followed by the kind of error that Neutron or Nova names. */
export const verdict = ({ status, body }) =>
  status < 400 ? `${status}` : `${status} ${body.NeutronError?.type ?? Object.keys(body)[0]}`;

export const idsOf = (items) => items.map(({ id }) => id).sort();

export const addressesOf = (port) => port.fixed_ips.map(({ ip_address }) => ip_address);

/** An unrouted network with one IPv4 subnet. */
export async function addNetwork({ create }, cidr: string) {
  const network_id = (await create("neutron", "network", { name: cidr })).id;
  const subnet_id = (await create("neutron", "subnet", { network_id, cidr, ip_version: 4 })).id;
  return { network_id, subnet_id };
}

/** How a call ended: its error's status and kind, or `ok`. */
export const outcome = (call: Promise<unknown>) =>
  call.then(
    () => "ok",
    ({ status, kind }) => `${status} ${kind}`,
  );
