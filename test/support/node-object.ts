import type { Node } from "../../pkg/kube/objects.ts";
import { node } from "./objects.ts";

/** A Node as a cache would hold it, for tests of pure planning. */
export function cachedNode(options: Parameters<typeof node>[1] = {}, status: object = {}, metadata: object = {}) {
  const built = node("worker", options);
  return {
    ...built,
    metadata: { ...built.metadata, uid: "uid-1", resourceVersion: "1", ...metadata },
    status: { ...built.status, ...status },
  } as Node;
}
