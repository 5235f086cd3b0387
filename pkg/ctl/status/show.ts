import { groupBy } from "../../runtime/group-by.ts";
import { some } from "../../runtime/some.ts";
import { age } from "../age.ts";
import type { Terminal, Text } from "../terminal.ts";
import type { Finding, Health, ServiceStatus, Status } from "./answer.ts";

type Cell = Text | number | undefined;
/** One that is empty in every row is left out. */
type Column<Row> = readonly [heading: string, cell: (row: Row) => Cell, only?: "wide"];

const LEVELS = [
  { level: "problem", heading: "PROBLEMS", tone: "bad" },
  { level: "unknown", heading: "UNKNOWN", tone: "warn" },
  { level: "waiting", heading: "WAITING", tone: "warn" },
] as const;
const WELL = new Set(["Leading", "Served", "Serving", "Reachable", "Unclaimed", "Attached", "Configured"]);
const ILL = new Set(["Stale", "Vacant", "Degraded", "Failed", "Failing", "Refused"]);
const NAMES_SHOWN = 3;

const toned = (text: string | undefined): Cell =>
  text === undefined || WELL.has(text) ? text : { text, tone: ILL.has(text) ? "bad" : "warn" };

function ageAt(time: string | undefined, now: string): string | undefined {
  const seconds = Math.max(0, Math.floor((Date.parse(now) - Date.parse(time ?? "")) / 1000));
  return Number.isNaN(seconds) ? undefined : age(seconds);
}

export function show(status: Status, terminal: Terminal, wide: boolean): void {
  const ago = (time: string | undefined) => ageAt(time, status.time)?.concat(" ago");
  function table<Row>(rows: readonly Row[] = [], ...columns: readonly Column<Row>[]): void {
    if (rows.length === 0) return;
    const filled = columns
      .filter(([, , only]) => wide || !only)
      .map(([heading, cell]) => ({ heading, cells: rows.map(cell) }))
      .filter(({ cells }) => cells.some((cell) => cell === 0 || cell));
    const textOf = (cell: Cell): Text => (typeof cell === "number" ? String(cell) : cell || "-");
    terminal.line();
    terminal.table([
      filled.map(({ heading }) => heading),
      ...rows.map((_, index) => filled.map(({ cells }) => textOf(cells[index]))),
    ]);
  }

  showFindings(status, terminal, wide);
  table(
    status.leaders,
    ["LEASE", ({ lease }) => lease],
    ["STATE", ({ state }) => toned(state)],
    ["HOLDER", ({ holder }) => holder],
    ["RENEWED", ({ renewed }) => ago(renewed)],
    ["ACQUIRED", ({ acquired }) => ago(acquired), "wide"],
  );
  table(
    status.gateways,
    ["GATEWAY", ({ url }) => url],
    ["STATE", ({ state }) => toned(state)],
    ["MASTER", ({ master }) => (master === undefined ? master : master ? "yes" : "no")],
    ["PROTOCOL", ({ protocol }) => protocol],
    ["GENERATION", ({ generation }) => generation && `${generation.term}.${generation.sequence}`],
    ["SERVICES", ({ services }) => services],
    ["LAST PUSH", ({ lastPush }) => ago(lastPush)],
    ["CLUSTER", ({ cluster }) => cluster, "wide"],
  );
  table(status.services, ...serviceColumns(status, wide));
  table(
    status.policies,
    ["INTERFACE POLICY", ({ name }) => name],
    ["NODES", ({ matchedNodes }) => matchedNodes],
    ["READY", ({ readyNodes }) => readyNodes],
  );
  table(
    status.interfaces,
    ["NODE", ({ node }) => node],
    ["INTERFACE", ({ slot }) => slot],
    ["PORT", ({ port }) => toned(port)],
    ["LINK", ({ link }) => toned(link)],
    ["NAME", ({ linkName }) => linkName],
    ["ADDRESS", ({ addresses }) => addresses.join(",")],
    ["MAC", ({ mac }) => mac, "wide"],
    ["PORT ID", ({ portID }) => portID, "wide"],
  );
  table(
    status.pools,
    ["POOL", ({ node }) => node],
    ["SUBNET", ({ subnet }) => subnet],
    ["REQUESTED", ({ requested }) => requested],
    ["ASSIGNED", ({ assigned }) => assigned],
    ["MAX", ({ max }) => max],
    ["PORT ID", ({ portID }) => portID, "wide"],
  );
  // Long tables push the findings off the screen.
  terminal.line();
  terminal.line(summary(status.findings));
}

