import { octaviaError } from "./errors.ts";

const LAYER_4 = ["TCP", "UDP", "SCTP"];

const ovn = {
  loadbalancer: (fields) => (fields.flavor_id || fields.availability_zone) && "flavors and availability zones",
  listener: ({ protocol, allowed_cidrs }) =>
    LAYER_4.includes(protocol) ? allowed_cidrs?.length > 0 && "allowed_cidrs option" : `${protocol} protocol`,
  pool: ({ protocol, lb_algorithm }) =>
    LAYER_4.includes(protocol)
      ? lb_algorithm !== "SOURCE_IP_PORT" && `${lb_algorithm} algorithm`
      : `${protocol} protocol`,
  healthmonitor: ({ type }) => !["TCP", "UDP-CONNECT", "SCTP"].includes(type) && `${type} health monitor type`,
};

/** Stands for the vendors' drivers that need `provider-requires-serial-api-calls`. */
const serial = {
  loadbalancer: ({ listeners }) => listeners?.length > 0 && "fully populated load balancers",
  members: () => "batch updates of members",
};

/** For each kind of write, what in it the provider lacks. The lab has only amphora, so no contract holds the others. */
const PROVIDERS = new Map(Object.entries({ amphora: {}, octavia: {}, ovn, serial }));

export const PROVIDER_NAMES = [...PROVIDERS.keys()];

export const usesAmphorae = (provider: string) => provider === "amphora" || provider === "octavia";

export function checkEnabled(provider: string) {
  if (!PROVIDERS.has(provider)) throw octaviaError(400, `Provider '${provider}' is not enabled.`);
}

export function checkSupport(provider: string, kind: string, fields) {
  const lacking = PROVIDERS.get(provider)[kind]?.(fields);
  if (!lacking) return;
  const reason = `${provider} provider does not support ${lacking}`;
  throw octaviaError(501, `Provider '${provider}' does not support a requested option: ${reason}`);
}
