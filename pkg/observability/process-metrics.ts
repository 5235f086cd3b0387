import { collectDefaultMetrics, Gauge, type Registry } from "prom-client";

/** Often enough to show a stall. At the default of 10 ms the sampling is most of what an idle process does. */
const EVENT_LOOP_SAMPLE_MS = 100;

export function registerProcessMetrics(registry: Registry, version: string): void {
  collectDefaultMetrics({ register: registry, eventLoopMonitoringPrecision: EVENT_LOOP_SAMPLE_MS });
  new Gauge({
    name: "berth_build_info",
    help: "Always 1. The label gives berth's version.",
    labelNames: ["version"],
    registers: [registry],
  }).set({ version }, 1);
}

/** Dashboards for Kubernetes' components look for this one. */
export function registerComponentInfo(registry: Registry, version: string): void {
  const [major, minor] = version.split(".");
  const build = {
    major,
    minor,
    git_version: `v${version}`,
    compiler: `node ${process.version}`,
    platform: `${process.platform}/${process.arch === "x64" ? "amd64" : process.arch}`,
  };
  new Gauge({
    name: "kubernetes_build_info",
    help: "Always 1. The labels describe berth's build, as they do a Kubernetes component's.",
    labelNames: Object.keys(build),
    registers: [registry],
  }).set(build, 1);
}
