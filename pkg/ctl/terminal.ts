import { createInterface } from "node:readline";
import { styleText } from "node:util";
import { Document, Scalar, visit } from "yaml";
import { escapeControls } from "../observability/logger.ts";

const TONES = { good: "green", warn: "yellow", bad: "red", strong: "bold", faint: "dim" } as const;

export type Text = string | { readonly text: string; readonly tone: keyof typeof TONES };

type Output = NodeJS.WritableStream & { readonly isTTY?: boolean; readonly columns?: number };

export interface Streams {
  readonly stdin: NodeJS.ReadableStream & { readonly isTTY?: boolean };
  readonly stdout: Output;
  readonly stderr: Output;
}

const ERASE_LINE = "\r\x1b[K";

const plain = (text: Text): string => escapeControls(typeof text === "string" ? text : text.text);

/** All that berthctl prints goes through here, so that no name from a cloud or a cluster can steer the terminal. */
export class Terminal {
  readonly #streams: Streams;
  readonly #colours: boolean;
  readonly #animates: boolean;
  #showsProgress = false;

  constructor(streams: Streams, { NO_COLOR, TERM }: NodeJS.ProcessEnv) {
    this.#streams = streams;
    this.#colours = streams.stdout.isTTY === true && TERM !== "dumb" && !NO_COLOR;
    this.#animates = streams.stderr.isTTY === true && TERM !== "dumb";
  }

  /** Whether somebody is there to answer `ask`. */
  get isInteractive(): boolean {
    return this.#streams.stdin.isTTY === true;
  }

  line(...parts: readonly Text[]): void {
    this.#write("stdout", [parts.map((part) => this.#styled(part)).join("")]);
  }

  /** Aligned columns. As in kubectl, the first row holds the headings, in capitals. */
  table(rows: readonly (readonly Text[])[]): void {
    const widths: number[] = [];
    for (const row of rows) {
      for (const [column, cell] of row.entries()) widths[column] = Math.max(widths[column] ?? 0, plain(cell).length);
    }
    const padded = (cell: Text, column: number) =>
      this.#styled(cell) + " ".repeat((widths[column] ?? 0) - plain(cell).length);
    this.#write(
      "stdout",
      rows.map((row) => row.map(padded).join("   ").trimEnd()),
    );
  }

  /** Escapes only within quoted strings, so a parser gets the names back as they are. */
  data(format: "json" | "yaml", value: object): void {
    const text = format === "json" ? JSON.stringify(value, undefined, 2) : asYAML(value);
    this.#write("stdout", text.trimEnd().split("\n").map(escapeControls));
  }

  /** A line on standard error, which stays out of what a script reads. */
  remark(text: string): void {
    this.#write("stderr", [escapeControls(text)]);
  }

  /** Shown until anything else is, and only on a terminal. */
  progress(text: string): void {
    if (!this.#animates) return;
    const { stderr } = this.#streams;
    stderr.write(ERASE_LINE + escapeControls(text).slice(0, (stderr.columns || 80) - 1));
    this.#showsProgress = true;
  }

  endProgress(): void {
    if (this.#showsProgress) this.#streams.stderr.write(ERASE_LINE);
    this.#showsProgress = false;
  }

  /** The line that is typed in answer, or "" if the input ends first. Rejects if the signal aborts. */
  async ask(question: string, signal: AbortSignal): Promise<string> {
    this.endProgress();
    this.#streams.stderr.write(escapeControls(question));
    const lines = createInterface({ input: this.#streams.stdin, terminal: false, signal });
    const answer = await new Promise<string>((resolve) => lines.once("line", resolve).once("close", () => resolve("")));
    lines.close();
    signal.throwIfAborted();
    return answer.trim();
  }

  #styled(text: Text): string {
    if (typeof text === "string" || !this.#colours) return plain(text);
    return styleText(TONES[text.tone], plain(text), { validateStream: false });
  }

  #write(stream: "stdout" | "stderr", lines: readonly string[]): void {
    this.endProgress();
    this.#streams[stream].write(lines.map((line) => `${line}\n`).join(""));
  }
}

function asYAML(value: object): string {
  // kubectl and most other readers follow 1.1, where an unquoted "no" is false.
  const document = new Document(value, { aliasDuplicateObjects: false, version: "1.1" });
  visit(document, {
    Scalar(_, node) {
      if (typeof node.value === "string" && escapeControls(node.value) !== node.value) node.type = Scalar.QUOTE_DOUBLE;
    },
  });
  return document.toString({ lineWidth: 0, doubleQuotedAsJSON: true, directives: false });
}
