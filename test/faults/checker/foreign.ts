import { isDeepStrictEqual } from "node:util";
import { balancerOn, byID, entriesOnlyIn, everything, isDoomed, label, SHARED_LISTS, stands } from "./cloud.ts";
import {
  annotation,
  isBerthFinalizer,
  isUnmanaged,
  LBAAS_PORT,
  nameOf,
  type Node,
  sameIn,
  type Service,
} from "./objects.ts";
import type { Provenance } from "./provenance.ts";
import { type ApiObject, clusterIn, type Collection, type Resource, type Violation } from "./state.ts";
import type { BerthsWrite, Change } from "./transition.ts";

/** What the cloud changes by itself, and lists of parts, which are judged one by one. */
const DERIVED =
  /^(\w*status|updated(_at)?|revision_number|binding:vif_\w+|dns_assignment|port_details|listeners|pools|members|healthmonitor_id|security_group_rules)$/;
const OF_A_SERVER = ["name", "metadata", "tags"];
const ASSOCIATION = ["port_id", "fixed_ip_address", "router_id"];

const isMarked = ({ name, description, tags }: Resource): boolean =>
  JSON.stringify([name, description, tags]).includes("berth-ccm.dev/");

function changedFields(collection: Collection, was: Resource, is: Resource): string[] {
  const fields = collection === "servers" ? OF_A_SERVER : Object.keys({ ...was, ...is });
  return fields.filter((field) => !DERIVED.test(field) && !isDeepStrictEqual(was[field], is[field]));
}

/** Whether the cloud is finishing work that it accepted earlier: a deletion, or the plugging of a port. */
function isAftermath({ before, after }: BerthsWrite, provenance: Provenance, was: Resource): boolean {
  const lineage = [was.id, was.device_id, ...provenance.ancestorsOf(was.id)];
  if (everything(before.cloud).some(([, each]) => lineage.includes(each.id) && isDoomed(each))) return true;
  if (String(was.device_owner).startsWith("compute:") && !stands(after.cloud.servers, was.device_id)) return true;
  return balancerOn(before.cloud, was)?.provisioning_status === "PENDING_CREATE";
}

function harmByEdit(write: BerthsWrite, provenance: Provenance, { collection, was, is }: Change): string[] {
  if (!was || !is) return [];
  const { berth } = write.writer;
  const lent = provenance.standing(berth, was.id) === "lent";
  if (lent && isMarked(is) && !isMarked(was)) return ["marked"];
  // Octavia makes over a port that it is given for a load balancer's address.
  if (lent && (balancerOn(write.before.cloud, was) ?? balancerOn(write.after.cloud, is))) return [];

  const allowed = [...SHARED_LISTS];
  if (lent || provenance.standing(berth, was.port_id ?? "") === "own") allowed.push(...ASSOCIATION);
  if (lent && collection === "loadbalancers" && keepsOthersTags(was, is)) allowed.push("tags");
  const shared = lent || collection === "routers" || byID(write.after.cloud.servers, is.device_id) !== undefined;
  return [
    ...changedFields(collection, was, is)
      .filter((field) => !allowed.includes(field))
      .slice(0, 1)
      .map((field) => `changed ${field} from ${JSON.stringify(was[field])} to ${JSON.stringify(is[field])} on`),
    ...entriesOnlyIn(was, is)
      .filter((entry) => !provenance.ownsEntry(berth, entry))
      .map(({ list, subject }) => `removed the ${list} ${subject} from`),
    ...(shared ? [] : entriesOnlyIn(is, was)).map(({ list, subject }) => `added the ${list} ${subject} to`),
  ];
}

const keepsOthersTags = ({ tags = [] }: Resource, is: Resource): boolean =>
  tags.every((tag) => tag.startsWith("kube_service_") || is.tags?.includes(tag));

function harmTo(write: BerthsWrite, provenance: Provenance, change: Change): string[] {
  const standing = (id: unknown) => provenance.standing(write.writer.berth, String(id));
  const { collection, was, is } = change;
  if (!was) {
    const [parent] = is && standing(is.id) === "own" ? provenance.ancestorsOf(is.id) : [];
    return is && parent && standing(parent) === "foreign" ? [`added ${label(collection, is)} to ${parent}`] : [];
  }
  // A rule that names a group stands and falls with it.
  if (standing(was.id) === "own" || standing(was.remote_group_id) === "own") return [];
  if (isAftermath(write, provenance, was)) return [];
  const harms = !is || isDoomed(is) ? ["deleted"] : harmByEdit(write, provenance, change);
  return harms.map((harm) => `${harm} ${label(collection, was)}`);
}

function isAnothers(object: Service & Node): boolean {
  if (object.kind === "Node") return isUnmanaged(object);
  const theClass = object.spec?.loadBalancerClass ?? "berth-ccm.dev/";
  return !theClass.startsWith("berth-ccm.dev/") && annotation(object, LBAAS_PORT) === undefined;
}

/** Finalizers, and a Node's labels and taints, that are not berth's to remove. */
function othersKeys(object: Node): string[] {
  const finalizers = (object.metadata.finalizers ?? []).filter((each) => !isBerthFinalizer(each));
  if (object.kind !== "Node") return finalizers;
  return [
    ...finalizers,
    ...Object.keys(object.metadata.labels ?? {}),
    ...(object.spec?.taints ?? []).map((it) => it.key),
  ];
}

function harmToObject(was: ApiObject, is: ApiObject): string[] {
  const content = ({ kind, metadata: { labels, annotations, finalizers }, spec, status }: ApiObject) =>
    // The status of a Node from elsewhere may still lose a hook's condition.
    [labels, annotations, finalizers, spec, kind === "Node" ? undefined : status];
  if (isAnothers(was) && !isDeepStrictEqual(content(was), content(is))) return [`changed ${nameOf(was)}`];
  const synced = annotation(was, "berth-ccm.dev/synced") ?? "";
  const left = othersKeys(is);
  return othersKeys(was)
    .filter((key) => !left.includes(key) && !key.startsWith("node.cloudprovider.kubernetes.io/"))
    .filter((key) => !synced.includes(`"${key}"`) && !synced.includes(`"${key}:`))
    .map((key) => `removed ${key} from ${nameOf(was)}`);
}

/** What berth did not make or inherit, it leaves as it is, apart from its own entries in shared lists. */
export function foreignTouched(write: BerthsWrite, provenance: Provenance): Violation[] {
  const [old, now] = [write.before, write.after].map((state) => clusterIn(state, write.writer.berth).objects);
  const toObjects = (old === now ? [] : old).flatMap((was) => {
    const is = sameIn(now, was);
    return is && is !== was ? harmToObject(was, is) : [];
  });
  return [...write.changes.flatMap((change) => harmTo(write, provenance, change)), ...toObjects].map((harm) => ({
    rule: "foreign-touched",
    message: `berth ${harm}, which is not its own`,
  }));
}
