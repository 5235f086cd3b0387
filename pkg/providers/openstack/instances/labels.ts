import { isKeyName } from "../../../config/kube-names.ts";

const MAX_LABEL_LENGTH = 63;

/** The text if Kubernetes takes it as a label's value as it is. */
export function validLabel(text: string | undefined): string | undefined {
  return text !== undefined && isKeyName(text) ? text : undefined;
}

/** The nearest valid value, spelt as openstack-cloud-controller-manager spells zones, since volumes are matched on it. */
export function sanitizedLabel(text: string | undefined): string | undefined {
  const dashed = (text ?? "").replace(/[^\w.-]+/g, "-").replace(/^[_.-]+/, "");
  return validLabel(dashed.slice(0, MAX_LABEL_LENGTH).replace(/[_.-]+$/, ""));
}
