import { servedBy } from "../../pkg/controllers/service/record.ts";
import type { Facts } from "../../pkg/ctl/status/facts.ts";
import type { Service } from "../../pkg/kube/objects.ts";
import type { Probe } from "../../pkg/loadbalancer/agents/probe.ts";
import type { Report, ServiceReport } from "../../pkg/wire/report.ts";

const NOW = Date.parse("2026-03-01T03:00:00Z");

export const secondsAgo = (seconds: number) => new Date(NOW - seconds * 1000).toISOString();

export const facts = (parts: object = {}): Facts => ({
  now: NOW,
  cluster: { name: "kubernetes", id: "one" },
  unanswered: [],
  services: [],
  ...parts,
});

interface Changes {
  /** Null leaves the Service without a record. */
  readonly backend?: string | null;
  readonly from?: string;
  readonly address?: string | null;
  /** The status, reason and message of its condition. */
  readonly told?: readonly [string, string, string] | null;
  readonly annotations?: object;
  readonly metadata?: object;
  readonly spec?: object;
}

/** A Service in `shop` that the gateways serve, but for the changes. */
export function served(name: string, changes: Changes = {}): Service {
  const { backend = "gateway", from, address = "192.0.2.1", told = ["True", "Served", ""] } = changes;
  const record = backend && { "berth-ccm.dev/served-by": servedBy(backend, "one", from) };
  const [status, reason, message] = told ?? [];
  return {
    metadata: {
      name,
      namespace: "shop",
      uid: name,
      annotations: { ...record, ...changes.annotations },
      ...changes.metadata,
    },
    spec: { type: "LoadBalancer", ports: [{ port: 80, protocol: "TCP" }], ...changes.spec },
    status: {
      loadBalancer: { ingress: address ? [{ ip: address }] : [] },
      conditions: told ? [{ type: "berth-ccm.dev/LoadBalancerReady", status, reason, message }] : [],
    },
  } as unknown as Service;
}

/** A berth-gateway that is up to date, and has two live backends for `shop/web`, but for the changes. */
export const gateway = (url: string, web: Partial<ServiceReport> = {}, changes: Partial<Report> = {}): Probe => ({
  url,
  kind: "berth",
  report: {
    cluster: "one",
    rules: "in force",
    accepted: { term: 7, sequence: 42, agoMs: 1000 },
    services: [{ key: "shop/web", up: 2, down: 0, unchecked: 0, downAddresses: [], ...web }],
    ...changes,
  },
});

export const lease = (name: string, holderIdentity?: string, changes: object = {}) => ({
  key: `kube-system/${name}`,
  lease: holderIdentity === undefined ? undefined : { spec: { holderIdentity, renewTime: secondsAgo(1) } },
  live: true,
  guessed: false,
  ...changes,
});
