export type Protocol = "TCP" | "UDP" | "SCTP";

export interface Endpoint {
  readonly address: string;
  readonly port: number;
  /** CIDRs of the clients that NetworkPolicy lets reach this backend. Absent: everyone. Empty: nobody. */
  readonly allowed?: readonly string[] | undefined;
}

export type Backends =
  /** This port on each of the table's nodes that is of the frontend's address family. */
  | { readonly kind: "nodes"; readonly port: number }
  | { readonly kind: "endpoints"; readonly endpoints: readonly Endpoint[] };

/** One port on one address, and where its connections go. With no backend, they are rejected. */
export interface Frontend {
  readonly address: string;
  readonly protocol: Protocol;
  readonly port: number;
  readonly backends: Backends;
  /** CIDRs that may connect. Absent: everyone. Empty: nobody. */
  readonly sourceRanges?: readonly string[] | undefined;
  /** Sends each client address to the same backend for as long as the backends stay the same. */
  readonly sticky?: boolean | undefined;
  /** Checks each of the `endpoints` with HTTP `GET /healthz` on this port instead of by connecting to it. */
  readonly healthPort?: number | undefined;
}

/** All that a gateway forwards. No two frontends share an address, protocol and port. */
export interface Table {
  /** Node addresses of both families, listed once for all frontends. */
  readonly nodes: readonly string[];
  /** Frontends by the `namespace/name` of their Service. */
  readonly services: ReadonlyMap<string, readonly Frontend[]>;
}

/** What makes a frontend unique, in words fit for a message. */
export const frontendName = ({ address, protocol, port }: Pick<Frontend, "address" | "protocol" | "port">): string =>
  `${protocol} port ${port} of ${address}`;
