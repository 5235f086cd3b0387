import type { NodeEntry } from "../../../cloudprovider/instances.ts";
import type { Server } from "../../../openstack/nova.ts";

/** Starts every metadata key that is meant for a Node. */
export const ENTRY_PREFIX = "berth:";

/** What a server's metadata and tags ask for. Nova's keys cannot hold a slash, so a colon stands for it. */
export function entriesOf({ metadata, tags = [] }: Pick<Server, "metadata" | "tags">): NodeEntry[] {
  const written = Object.entries(metadata).flatMap(([item, value = ""]): NodeEntry[] => {
    if (!item.startsWith(ENTRY_PREFIX)) return [];
    const [kind, ...parts] = item.slice(ENTRY_PREFIX.length).split(":");
    const named = { key: parts.join("/"), source: `the metadata ${JSON.stringify(item)}` };
    if (kind === "label" || kind === "annotation") return [{ kind, ...named, value }];
    return kind === "taint" ? value.split(",").map((one) => ({ kind, ...named, ...splitTaint(one) })) : [];
  });
  return [...written, ...tags.map((name): NodeEntry => ({ kind: "tag", name }))];
}

/** `value:effect`. Without a colon all of it is the value, and the missing effect makes the taint invalid. */
function splitTaint(text: string): { readonly value: string; readonly effect: string } {
  const colon = text.lastIndexOf(":");
  return colon < 0 ? { value: text, effect: "" } : { value: text.slice(0, colon), effect: text.slice(colon + 1) };
}
