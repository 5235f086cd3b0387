import type { Notice } from "../../../cloudprovider/loadbalancer.ts";
import type { Cloud } from "./cloud.ts";
import type { Settings } from "./model/settings.ts";
import type { Wanted } from "./model/types.ts";

/** Checks a TLS reference before use: a listener is removed to make way for the one that would hold it. */
export class Certificates {
  readonly #cloud: Cloud;
  readonly #found = new Set<string>();

  constructor(cloud: Cloud) {
    this.#cloud = cloud;
  }

  async problems({ tls }: Settings, { listeners }: Wanted, signal: AbortSignal): Promise<Notice[]> {
    const used = listeners.some(({ default_tls_container_ref }) => default_tls_container_ref !== undefined);
    if (!used || !tls?.barbican || this.#found.has(tls.ref)) return [];
    const problem = (fault: string): Notice[] => [
      {
        reason: "InvalidTLSReference",
        message: `default-tls-container-ref is ${JSON.stringify(tls.ref)}, but ${fault}`,
      },
    ];
    if (!(await this.#cloud.hasService("barbican", signal))) {
      return problem("the cloud has no key manager; remove it, or set container-store = external in cloud.conf");
    }
    if (!(await this.#cloud.keyManager.has(tls.barbican.kind, tls.barbican.id, signal))) {
      return problem("the key manager has no such thing; store the certificate there, or correct the reference");
    }
    this.#found.add(tls.ref);
    return [];
  }

  expire(): void {
    this.#found.clear();
  }
}
