import { isIP } from "node:net";
import type { RecordedTable } from "../../test/support/agent.ts";
import { isInitialized } from "../../test/support/objects.ts";
import { columns } from "../script.ts";

export const say = (text: string) => console.log(`       ${text}`);

export function showTable(rows: string[][]) {
  console.log();
  for (const line of columns(rows)) say(line.trimEnd());
  console.log();
}

export function showNodes(nodes) {
  const label = (node, key: string) => node.metadata.labels?.[key];
  const cells = (node) => [
    node.metadata.name,
    isInitialized(node) ? "initialised" : "tainted",
    node.status.addresses?.find(({ type }) => type === "InternalIP")?.address,
    label(node, "topology.kubernetes.io/region"),
    label(node, "topology.kubernetes.io/zone"),
    label(node, "node.kubernetes.io/instance-type"),
    node.spec.providerID,
  ];
  showTable([
    ["NODE", "STATE", "ADDRESS", "REGION", "ZONE", "TYPE", "PROVIDER ID"],
    ...nodes.map((node) => cells(node).map((cell) => cell ?? "-")),
  ]);
}

/** Each Service beside what Neutron says of its address. */
export function showServices(services, floatingIPs) {
  const cells = ({ metadata, spec, status }) => {
    const [{ ip }] = status.loadBalancer.ingress;
    const floating = floatingIPs.find(({ floating_ip_address }) => floating_ip_address === ip);
    if (!floating) throw new Error(`Service ${metadata.name} shows ${ip}, which is no floating IP in Neutron`);
    return [metadata.name, String(spec.ports[0].port), ip, floating.fixed_ip_address, floating.port_id];
  };
  showTable([["SERVICE", "PORT", "FLOATING IP", "FIXED IP", "NEUTRON PORT"], ...services.map(cells)]);
}

export function showForwarding({ nodes, services }: RecordedTable) {
  const rows = Object.entries(services).flatMap(([key, frontends]) =>
    frontends.map(({ protocol, address, port, backends }) => {
      const sameFamily = nodes.filter((node) => isIP(node) === isIP(address));
      const targets =
        backends.kind === "nodes" ? sameFamily.map((node) => ({ ...backends, address: node })) : backends.endpoints;
      return [key, `${protocol} ${address}:${port}`, targets.map((to) => `${to.address}:${to.port}`).join(", ")];
    }),
  );
  showTable([["SERVICE", "FROM", "TO"], ...rows]);
}
