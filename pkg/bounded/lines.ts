import { MIB, TooLargeError } from "./read.ts";

const LINE_FEED = 0x0a;

/** Cuts a stream into lines. It looks at each byte once, however many chunks a line spans. */
export class LineSplitter {
  readonly #limitMiB: number;
  readonly #what: string;
  #pieces: Buffer[] = [];
  #size = 0;

  constructor(limitMiB: number, what: string) {
    this.#limitMiB = limitMiB;
    this.#what = what;
  }

  /** The lines that this chunk completes. Throws TooLargeError as soon as a line passes the limit. */
  *take(chunk: Buffer): Generator<string> {
    let start = 0;
    for (let end = chunk.indexOf(LINE_FEED); end >= 0; end = chunk.indexOf(LINE_FEED, start)) {
      this.#keep(chunk.subarray(start, end));
      const line = Buffer.concat(this.#pieces).toString();
      this.#pieces = [];
      this.#size = 0;
      start = end + 1;
      yield line;
    }
    if (start < chunk.length) this.#keep(chunk.subarray(start));
  }

  #keep(piece: Buffer): void {
    this.#size += piece.length;
    if (this.#size > this.#limitMiB * MIB) throw new TooLargeError(this.#what, this.#limitMiB);
    this.#pieces.push(piece);
  }
}
