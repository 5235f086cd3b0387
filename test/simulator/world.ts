import { randomUUID } from "node:crypto";

/** What an operator would configure. Each may be changed while the simulator runs. */
export interface Settings {
  tokenLifetimeMs: number;
  /** Caps every page. Without it Neutron has no cap, and Nova's is 1000. */
  pageLimit?: number;
  /** How long Nova takes over what it does in the background. */
  settleMs: number;
  /** SR-IOV functions on the one host of each zone. */
  virtualFunctions: number;
  /** Aliases of Neutron's extensions. */
  extensions: string[];
  /** The most routes on one router. */
  routeLimit: number;
  /** Left out of the catalog of later logins, by name, such as `octavia` or `barbican`. */
  absentServices: string[];
  /** How long a load balancer stays `PENDING_*` after a write. */
  provisionMs: number;
  /** Such as `2.26`. What came later is refused and not shown. */
  octaviaVersion: string;
  /** For a create that names none: `amphora`, `ovn`, or `serial`, which takes no nested create and no batch. */
  octaviaProvider: string;
}

/** The settings and the time that all services share. */
export class World {
  readonly settings: Settings;
  #skippedMs = 0;

  constructor(settings: Partial<Settings>) {
    this.settings = {
      tokenLifetimeMs: 3_600_000,
      settleMs: 1000,
      virtualFunctions: 32,
      routeLimit: 30,
      absentServices: [],
      provisionMs: 200,
      octaviaVersion: "2.26",
      octaviaProvider: "amphora",
      extensions: [
        "allowed-address-pairs",
        "binding",
        "external-net",
        "extraroute",
        "extraroute-atomic",
        "filter-validation",
        "pagination",
        "port-security",
        "quota_details",
        "quotas",
        "revision-if-match",
        "router",
        "security-group",
        "standard-attr-description",
        "standard-attr-revisions",
        "standard-attr-tag",
        "standard-attr-timestamp",
      ],
      ...settings,
    };
  }

  now() {
    return Date.now() + this.#skippedMs;
  }

  /** Moves the cloud's clock ahead of its clients', as when a token runs out sooner than they expect. */
  skip(ms: number) {
    this.#skippedMs += ms;
  }

  /** In whole seconds, as Nova and Neutron write it. */
  timestamp() {
    return new Date(this.now()).toISOString().replace(/\.\d+/, "");
  }
}

export const hexID = () => randomUUID().replaceAll("-", "");
