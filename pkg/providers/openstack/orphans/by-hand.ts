import type { Remains } from "./unclaimed.ts";

/** As one word for a POSIX shell, whatever the cloud has called it. */
const quoted = (text: string): string => (/^[\w.:-]+$/.test(text) ? text : `'${text.replaceAll("'", "'\\''")}'`);

const openstack = (words: string, ...ids: readonly string[]): string =>
  ["openstack", words, ...(ids.some((id) => id.startsWith("-")) ? ["--"] : []), ...ids.map(quoted)].join(" ");

/** The commands that delete it, in order. */
export function commandsFor(remains: Remains): string[] {
  const { id } = remains.resource;
  switch (remains.kind) {
    case "LoadBalancer":
      return [openstack("loadbalancer delete --cascade --wait", id)];
    case "Listener": {
      const pool = remains.resource.default_pool_id;
      const first = pool === null ? [] : [openstack("loadbalancer pool delete --wait", pool)];
      return [...first, openstack("loadbalancer listener delete --wait", id)];
    }
    case "GatewayPort":
    case "InterfacePort":
    case "PoolPort":
      return [openstack("port delete", id)];
    case "FloatingIP":
      return [openstack("floating ip delete", id)];
    case "SecurityGroup":
      return [
        ...remains.bearers.map((port) => openstack(`port unset --security-group=${quoted(id)}`, port.id)),
        openstack("security group delete", id),
      ];
  }
}
