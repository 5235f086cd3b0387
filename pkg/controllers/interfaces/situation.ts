import type { LinkStatus, PortStatus, SetInterface } from "../../apis/node-interface-set.ts";
import type { InterfacePort, PortFiltering } from "../../cloudprovider/interfaces.ts";
import type { Wanted, WantedSlot } from "./policy/wanted.ts";

/** The Node that a server's ports are for. */
export type NodeState =
  /** `primaryAddress` is its first InternalIP, in canonical form. */
  | { readonly kind: "present"; readonly wanted: Wanted; readonly primaryAddress: string | undefined }
  /** Gone, without a providerID or labelled unmanaged, and it may yet return. */
  | { readonly kind: "away" }
  /** Gone for good, or its name now stands for another server. */
  | { readonly kind: "gone" };

/** What the cloud says about one server. */
export interface ServerView {
  readonly gone: boolean;
  /** Marked for it or attached to it, in order of ID. */
  readonly ports: readonly InterfacePort[];
}

/** All that one pass is planned on. */
export interface Situation {
  readonly now: number;
  /** Canonical. */
  readonly providerID: string;
  readonly node: NodeState;
  readonly server: ServerView;
  readonly entries: readonly SetInterface[];
  /** The agent's word, which can do no more than end or explain the wait for that agent. */
  readonly links: readonly LinkStatus[];
  /** What other names of the same server want or record, as after a Node was renamed. */
  readonly elsewhere: {
    readonly slots: ReadonlySet<string>;
    readonly portIDs: ReadonlySet<string>;
    /** The policies of which it is unknown what they want under those names. */
    readonly frozen: ReadonlySet<string>;
  };
}

export type Standing = Omit<PortStatus, "slot">;

interface AboutSlot {
  readonly slot: string;
  /** What the set is to record before any work is done. */
  readonly entry: SetInterface | undefined;
}

/** Gives the slot a port, attached and filtered as wanted. Without `port` it creates one. */
export interface Up extends AboutSlot {
  readonly kind: "up";
  readonly wanted: WantedSlot;
  readonly port: InterfacePort | undefined;
  readonly attach: boolean;
  readonly update: PortFiltering | undefined;
}

/** Disposes of a port of berth's own, and then drops the entry if there is one. */
export interface Down extends AboutSlot {
  readonly kind: "down";
  readonly portID: string;
  readonly detach: boolean;
  readonly disposal: "delete" | "disown";
}

export type Work = Up | Down;

export type Decision =
  | Work
  /** Nothing to do in the cloud, or not before `recheckMs` has passed. */
  | (AboutSlot & { readonly kind: "rest"; readonly standing: Standing; readonly recheckMs?: number })
  /** The entry and its status stay exactly as they are. */
  | (AboutSlot & { readonly kind: "hold" });

export const isWork = (decision: Decision): decision is Work => decision.kind === "up" || decision.kind === "down";

export const isOwn = ({ mark }: InterfacePort, providerID: string): boolean =>
  mark.kind === "own" && mark.providerID === providerID;

export const isHeldElsewhere = ({ attachedTo }: InterfacePort, providerID: string): boolean =>
  attachedTo !== undefined && attachedTo !== providerID;

export const inUse = ({ id, attachedTo }: InterfacePort): Standing => ({
  portID: id,
  phase: "Failed",
  reason: "PortInUse",
  message: `Port ${id} is attached to ${attachedTo}, so berth leaves it alone; detach it there, or delete it`,
});
