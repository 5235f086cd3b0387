import { z } from "zod";
import type { KubeClient } from "../../kube/client.ts";
import { configMaps } from "../../kube/resources.ts";

/** How a front proxy, such as the API server's aggregator, says on whose behalf it calls. */
export interface ProxyHeaders {
  /** The common names that its certificate may have. Empty: any. */
  readonly allowedNames: readonly string[];
  readonly username: readonly string[];
  readonly uid: readonly string[];
  readonly group: readonly string[];
  readonly extraPrefixes: readonly string[];
}

/** Whose certificates are believed. Each CA is a PEM bundle. */
export interface Authorities {
  readonly clientCA?: string | undefined;
  readonly proxy?: (ProxyHeaders & { readonly ca: string }) | undefined;
}

/** The authorities that the API server publishes for other servers to believe. */
export async function lookUpAuthorities(kube: KubeClient, signal: AbortSignal): Promise<Authorities> {
  const ref = { namespace: "kube-system", name: "extension-apiserver-authentication" };
  const data = (await kube.get(configMaps, ref, signal))?.data ?? {};
  const names = (key: string) =>
    z
      .array(z.string())
      .nullable()
      .parse(JSON.parse(data[`requestheader-${key}`] || "[]")) ?? [];
  const ca = data["requestheader-client-ca-file"];
  return {
    clientCA: data["client-ca-file"] || undefined,
    proxy: ca
      ? {
          ca,
          allowedNames: names("allowed-names"),
          username: names("username-headers"),
          uid: names("uid-headers"),
          group: names("group-headers"),
          extraPrefixes: names("extra-headers-prefix"),
        }
      : undefined,
  };
}