/** One cause often strikes many objects, so those that read the same share an entry. */
function showFindings({ findings, time, services }: Status, terminal: Terminal, wide: boolean): void {
  if (findings.length === 0) terminal.line(allClear(services));
  const present = LEVELS.filter(({ level }) => findings.some((one) => one.level === level));
  for (const [index, { level, heading, tone }] of present.entries()) {
    if (index > 0) terminal.line();
    terminal.line({ text: heading, tone });
    const ofLevel = findings.filter((one) => one.level === level);
    for (const alike of groupBy(ofLevel, (one) => JSON.stringify([one.kind, one.reason, one.message])).values()) {
      const [first] = alike;
      if (!first) continue;
      const names = some(
        alike.map(({ name }) => name),
        wide ? Infinity : NAMES_SHOWN,
      );
      const oldest = ageAt(alike.flatMap(({ since }) => since ?? []).sort()[0], time);
      const subject = `${first.kind} ${names}`.trimEnd();
      terminal.line(
        "  ",
        { text: subject, tone: "strong" },
        ": ",
        { text: first.reason, tone },
        oldest ? ` (${oldest})` : "",
      );
      for (const line of first.message.split("\n")) terminal.line(`    ${line}`);
    }
  }
}

/** Without a back end's file, or on ch-k8s-lbaas's agents, nobody has looked. */
function allClear(services: readonly ServiceStatus[]): Text {
  const unseen = services.filter(({ health }) => health?.state === "unknown").length;
  if (unseen === 0) return { text: "All is well.", tone: "good" };
  const whose = unseen === 1 ? "1 Service" : `${unseen} Services`;
  return { text: `Nothing wrong was seen, but the health of ${whose} is unknown.`, tone: "warn" };
}

function summary(findings: readonly Finding[]): Text {
  const [problems, unknown, waiting] = LEVELS.map(({ level }) => findings.filter((one) => one.level === level).length);
  const text = `${problems} ${problems === 1 ? "problem" : "problems"}, ${unknown} unknown, ${waiting} waiting`;
  return { text, tone: problems ? "bad" : findings.length > 0 ? "warn" : "good" };
}

function serviceColumns({ sharedAddresses, services }: Status, wide: boolean): Column<ServiceStatus>[] {
  const users = new Map(sharedAddresses.map(({ address, services }) => [address, services]));
  const most = wide ? NAMES_SHOWN : 1;
  function sharers({ namespace, name, addresses }: ServiceStatus): Cell {
    const all = addresses.map((address) => users.get(address)).find((some) => some);
    const others = all?.slice(0, most + 1).filter((key) => key !== `${namespace}/${name}`);
    return all && others && some(others, most, all.length - 1);
  }
  const isKnown = services.some(({ health }) => health && health.state !== "unknown");
  return [
    ["NAMESPACE", ({ namespace }) => namespace],
    ["SERVICE", ({ name }) => name],
    ["STATE", ({ state }) => (state === "Foreign" ? { text: state, tone: "faint" } : toned(state))],
    ["BACK END", ({ backend, movingTo }) => (movingTo ? `${backend} -> ${movingTo}` : backend)],
    ["ADDRESS", ({ addresses }) => addresses.join(",")],
    ["PORTS", ({ ports }) => ports.join(","), "wide"],
    ["ENDPOINTS", ({ readyEndpoints }) => readyEndpoints],
    ["HEALTH", ({ health }) => (isKnown ? health && healthCell(health) : undefined)],
    ["SHARES WITH", sharers],
    ["CLOUD ID", ({ cloudIDs }) => cloudIDs.join(","), "wide"],
  ];
}

function healthCell({ state, up, backends }: Health): Text {
  if (state === "unknown") return { text: state, tone: "warn" };
  if (state === "unchecked") return `${backends} unchecked`;
  const text = up === undefined ? state : `${up}/${backends} up`;
  return state === "up" ? text : { text, tone: "bad" };
}
