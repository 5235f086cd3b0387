import { isDeepStrictEqual } from "node:util";
import type { SetInterface } from "../../apis/node-interface-set.ts";
import type { InterfacePort, PortFiltering } from "../../cloudprovider/interfaces.ts";
import { entryFor, fits } from "./entry.ts";
import type { WantedSlot } from "./policy/wanted.ts";
import { type Decision, inUse, isHeldElsewhere, isOwn, type Situation, type Standing } from "./situation.ts";

/** The next thing to do about a wanted slot. It adds the port that it chooses to `taken`, and chooses none from there. */
export function planUp(
  wanted: WantedSlot,
  recorded: SetInterface | undefined,
  situation: Situation,
  taken: Set<string>,
): Decision {
  const { slot, entry } = wanted;
  const { providerID, server } = situation;
  const known = server.ports.find(({ id }) => id === recorded?.portID);
  if (recorded && known) return keepUp(wanted, recorded, known, providerID);

  const free = server.ports.filter((port) => !taken.has(port.id) && fits(wanted, port));
  const found = leftover(slot, free, providerID);
  const choice = found ?? (entry.source === "Create" ? undefined : adoption(wanted, free, situation));
  if (choice && "phase" in choice) return { kind: "rest", slot, entry: undefined, standing: choice };
  if (!choice) return { kind: "up", slot, entry: recorded, wanted, port: undefined, attach: true, update: undefined };
  taken.add(choice.id);
  return found ? maintain(wanted, recorded, choice, providerID) : attached(wanted, choice);
}

function keepUp(wanted: WantedSlot, recorded: SetInterface, port: InterfacePort, providerID: string): Decision {
  const failed = (reason: string, message: string): Decision => ({
    kind: "rest",
    slot: wanted.slot,
    entry: recorded,
    standing: { portID: port.id, phase: "Failed", reason, message: `Port ${port.id} ${message}` },
  });
  if (!fits(wanted, port)) {
    return failed(
      "PortMismatch",
      "lacks the network, subnet or vnicType that the entry now stands for, and stays as it is; rename the entry to replace it",
    );
  }
  if (recorded.origin === "Adopted") return attached(wanted, { ...port, mark: { kind: "none" } });
  if (!isOwn(port, providerID)) {
    return failed(
      "PortNotOwned",
      "has lost berth's mark, so berth no longer changes it; restore its name and description, or detach it",
    );
  }
  return maintain(wanted, recorded, port, providerID);
}

function maintain(wanted: WantedSlot, entry: SetInterface | undefined, port: InterfacePort, server: string): Decision {
  const { slot } = wanted;
  if (isHeldElsewhere(port, server)) return { kind: "rest", slot, entry, standing: inUse(port) };
  const attach = port.attachedTo === undefined;
  const update = filteringChange(wanted, port);
  if (!attach && !update) return attached(wanted, port);
  return { kind: "up", slot, entry: attach ? entry : entryFor(wanted, port), wanted, port, attach, update };
}

const attached = (wanted: WantedSlot, port: InterfacePort): Decision => ({
  kind: "rest",
  slot: wanted.slot,
  entry: entryFor(wanted, port),
  standing: { portID: port.id, phase: "Attached" },
});

/** A port made for the slot but never recorded. Of several, the one that is attached, or else the oldest. */
function leftover(slot: string, ports: readonly InterfacePort[], providerID: string): InterfacePort | undefined {
  const rank = ({ attachedTo }: InterfacePort) => (attachedTo === providerID ? 0 : attachedTo === undefined ? 1 : 2);
  return ports
    .filter((port) => isOwn(port, providerID) && port.mark.kind === "own" && port.mark.slot === slot)
    .sort((a, b) => rank(a) - rank(b) || a.createdAt - b.createdAt)[0];
}

/** The port to adopt, or why the slot has to wait. Undefined calls for a new port. */
function adoption(
  wanted: WantedSlot,
  free: readonly InterfacePort[],
  { providerID, node, server, entries }: Situation,
): InterfacePort | Standing | undefined {
  const { adoptTags = [], source } = wanted.entry;
  const pending = (reason: string, message: string): Standing => ({ phase: "Pending", reason, message });
  const primaryAddress = node.kind === "present" ? node.primaryAddress : undefined;
  const primary = server.ports.find(
    ({ attachedTo, addresses }) => attachedTo === providerID && addresses.some((one) => one.address === primaryAddress),
  );
  const suits = (port: InterfacePort) =>
    port !== primary &&
    port.attachedTo === providerID &&
    port.mark.kind === "none" &&
    adoptTags.every((tag) => port.tags.includes(tag));

  const candidate = free.find(suits);
  if (candidate && primary) return candidate;
  if (candidate) {
    return pending("PrimaryPortUnknown", "No port is adopted until one of them has the Node's first InternalIP");
  }
  const stays = (slot: string) => node.kind === "present" && node.wanted.slots.some((one) => one.slot === slot);
  const leaving = (port: InterfacePort) => entries.some(({ portID, slot }) => portID === port.id && !stays(slot));
  if (server.ports.some((port) => suits(port) && fits(wanted, port) && leaving(port))) {
    return pending("WaitingForRelease", "The port to adopt still fills another slot");
  }
  if (source === "AdoptOrCreate") return undefined;
  return pending(
    "NoPortToAdopt",
    "The server has no free port with the entry's network, vnicType and adoptTags; attach one, or use AdoptOrCreate",
  );
}

function filteringChange({ entry, resolved }: WantedSlot, port: InterfacePort): PortFiltering | undefined {
  const portSecurity = entry.portSecurity ?? resolved.portSecurity;
  const securityGroupIDs = portSecurity ? resolved.securityGroupIDs : undefined;
  if (portSecurity !== port.portSecurity) return { portSecurity, securityGroupIDs };
  if (securityGroupIDs && !isDeepStrictEqual(securityGroupIDs, port.securityGroupIDs)) return { securityGroupIDs };
  return undefined;
}
