/** What this Octavia, with this provider, can do. */
export interface Features {
  /** Who lacks a feature, for messages: such as `Octavia 2.11`. */
  readonly described: string;
  /** The OVN provider: layer 4 only, one algorithm, and members see the client's address. */
  readonly ovn: boolean;
  readonly timeouts: boolean;
  readonly tags: boolean;
  readonly flavors: boolean;
  readonly allowedCIDRs: boolean;
  readonly availabilityZones: boolean;
  readonly httpMonitorsOnUDP: boolean;
  readonly proxyV2: boolean;
  readonly sctp: boolean;
  readonly additionalVIPs: boolean;
}

/**
 * `version` is the API's newest, such as `v2.26` or `2.26`. `provider` is that of the load balancer if it exists. A
 * version that cannot be read throws: taking it for an old one would drop source ranges.
 */
export function featuresOf(version: string, provider: string | undefined): Features {
  const [, major, minor = "0"] = /^v?(\d+)(?:\.(\d+))?/.exec(version) ?? [];
  if (major === undefined) throw new Error(`Octavia gives its version as ${JSON.stringify(version)}, not as v2.N`);
  const since = (wanted: number) => Number(major) > 2 || (Number(major) === 2 && Number(minor) >= wanted);
  const ovn = provider === "ovn";
  return {
    described: ovn ? `Octavia ${major}.${minor} with the ovn provider` : `Octavia ${major}.${minor}`,
    ovn,
    timeouts: since(1) && !ovn,
    tags: since(5),
    flavors: since(6) && !ovn,
    allowedCIDRs: since(12) && !ovn,
    availabilityZones: since(14) && !ovn,
    httpMonitorsOnUDP: since(16) && !ovn,
    proxyV2: since(22) && !ovn,
    sctp: since(23),
    additionalVIPs: since(26),
  };
}
