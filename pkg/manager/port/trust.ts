import { X509Certificate } from "node:crypto";
import { createSecureContext, type SecureContextOptions, type SecureVersion } from "node:tls";
import { isDeepStrictEqual } from "node:util";
import type { KubeClient } from "../../kube/client.ts";
import { OptionalRight } from "../../kube/rights.ts";
import { type KeyPair, selfSignedKeyPair } from "../../observability/certificate.ts";
import { describeError } from "../../observability/logger.ts";
import type { PortTLS } from "../../observability/secure-port.ts";
import { pause } from "../../runtime/clock.ts";
import type { Environment } from "../../runtime/environment.ts";
import { type Authorities, lookUpAuthorities, type ProxyHeaders } from "./authorities.ts";
import { filesIn, type NamedKeyPair, type PortFiles, type PortPEMs, readPortFiles } from "./files.ts";

export interface TrustOptions {
  readonly files: PortFiles;
  /** Holds the pair if `files` names none. Without either, one is self-signed in memory. */
  readonly certDir?: string | undefined;
  readonly minVersion: SecureVersion;
  /** As OpenSSL writes them. */
  readonly ciphers?: string | undefined;
  /** They go with `files.proxyCAFile`. */
  readonly proxyHeaders: ProxyHeaders;
}

const FILES_PERIOD_MS = 5000;
const LOOKUP = { periodMs: 60_000, retryMs: 5000 };

/** The certificates that the secure port shows and the authorities that it believes, kept current. */
export class Trust {
  readonly #options: TrustOptions;
  readonly #env: Environment;
  readonly #firstPair: KeyPair;
  #pems: PortPEMs;
  #published: Authorities = {};

  /** Throws ConfigError. */
  static async load(options: TrustOptions, env: Environment): Promise<Trust> {
    const { certDir, ciphers } = options;
    const selfSigned = () =>
      selfSignedKeyPair("berth-ccm", env.clock.now(), ciphers?.includes("ECDSA") === false ? "RSA" : "ECDSA");
    const inFolder =
      certDir !== undefined && options.files.certFile === undefined && (await filesIn(certDir, selfSigned));
    const files = { ...options.files, ...inFolder };
    const pems = await readPortFiles(files);
    return new Trust({ ...options, files }, pems, pems.keyPair ?? (await selfSigned()), env);
  }

  private constructor(options: TrustOptions, pems: PortPEMs, firstPair: KeyPair, env: Environment) {
    this.#options = options;
    this.#pems = pems;
    this.#firstPair = firstPair;
    this.#env = env;
  }

  /** A file takes the place of what the cluster publishes. */
  authorities(): Authorities {
    const { clientCA = this.#published.clientCA, proxyCA: ca } = this.#pems;
    return { clientCA, proxy: ca === undefined ? this.#published.proxy : { ...this.#options.proxyHeaders, ca } };
  }

  tls(): PortTLS {
    const { minVersion, ciphers } = this.#options;
    const { keyPair = this.#firstPair, byName } = this.#pems;
    const { clientCA, proxy } = this.authorities();
    const ca = [clientCA, proxy?.ca].filter((bundle) => bundle !== undefined);
    // Go ends a chain at any certificate of a bundle, whether or not that is a root.
    const shared: SecureContextOptions = { minVersion, ciphers, ca, allowPartialTrustChain: true };
    // A name that the flag gives comes before one that a certificate holds.
    const named = byName
      .map((entry) => ({ ...entry, context: createSecureContext({ ...shared, ...entry.keyPair }) }))
      .sort((a, b) => Math.sign(b.names.length) - Math.sign(a.names.length));
    return {
      options: { ...shared, ...keyPair },
      contextFor: (name) => named.find((entry) => serves(entry, name.toLowerCase()))?.context,
    };
  }

  /** Calls `apply` at each change, until the signal aborts. Without `kube`, the cluster's authorities are not read. */
  async follow(kube: KubeClient | undefined, apply: (tls: PortTLS) => void, signal: AbortSignal): Promise<void> {
    const wanted = this.#pems.clientCA === undefined || this.#pems.proxyCA === undefined;
    await Promise.all([this.#followFiles(apply, signal), kube && wanted && this.#followCluster(kube, apply, signal)]);
  }

  async #followFiles(apply: (tls: PortTLS) => void, signal: AbortSignal): Promise<void> {
    const { clock, log } = this.#env;
    let complaint: string | undefined;
    while (!signal.aborted) {
      const before = this.#pems;
      try {
        this.#pems = await readPortFiles(this.#options.files);
        if (!isDeepStrictEqual(this.#pems, before)) {
          apply(this.tls());
          log.info("Reloaded the secure port's certificates");
        }
        complaint = undefined;
      } catch (cause) {
        this.#pems = before;
        const error = describeError(cause);
        if (error !== complaint) log.warn("Cannot reload the secure port's certificates; keeping the last", { error });
        complaint = error;
      }
      await pause(clock, FILES_PERIOD_MS, signal);
    }
  }

  async #followCluster(kube: KubeClient, apply: (tls: PortTLS) => void, signal: AbortSignal): Promise<void> {
    const { clock, log } = this.#env;
    const right = new OptionalRight(log, {
      right: "get on the ConfigMap kube-system/extension-apiserver-authentication",
      cost: "the secure port does not know the cluster's client certificates; --authentication-skip-lookup accepts that",
    });
    while (!signal.aborted) {
      const before = this.#published;
      let waitMs = LOOKUP.periodMs;
      try {
        this.#published = await lookUpAuthorities(kube, signal);
        if (!isDeepStrictEqual(this.#published, before)) apply(this.tls());
      } catch (error) {
        this.#published = before;
        if (!signal.aborted && !right.explains(error)) {
          waitMs = LOOKUP.retryMs;
          log.warn("Cannot read the cluster's client CA; retrying", { error: describeError(error) });
        }
      }
      await pause(clock, waitMs, signal);
    }
  }
}

function serves({ names, keyPair }: NamedKeyPair, name: string): boolean {
  if (names.length > 0) return names.includes(name) || names.includes(name.replace(/^[^.]+/, "*"));
  return new X509Certificate(keyPair.cert).checkHost(name) !== undefined;
}
