import type { Notice } from "../../../cloudprovider/loadbalancer.ts";
import { familyOf } from "../../../net/address.ts";
import { disjointRanges } from "../../../net/ranges.ts";
import { groupBy } from "../../../runtime/group-by.ts";
import type { Endpoint, Frontend } from "../../../wire/table.ts";

/** A frontend, cut down to what one forward of a ch-k8s-lbaas agent can say. */
export interface Route {
  readonly frontend: Frontend;
  readonly protocol: "TCP" | "UDP";
  readonly port: number;
  readonly backends: readonly Omit<Endpoint, "port">[];
  /** Undefined admits everyone. */
  readonly sourceRanges: readonly string[] | undefined;
}

const AGENT = "a gateway on ch-k8s-lbaas's protocol";
export const FIX = "run the gateways in berth's own mode";

/** IPv4 ranges in one order and spelling, so that equal lists look equal. Undefined admits everyone. */
export function clientsOf(ranges: readonly string[] | undefined): readonly string[] | undefined {
  const clients = ranges && disjointRanges(ranges, "IPv4");
  return clients?.[0] === "0.0.0.0/0" ? undefined : clients;
}

/** One Service's routes, and what is lost on the way. `nodes` are the IPv4 ones. */
export function routesOf(
  frontends: readonly Frontend[],
  nodes: Route["backends"],
): { readonly routes: readonly Route[]; readonly warnings: readonly Notice[] } {
  const warnings = new Map<string, Notice>();
  const warn = (reason: string, message: string): void => void warnings.set(message, { reason, message });
  const routes = frontends.flatMap((frontend): Route[] => {
    const { address, protocol, backends, sticky } = frontend;
    if (familyOf(address) === "IPv6") {
      warn("UnsupportedIPFamily", `${AGENT} cannot serve the IPv6 address ${address}; ${FIX}`);
      return [];
    }
    if (protocol === "SCTP") {
      warn("UnsupportedProtocol", `${AGENT} cannot serve SCTP port ${frontend.port}; ${FIX}`);
      return [];
    }
    if (sticky) warn("SessionAffinityIgnored", `${AGENT} spreads a client's connections over all backends; ${FIX}`);
    const sourceRanges = clientsOf(frontend.sourceRanges);
    if (sourceRanges) {
      const doubt = "enforces the source ranges only if its nftables.filter-table-name is not empty";
      warn("SourceRangesUnconfirmed", `${AGENT} ${doubt}, which berth cannot see; check that, or ${FIX}`);
    }
    if (backends.kind === "nodes") return [{ frontend, protocol, sourceRanges, port: backends.port, backends: nodes }];

    const [[port, kept] = [frontend.port, []], ...others] = byPort(backends.endpoints);
    if (others.length > 0) {
      const lost = others.map(([other]) => other).sort((a, b) => a - b);
      warn(
        "BackendsLeftOut",
        `${AGENT} sends ${protocol} port ${frontend.port} to one target port, ${port}, so the pods that listen on ` +
          `${lost.join(", ")} get no traffic; give all pods the same port, or ${FIX}`,
      );
    }
    return [{ frontend, protocol, sourceRanges, port, backends: kept }];
  });
  return { routes, warnings: [...warnings.values()] };
}

/** The commonest port comes first, and of equals the lowest. */
function byPort(endpoints: readonly Endpoint[]): [number, readonly Endpoint[]][] {
  const groups = groupBy(endpoints, ({ port }) => port);
  return [...groups].sort(([a, some], [b, others]) => others.length - some.length || a - b);
}
