/** Kubernetes' rule for the part of a key before the slash. */
export const isKeyPrefix = (text: string): boolean =>
  text.length <= 253 && text.split(".").every((label) => /^[a-z\d]([-a-z\d]*[a-z\d])?$/.test(label));

/** Kubernetes' rule for the part of a key after the slash, and for a label's or taint's value unless that is empty. */
export const isKeyName = (text: string): boolean => /^[A-Za-z\d]([-\w.]{0,61}[A-Za-z\d])?$/.test(text);

export const isNamespaceName = (text: string): boolean => text.length <= 63 && !text.includes(".") && isKeyPrefix(text);
