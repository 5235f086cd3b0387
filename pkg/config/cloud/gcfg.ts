/** One meaningful line of a gcfg file: the INI dialect, from git's configuration, that cloud.conf is written in. */
export type Statement = Header | Assignment | Mistake;

export interface Header {
  readonly kind: "header";
  readonly line: number;
  readonly name: string;
  readonly subsection: string | undefined;
}

export interface Assignment {
  readonly kind: "assignment";
  readonly line: number;
  readonly name: string;
  /** Undefined when the line has no `=`. */
  readonly value: string | undefined;
  /** Set when a comment ends an unquoted value, which its author may have meant to go on. */
  readonly comment?: "touching" | "apart" | undefined;
}

export interface Mistake {
  readonly kind: "mistake";
  readonly line: number;
  readonly inHeader: boolean;
  /** The cause and the fix. It never quotes the file. */
  readonly message: string;
  /** What stands where a key should, which may be anything. */
  readonly name?: string;
}

const validName = /^\p{L}[\p{L}\p{Nd}-]*$/u;
const escapes = new Map([
  ["\\", "\\"],
  ['"', '"'],
  ["n", "\n"],
  ["t", "\t"],
]);

/** Reads text with LF line ends. A bad line becomes a Mistake and reading goes on, so nothing is thrown. */
export function parseGcfg(text: string): Statement[] {
  const statements: Statement[] = [];
  const lines = text.split("\n").entries();
  const nextLine = () => lines.next().value?.[1];
  for (const [index, written] of lines) {
    const content = written.trimStart();
    if (/^([#;]|$)/.test(content)) continue;
    const line = index + 1;
    statements.push(content.startsWith("[") ? header(content, line) : assignment(content, line, nextLine));
  }
  return statements;
}

function header(content: string, line: number): Header | Mistake {
  const [, name = "", quoted] =
    /^\[\s*([^\s"\]]+)\s*(?:"((?:[^"\\]|\\["\\])+)"\s*)?\]\s*(?:[#;].*)?$/s.exec(content) ?? [];
  if (validName.test(name)) return { kind: "header", line, name, subsection: quoted?.replaceAll(/\\(.)/g, "$1") };
  const message =
    'bad section header; write [Name] or [Name "subsection"] alone on its line, with only letters, digits and - in Name';
  return { kind: "mistake", line, inHeader: true, message };
}

function assignment(content: string, line: number, nextLine: () => string | undefined): Assignment | Mistake {
  const end = content.search(/[=#;]|$/);
  const name = content.slice(0, end).trim();
  const read = content[end] === "=" ? readValue(content.slice(end + 1), nextLine) : undefined;
  const mistake = (message: string): Mistake => ({ kind: "mistake", line, inHeader: false, message, name });
  if (!validName.test(name)) return mistake("expected key = value, with only letters, digits and - in the key");
  if (read !== undefined && "error" in read) return mistake(read.error);
  return { kind: "assignment", line, name, value: read?.value, comment: read?.comment };
}

type Value = { readonly value: string; readonly comment?: Assignment["comment"] } | { readonly error: string };

function readValue(first: string, nextLine: () => string | undefined): Value {
  let value = "";
  /** Unquoted blanks, which count only if more of the value follows. */
  let blanks = "";
  let previous = "";
  let rest: string | undefined = first.trimStart();
  while (rest !== undefined) {
    const tokens: string[] = rest.match(/"(?:[^"\\]|\\.)*"|\\"|\\\s*$|\s+|[^\s"\\#;]+|./gs) ?? [];
    rest = undefined;
    for (const [index, token] of tokens.entries()) {
      if (token === "#" || token === ";") {
        if (previous.startsWith('"')) return { value };
        return { value, comment: blanks === "" && value !== "" ? "touching" : "apart" };
      }
      if (token.trim() === "") blanks += token;
      else if (token.trimEnd() === "\\" && index === tokens.length - 1) rest = nextLine();
      else {
        const piece = unquote(token);
        if (typeof piece !== "string") return piece;
        value += blanks + piece;
        blanks = "";
        previous = token;
      }
    }
  }
  return { value };
}

function unquote(token: string): string | { readonly error: string } {
  if (token === '"') return { error: 'a double quote is not closed; close it, or write \\" for the character itself' };
  if (token === '\\"') return '"';
  if (token === "\\") return { error: "a backslash outside quotes; put the value in double quotes and write \\\\" };
  if (!token.startsWith('"')) return token;
  const pieces = token
    .slice(1, -1)
    .split(/\\(.)/s)
    .map((piece, index) => (index % 2 === 0 ? piece : escapes.get(piece)));
  if (!pieces.includes(undefined)) return pieces.join("");
  return { error: 'unknown escape; write \\\\ for a backslash (the others are \\", \\n and \\t)' };
}
