import { Command, Option } from "commander";
import { nearest } from "../wording.ts";
import type { Flag } from "./kinds.ts";

/** Keyed by the flag's name, without the leading dashes. */
export type FlagTable = Readonly<Record<string, Flag<unknown>>>;

export type FlagValues<Table extends FlagTable> = { readonly [Name in keyof Table]: Table[Name]["fallback"] };

export interface Program<Table extends FlagTable> {
  readonly name: string;
  readonly summary: string;
  readonly version: string;
  readonly flags: Table;
}

export type CommandLine<Table extends FlagTable> =
  /** `--help` or `--version`: print this and exit. */
  | { readonly kind: "answer"; readonly text: string }
  /** A flag with a problem keeps its fallback, so that the caller can go on to check files and report all at once. */
  | { readonly kind: "flags"; readonly flags: FlagValues<Table>; readonly problems: readonly string[] };

const BUILT_IN = ["help", "version"];

/** Names the flag but never its value, which could be a secret meant for another program. */
function unknownFlag(name: string, table: FlagTable): string {
  const meant = nearest(name, [...Object.keys(table), ...BUILT_IN]);
  return `--${name}: unknown flag; ${meant ? `did you mean --${meant}?` : "--help lists the flags"}`;
}

function spellOut(argument: string, table: FlagTable): string {
  const [, letter, glued] = /^-(\w)=?(.*)$/s.exec(argument) ?? [];
  const isLong = Object.hasOwn(table, argument.slice(1).replace(/=.*/s, ""));
  const name = Object.keys(table).find((one) => letter !== undefined && table[one]?.short === letter);
  if (name === undefined || isLong) return argument;
  return glued ? `--${name}=${glued}` : `--${name}`;
}

/** Rewrites every spelling that Go programs take as `--name=value`, and sets aside what is no known flag. */
function normalise(argv: readonly string[], table: FlagTable) {
  const known: string[] = [];
  const problems: string[] = [];
  const asked = new Set<string>();
  const rest = [...argv];
  for (let argument = rest.shift(); argument !== undefined; argument = rest.shift()) {
    if (argument === "" || argument === "--") continue;
    const [, written, inline] = /^--?([^=-][^=]*)(?:=(.*))?$/s.exec(spellOut(argument, table)) ?? [];
    if (written === undefined) {
      const place = argv.length - rest.length;
      problems.push(`argument ${place} belongs to no flag; write --flag=value, and a boolean as --flag=false`);
      continue;
    }
    const name = written === "h" ? "help" : written.replaceAll("_", "-");
    const flag = Object.hasOwn(table, name) ? table[name] : undefined;
    if (BUILT_IN.includes(name)) {
      if (inline !== "false") asked.add(name);
    } else if (flag === undefined) {
      problems.push(unknownFlag(name, table));
      if (inline === undefined && !rest[0]?.startsWith("-")) rest.shift();
    } else if (inline !== undefined || flag.placeholder === undefined) {
      known.push(`--${name}=${inline ?? "true"}`);
    } else if (rest[0] === undefined || rest[0].startsWith("--")) {
      problems.push(`--${name}: needs a value; write --${name}=<${flag.placeholder}>`);
    } else {
      known.push(`--${name}=${rest.shift()}`);
    }
  }
  return { known, problems, asked };
}

function toOption(name: string, flag: Flag<unknown>, problems: string[]): Option {
  const value = flag.placeholder === undefined ? "[=false]" : ` <${flag.placeholder}>`;
  const fallback = flag.shownFallback === undefined ? "" : ` (default: ${flag.shownFallback})`;
  const option = new Option(`--${name} <value>`, flag.description + fallback).hideHelp(flag.hidden ?? false);
  option.flags = `${flag.short === undefined ? "" : `-${flag.short}, `}--${name}${value}`;
  return option.argParser((text, previous: { readonly value: unknown } | undefined) => {
    const current = previous ?? { value: flag.fallback };
    const next = flag.read(text, current.value);
    if (next === undefined) problems.push(`--${name}: expected ${flag.expected}, not ${JSON.stringify(text)}`);
    return next ?? current;
  });
}

/**
 * Reads arguments as Kubernetes' own programs do: one or two dashes, `=` or a space before the value, `_` for `-`,
 * and booleans only as `--name` or `--name=false`.
 */
export function readCommandLine<Table extends FlagTable>(
  program: Program<Table>,
  argv: readonly string[],
): CommandLine<Table> {
  const { known, problems, asked } = normalise(argv, program.flags);
  const command = new Command(program.name).description(program.summary).usage("[flags]");
  const rows = Object.entries(program.flags).map(([name, flag]) => {
    const option = toOption(name, flag, problems);
    command.addOption(option);
    return { name, flag, key: option.attributeName() };
  });
  command.option("--version", "Print the version").helpOption("-h, --help", "Print this help");

  if (asked.has("help")) return { kind: "answer", text: command.helpInformation() };
  if (asked.has("version")) return { kind: "answer", text: `${program.name} ${program.version}\n` };

  const given = command.parse(known, { from: "user" }).opts<Record<string, { readonly value: unknown }>>();
  const flags = Object.fromEntries(rows.map(({ name, flag, key }) => [name, given[key]?.value ?? flag.fallback]));
  return { kind: "flags", flags: flags as FlagValues<Table>, problems };
}

/** The values of the flags that `--help` lists, with durations as they are written. */
export function shownValues(table: FlagTable, values: Readonly<Record<string, unknown>>): Record<string, unknown> {
  const shown = Object.entries(table).filter(([, { hidden }]) => !hidden);
  return Object.fromEntries(
    shown.map(([name, { placeholder }]) => [
      name,
      placeholder === "duration" ? `${Number(values[name]) / 1000}s` : (values[name] ?? null),
    ]),
  );
}

/** What a program prints before it exits over bad input. */
export function problemReport(program: string, problems: readonly string[]): string {
  const count = problems.length === 1 ? "1 problem" : `${problems.length} problems`;
  return `${program} cannot start, ${count}:\n${problems.map((problem) => `  - ${problem}\n`).join("")}`;
}
