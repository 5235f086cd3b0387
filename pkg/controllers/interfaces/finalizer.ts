import { interfacesFinalizer } from "../../apis/resources.ts";
import type { KubeObject } from "../../kube/objects.ts";

/** Policies and sets bear the same one. */
export const hasFinalizer = ({ metadata }: KubeObject): boolean =>
  metadata.finalizers?.includes(interfacesFinalizer) ?? false;
