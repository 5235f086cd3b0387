import { identityOf, isManaged, UNMANAGED_LABEL } from "../../controllers/node/state.ts";
import type { Node } from "../../kube/objects.ts";
import { nodes } from "../../kube/resources.ts";
import type { Server } from "../../openstack/nova.ts";
import { indexServers } from "../../providers/openstack/instances/machines.ts";
import { targetOf } from "../../providers/openstack/provider-id.ts";
import { groupBy } from "../../runtime/group-by.ts";
import { some } from "../../runtime/some.ts";
import { fail, type Outcome, pass, skipped, warn } from "./check.ts";
import type { Site } from "./site.ts";

export async function checkServers({ checks, kube, openstack }: Site, servers: readonly Server[]): Promise<void> {
  if (!kube) return checks.add("servers", "Nodes", skipped("the cluster could not be asked"));
  const listed = await checks.read("servers", "Nodes", (signal) => kube.list(nodes, signal));
  if (!listed) return;
  for (const outcome of judgeServers(listed.items, servers, openstack.auth.region))
    checks.add("servers", "Nodes", outcome);
}

export function judgeServers(all: readonly Node[], servers: readonly Server[], region: string | undefined): Outcome[] {
  const index = indexServers(servers);
  const managed = all.filter(isManaged);
  if (managed.length === 0) return [skipped("the cluster has no Node that berth would manage")];
  const byState = groupBy(managed, (node) => {
    const target = targetOf(identityOf(node), region);
    if (target.kind === "foreign" || target.kind === "unclear") return target.kind;
    return ["missing", "found"][index(target).length] ?? "ambiguous";
  });
  const count = (state: string) => byState.get(state)?.length ?? 0;
  const about = (state: string, judge: (names: string) => Outcome): Outcome[] =>
    count(state) > 0 ? [judge(some((byState.get(state) ?? []).map(({ metadata }) => metadata.name)))] : [];
  const missing = (names: string) =>
    count("found") + count("ambiguous") === 0
      ? fail(
          `the project has no server of any Node (${names})`,
          "use the credentials and region of the Nodes' project, and check --context",
        )
      : warn(
          `the project has no server for ${names}, which berth may then delete`,
          `if they are alive elsewhere, label them ${UNMANAGED_LABEL}=true`,
        );
  return [
    ...about("found", () => pass(`${count("found")} of ${managed.length} have their server in this project`)),
    ...about("missing", missing),
    ...about("ambiguous", (names) =>
      warn(`several servers have the name of ${names}`, "rename all but the Node's own"),
    ),
    ...about("unclear", (names) =>
      warn(
        `the providerID of ${names} is malformed`,
        "register them again with openstack:///<server ID>, or with none",
      ),
    ),
    ...about("foreign", (names) =>
      warn(`berth leaves alone ${names}, of another provider or region`, "if they are this cloud's, correct region"),
    ),
  ];
}
