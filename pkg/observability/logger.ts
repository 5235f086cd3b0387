import winston from "winston";

/** Plain values only, so that no request, configuration or other holder of secrets is ever serialised into a log. */
export type Fields = Readonly<Record<string, string | number | boolean | undefined>>;

export interface Logger {
  error(message: string, fields?: Fields): void;
  warn(message: string, fields?: Fields): void;
  info(message: string, fields?: Fields): void;
  /** Shown from `--v=4`. */
  debug(message: string, fields?: Fields): void;
  /** A logger that adds these fields to every line. */
  child(fields: Fields): Logger;
}

export const silentLogger: Logger = { error() {}, warn() {}, info() {}, debug() {}, child: () => silentLogger };

export interface LogOptions {
  readonly format: "text" | "json";
  /** The value of `--v`. */
  readonly verbosity: number;
  /** Defaults to standard error. */
  readonly stream?: NodeJS.WritableStream;
}

/** Kubernetes' components keep levels up to 3 for what is of use in production. */
const DEBUG_VERBOSITY = 4;

/** Spells out what a terminal would obey: control codes, line separators, and marks that reorder the text. */
export const escapeControls = (text: string): string =>
  text.replace(
    /[\p{Cc}\p{Zl}\p{Zp}\p{Bidi_Control}]/gu,
    (character) => `\\u${character.charCodeAt(0).toString(16).padStart(4, "0")}`,
  );

const textLine = winston.format.printf(({ timestamp, level, message, ...fields }) => {
  const pairs = Object.entries(fields)
    .filter(([, value]) => value !== undefined)
    .map(([key, value]) => `${key}=${JSON.stringify(value)}`);
  return escapeControls([timestamp, level.toUpperCase().padEnd(5), message, ...pairs].join(" "));
});

export function createLogger({ format, verbosity, stream = process.stderr }: LogOptions): Logger {
  const sink = winston.createLogger({
    level: verbosity >= DEBUG_VERBOSITY ? "debug" : "info",
    format: winston.format.combine(winston.format.timestamp(), format === "json" ? winston.format.json() : textLine),
    transports: [new winston.transports.Stream({ stream })],
  });
  return withFields(sink, {});
}

/** Hands winston whole entries. Its own methods take a message with `%d` in it for a format, and drop the fields. */
function withFields(sink: winston.Logger, shared: Fields): Logger {
  const at = (level: string) => (message: string, fields?: Fields) => {
    if (sink.isLevelEnabled(level)) sink.log({ ...shared, ...fields, level, message });
  };
  return {
    error: at("error"),
    warn: at("warn"),
    info: at("info"),
    debug: at("debug"),
    child: (fields) => withFields(sink, { ...shared, ...fields }),
  };
}

/** An error's message followed by its causes, on one line and without a stack. */
export function describeError(error: unknown): string {
  if (!(error instanceof Error)) return String(error);
  const inner: readonly unknown[] = error instanceof AggregateError ? error.errors : [error.cause];
  const causes = inner
    .filter((cause) => cause !== undefined)
    .map(describeError)
    .filter((cause) => !error.message.includes(cause));
  return [error.message, [...new Set(causes)].join("; ")].filter(Boolean).join(": ");
}
