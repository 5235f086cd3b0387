import { type FlagTable, type FlagValues, type Program, readCommandLine } from "../../pkg/config/flags/command-line.ts";
import { version } from "../../pkg/config/flags/version.ts";
import type { Session, Verdict } from "../../pkg/ctl/session.ts";
import { type CommonFlags, commonFlags } from "./flags.ts";

interface Definition<Own extends FlagTable> {
  readonly name: string;
  readonly summary: string;
  /** It creates the controllers, and so needs every flag that they need. */
  readonly createsControllers?: true;
  /** `--namespace` may name one that does not exist. */
  readonly takesAnyNamespace?: true;
  /** Beside the common ones. */
  readonly flags: Own;
  /** Imports what it needs only now, so that `--help` is quick. */
  run(session: Session, flags: CommonFlags & FlagValues<Own>): Promise<Verdict>;
}

export interface Order {
  readonly kind: "order";
  readonly flags: CommonFlags;
  readonly problems: readonly string[];
  readonly createsControllers: boolean;
  run(session: Session): Promise<Verdict>;
}

export interface Command extends Omit<Program<FlagTable>, "version"> {
  /** `program` is what the operator has typed to get here. */
  read(program: string, argv: readonly string[]): Order | { readonly kind: "answer"; readonly text: string };
}

export function defineCommand<Own extends FlagTable>(definition: Definition<Own>): Command {
  const { name, summary, flags } = definition;
  return {
    name,
    summary,
    flags,
    read(program, argv) {
      const table = { ...commonFlags, ...flags };
      const given = readCommandLine({ name: `${program} ${name}`, summary, version, flags: table }, argv);
      if (given.kind === "answer") return given;
      const values = given.flags as CommonFlags & FlagValues<Own>;
      return {
        kind: "order",
        flags: values,
        problems: given.problems,
        createsControllers: definition.createsControllers ?? false,
        async run(session) {
          if (!definition.takesAnyNamespace) await session.checkNamespace();
          return definition.run(session, values);
        },
      };
    },
  };
}
