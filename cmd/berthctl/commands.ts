import { version } from "../../pkg/config/flags/version.ts";
import { nearest, readsAsName } from "../../pkg/config/wording.ts";
import type { Command } from "./command.ts";
import { doctor } from "./doctor.ts";
import { commonFlags } from "./flags.ts";
import { orphans } from "./orphans.ts";
import { plan } from "./plan.ts";
import { status } from "./status.ts";

export const commands: readonly Command[] = [doctor, plan, status, orphans];

const overview = (program: string): string => `Usage: ${program} <command> [flags]

Looks at a cluster and its cloud as berth-ccm would, before or after that is installed.

Commands:
${commands.map(({ name, summary }) => `  ${name.padEnd(9)}${summary}`).join("\n")}

Each command takes berth-ccm's flags. "${program} <command> --help" lists the usual ones.
The exit code is 0 if all is well, 1 for findings, 2 for bad input, and 3 if the cluster or the cloud could not be asked.
`;

/** As in kubectl, flags may stand before the command, and the value of one is not the command. */
function placeOfCommand(argv: readonly string[]): number {
  const takesValue = (argument = "") =>
    Object.entries(commonFlags).some(
      ([name, { short, placeholder }]) => placeholder && [`--${name}`, `-${name}`, `-${short}`].includes(argument),
    );
  return argv.findIndex((argument, place) => !argument.startsWith("-") && !takesValue(argv[place - 1]));
}

export function readArguments(
  program: string,
  argv: readonly string[],
): ReturnType<Command["read"]> | { readonly kind: "mistake"; readonly problem: string } {
  const place = placeOfCommand(argv);
  const [name, rest] = [argv[place], argv.filter((_, index) => index !== place)];
  const names = commands.map((one) => one.name);
  const command = commands.find((one) => one.name === name);
  if (command) return command.read(program, rest);
  if (name === "help") return readArguments(program, [...rest, "--help"]);
  if (name === "version" || rest.includes("--version")) return { kind: "answer", text: `berthctl ${version}\n` };
  if (name === undefined) {
    if (rest.length === 0 || rest.some((one) => /^--?h(elp)?$/.test(one)))
      return { kind: "answer", text: overview(program) };
    return { kind: "mistake", problem: `a command is missing; choose from ${names.join(", ")}` };
  }
  const meant = nearest(name, names);
  const fix = meant ? `did you mean ${meant}?` : `choose from ${names.join(", ")}`;
  return { kind: "mistake", problem: `${readsAsName(name) ? name : "that"} is no command; ${fix}` };
}
