import { randomUUID } from "node:crypto";

/** What an operator would configure. Each may be changed while the simulator runs. */
export interface Settings {
  tokenLifetimeMs: number;
  /** Caps every page. Without it Neutron has no cap, and Nova's is 1000. */
  pageLimit?: number;
  /** How long Nova takes over what it does in the background. */
  settleMs: number;
  /** Aliases of Neutron's extensions. */
  extensions: string[];
}

/** The settings and the time that all services share. */
export class World {
  readonly settings: Settings;
  #skippedMs = 0;

  constructor(settings: Partial<Settings>) {
    this.settings = {
      tokenLifetimeMs: 3_600_000,
      settleMs: 1000,
      extensions: [
        "allowed-address-pairs",
        "binding",
        "external-net",
        "filter-validation",
        "pagination",
        "port-security",
        "quota_details",
        "quotas",
        "revision-if-match",
        "router",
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
