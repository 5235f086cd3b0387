/** A cluster ID that a Service or a NodeInterfaceSet has on record. */
export interface Witness {
  readonly clusterID: string;
  /** berth has given it an address, or it has a Node. An object that was only copied or restored has its record, and neither. */
  readonly served: boolean;
}

export interface Identity {
  /** Why these objects cannot be trusted to be all that the cluster with this ID has. */
  readonly doubt: string | undefined;
  readonly warnings: readonly string[];
}

/**
 * Under a wrong `--context`, all that the right cluster uses looks unclaimed. So the cluster has to answer to the ID:
 * by `ownID`, the UID that it has without the flag, or by an object that berth serves under it.
 */
export function checkIdentity(id: string, ownID: string | undefined, witnesses: readonly Witness[]): Identity {
  const strangers = witnesses.filter(({ clusterID }) => clusterID !== id);
  const warnings = [...new Set(strangers.map(({ clusterID }) => JSON.stringify(clusterID)))].map(
    (other) => `objects here record the cluster ID ${other}; if berth-ccm runs under that, pass it as --cluster-id`,
  );
  const rival = strangers.find(({ served }) => served);
  if (rival) {
    return {
      warnings,
      doubt: `this cluster is served under the ID ${JSON.stringify(rival.clusterID)}; check --context`,
    };
  }
  if (id === ownID || witnesses.some(({ served }) => served)) return { warnings, doubt: undefined };
  const fix = "check --context, and that any restore is complete";
  return { warnings, doubt: `nothing in this cluster is served under the ID ${JSON.stringify(id)}; ${fix}` };
}
