import type { HistogramConfiguration, Metric, Registry } from "prom-client";

type Options = Pick<HistogramConfiguration<string>, "name" | "help" | "labelNames" | "buckets" | "registers">;

/** The registry's metric of that name, made by whichever of its several users comes first. */
export function sharedMetric<M extends Metric>(
  registry: Registry,
  Kind: new (options: Options) => M,
  options: Options,
): M {
  const known = registry.getSingleMetric(options.name);
  return known instanceof Kind ? known : new Kind({ ...options, registers: [registry] });
}
