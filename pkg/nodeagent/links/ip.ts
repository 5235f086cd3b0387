import { existsSync } from "node:fs";
import { writeFile } from "node:fs/promises";
import { type Family, familyOf } from "../../net/address.ts";
import type { Clock } from "../../runtime/clock.ts";
import { runCommand } from "../../runtime/command.ts";
import { readIfPresent } from "../../runtime/missing.ts";
import { readLinks, readRoutes, readRules, readUplinks } from "./ip-output.ts";
import { type Network, PROTOCOL, type Setting, type Step, SYSCTLS } from "./network.ts";

const FAMILY_FLAGS = { IPv4: "-4", IPv6: "-6" };

const sysctlPath = (setting: Setting, link: string): string =>
  `/proc/sys/net/${setting.replace("/", () => `/${setting === "ipv4/proxy_delay" ? "neigh" : "conf"}/${link}/`)}`;

/** Keywords with their values, less those that have none. */
const options = (values: Readonly<Record<string, string | number | undefined>>): string[] =>
  Object.entries(values).flatMap(([keyword, value]) => (value === undefined ? [] : [keyword, String(value)]));

/** The network of this process's namespace, through iproute2 and /proc/sys, with one protocol's routes and rules. */
export function hostNetwork(clock: Clock, protocol = PROTOCOL): Network {
  const ip = (...args: string[]) => runCommand(["ip", ...args], clock, { capture: true });
  const show = async (...args: string[]): Promise<unknown> => JSON.parse(await ip("-json", "-Numeric", ...args));

  async function routing(family: Family) {
    const flag = FAMILY_FLAGS[family];
    const [defaults, routes, rules] = await Promise.all([
      show(flag, "route", "show", "default"),
      show(flag, "route", "show", "table", "all", "protocol", String(protocol)),
      show(flag, "-details", "rule", "show"),
    ]);
    return {
      uplinks: readUplinks(defaults),
      routes: readRoutes(routes, family),
      rules: readRules(rules, family, protocol),
    };
  }

  return {
    async observe() {
      const families: Family[] = existsSync("/proc/sys/net/ipv6") ? ["IPv4", "IPv6"] : ["IPv4"];
      const [links, ...parts] = await Promise.all([show("-details", "address", "show"), ...families.map(routing)]);
      return {
        links: readLinks(links),
        uplinks: parts.find(({ uplinks }) => uplinks.length > 0)?.uplinks ?? [],
        routes: parts.flatMap(({ routes }) => routes),
        rules: parts.flatMap(({ rules }) => rules),
      };
    },

    async settingsOf({ name, mtu, up }) {
      const settings: Partial<Record<Setting, number>> = { mtu, up: Number(up) };
      for (const setting of SYSCTLS) {
        const text = await readIfPresent(sysctlPath(setting, name));
        if (text !== undefined) settings[setting] = Number(text);
      }
      return settings;
    },

    async apply(step) {
      if (step.kind !== "set") await ip(...argumentsOf(step, protocol));
      else if (step.setting === "mtu") await ip("link", "set", "dev", step.link, "mtu", String(step.value));
      else if (step.setting === "up") await ip("link", "set", "dev", step.link, step.value ? "up" : "down");
      else await writeFile(sysctlPath(step.setting, step.link), String(step.value));
    },
  };
}

export function argumentsOf(step: Exclude<Step, { kind: "set" }>, protocol: number): string[] {
  switch (step.kind) {
    case "address": {
      // No route in the main table, where it would compete with another NIC's. The cloud keeps addresses unique.
      const flags = ["noprefixroute", ...(familyOf(step.cidr) === "IPv6" ? ["nodad"] : [])];
      return ["address", step.action, step.cidr, "dev", step.link, ...(step.action === "add" ? flags : [])];
    }
    case "route": {
      const { to, via, link, source, table } = step.route;
      const rest = options({ to, via, dev: link, src: source, table, protocol });
      return [FAMILY_FLAGS[familyOf(to)], "route", step.action, ...rest];
    }
    case "rule": {
      const { family, priority, from, to, mark, table, suppress } = step.rule;
      const fwmark = mark && `${mark}/${mark}`;
      const rest = options({ priority, from, to, fwmark, table, suppress_prefixlength: suppress, protocol });
      return [FAMILY_FLAGS[family], "rule", step.action, ...rest];
    }
  }
}

/** A step in words, for the log and for the status of a link. */
export const describeStep = (step: Step): string =>
  step.kind === "set" ? `set ${step.setting} of ${step.link} to ${step.value}` : argumentsOf(step, PROTOCOL).join(" ");
