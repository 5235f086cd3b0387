import { LBAAS_CLAIM, LBAAS_MAX_BODY_BYTES } from "../../../wire/lbaas.ts";
import type { Frontend, Table } from "../../../wire/table.ts";
import { FIX } from "./routes.ts";
import { type Translation, translate } from "./translate.ts";

type Services = Table["services"];

export interface Fitted extends Translation {
  /** What there was room for. */
  readonly services: Services;
}

export const TOO_LARGE = `the table exceeds the 1 MiB that ch-k8s-lbaas's protocol carries; ${FIX}, or remove ports or Nodes`;

/** A token's header, signature and dots. */
const ENVELOPE_BYTES = 81;
/** So many addresses cannot fit, which spares translating a vast table to find that out. */
const HOPELESS_BACKENDS = LBAAS_MAX_BODY_BYTES / 4;

/**
 * The translation of as much of the table as fits in one request. The Services that have grown most since the agent took
 * `held` stay as they were there, or stay out if they are new. Undefined if that is not enough, or `held` is not known.
 */
export function fit({ nodes, services }: Table, held: Services | undefined): Fitted | undefined {
  const whole = attempt(nodes, new Map(services));
  if (whole || !held) return whole;

  const grown = Array.from(services, ([key, frontends]) => ({
    key,
    growth: roughBytes(nodes, frontends) - roughBytes(nodes, held.get(key) ?? []),
  }))
    .filter(({ growth }) => growth > 0)
    .sort((a, b) => a.growth - b.growth);
  const admitting = (count: number): Fitted | undefined => {
    const part = new Map(services);
    for (const { key } of grown.slice(count)) {
      const before = held.get(key);
      if (before) part.set(key, before);
      else part.delete(key);
    }
    return attempt(nodes, part);
  };

  let best = admitting(0);
  if (!best) return undefined;
  let [enough, tooMany] = [0, grown.length];
  while (tooMany - enough > 1) {
    const count = (enough + tooMany) >> 1;
    const next = admitting(count);
    if (next) [best, enough] = [next, count];
    else tooMany = count;
  }
  const refused = grown.slice(enough).map(({ key }) => [key, { refusal: TOO_LARGE, warnings: [] }] as const);
  return { ...best, shortfalls: new Map([...best.shortfalls, ...refused]) };
}

function attempt(nodes: readonly string[], services: Services): Fitted | undefined {
  if (backendCount(nodes, [...services.values()].flat()) > HOPELESS_BACKENDS) return undefined;
  const translation = translate({ nodes, services });
  const payload = JSON.stringify({ [LBAAS_CLAIM]: translation.config, exp: 9_999_999_999 });
  const fits = Math.ceil((payload.length * 4) / 3) + ENVELOPE_BYTES <= LBAAS_MAX_BODY_BYTES;
  return fits ? { ...translation, services } : undefined;
}

const backendCount = (nodes: readonly string[], frontends: readonly Frontend[]): number =>
  frontends.reduce((sum, { backends }) => sum + (backends.kind === "nodes" ? nodes : backends.endpoints).length, 0);

/** Good only for ranking. */
const roughBytes = (nodes: readonly string[], frontends: readonly Frontend[]): number =>
  JSON.stringify(frontends).length + backendCount(nodes, frontends) * '"192.0.2.10",'.length;
