// Checked by hand, since a schema library would take longer to load than the rest of a call takes to run.
import { CniError, messageOf } from "./errors.ts";
import { type Attachment, DEFAULT_SOCKET, MAX_MESSAGE_BYTES, MAX_SOCKET_PATH_BYTES } from "./protocol.ts";

export const NEWEST_VERSION = "1.1.0";
export const VERSIONS = ["0.4.0", "1.0.0", NEWEST_VERSION];

const COMMANDS = ["ADD", "DEL", "CHECK", "GC", "STATUS", "VERSION"] as const;
const DEFAULT_QUEUE_DIR = "/var/lib/berth-node/queued-dels";
const IPAM_KEYS = ["type", "socket", "queueDir"];
const IDENTIFIER = /^[a-z\d][\w.-]{0,254}$/i;
const IDENTIFIER_RULE = 'up to 255 letters, digits, "_", "." and "-", starting with a letter or digit';
const MAX_IFNAME_BYTES = 15;
const MAX_VARIABLE_BYTES = 4096;
const NO_CHOICE = "berth-ipam gives the next free address of the Node's pool";

export type Command = (typeof COMMANDS)[number];
export type Variables = Readonly<Record<string, string | undefined>>;
export type Fields = Readonly<Record<string, unknown>>;

export interface Network {
  readonly cniVersion: string;
  readonly name: string;
  readonly socket: string;
  readonly queueDir: string;
}

export const isFields = (value: unknown): value is Fields =>
  typeof value === "object" && value !== null && !Array.isArray(value);
const fieldsOf = (value: unknown): Fields => (isFields(value) ? value : {});
const complaint = (what: string, expected: string, value: unknown): string =>
  `${what}: expected ${expected}, but got ${shown(value)}`;
const invalid = (key: string, expected: string, value: unknown): CniError =>
  new CniError("invalidConfiguration", complaint(`${key} in the network configuration`, expected, value));

function shown(value: unknown): string {
  try {
    return value === undefined ? "nothing" : JSON.stringify(value).slice(0, 200);
  } catch {
    // JSON.parse takes a depth that JSON.stringify does not.
    return "a deeply nested value";
  }
}

export function readCommand({ CNI_COMMAND }: Variables): Command {
  const command = COMMANDS.find((known) => known === CNI_COMMAND);
  if (command) return command;
  const expected = `one of ${COMMANDS.join(", ")} (berth-ipam is a CNI plugin, run by the container runtime)`;
  throw new CniError("invalidVariable", complaint("CNI_COMMAND", expected, CNI_COMMAND));
}

/** Empty input reads as an empty object. */
export async function readConfiguration(stdin: AsyncIterable<Buffer>): Promise<Fields> {
  const chunks: Buffer[] = [];
  let size = 0;
  try {
    for await (const chunk of stdin) {
      size += chunk.length;
      if (size > MAX_MESSAGE_BYTES) break;
      chunks.push(chunk);
    }
  } catch (error) {
    throw new CniError("ioFailure", `cannot read the network configuration from standard input: ${messageOf(error)}`);
  }
  if (size > MAX_MESSAGE_BYTES) {
    throw new CniError("invalidConfiguration", `the network configuration is longer than ${MAX_MESSAGE_BYTES} bytes`);
  }
  // `trim` also removes a byte order mark.
  return decode(Buffer.concat(chunks).toString().trim());
}

function decode(text: string): Fields {
  let value: unknown;
  try {
    value = JSON.parse(text || "{}");
  } catch (error) {
    throw new CniError("undecodable", `the network configuration is not JSON: ${messageOf(error)}`);
  }
  if (isFields(value)) return value;
  throw new CniError("undecodable", complaint("the network configuration", "a JSON object", value));
}

export function readNetwork(configuration: Fields, command: Command): Network {
  const cniVersion = readVersion(configuration, command);
  const { name, ipam } = configuration;
  if (typeof name !== "string" || !IDENTIFIER.test(name)) throw invalid("name", IDENTIFIER_RULE, name);
  if (!isFields(ipam)) throw invalid("ipam", 'an object such as {"type":"berth-ipam"}', ipam);
  const { socket = DEFAULT_SOCKET, queueDir = DEFAULT_QUEUE_DIR } = ipam;
  if (!isPath(socket) || Buffer.byteLength(socket) > MAX_SOCKET_PATH_BYTES) {
    throw invalid("ipam.socket", `an absolute path of at most ${MAX_SOCKET_PATH_BYTES} bytes`, socket);
  }
  if (!isPath(queueDir)) throw invalid("ipam.queueDir", "an absolute path", queueDir);
  return { cniVersion, name, socket, queueDir };
}

const isPath = (value: unknown): value is string =>
  typeof value === "string" && value.startsWith("/") && !value.includes("\0");

function readVersion(configuration: Fields, command: Command): string {
  if (Object.keys(configuration).length === 0) {
    throw new CniError("undecodable", "the network configuration on standard input is empty");
  }
  const { cniVersion } = configuration;
  const allowed = command === "GC" || command === "STATUS" ? [NEWEST_VERSION] : VERSIONS;
  if (typeof cniVersion === "string" && allowed.includes(cniVersion)) return cniVersion;
  // A configuration without a version is one of 0.1.0.
  const readable = cniVersion === undefined || (typeof cniVersion === "string" && /^\d+\.\d+\.\d+/.test(cniVersion));
  const message = complaint(`cniVersion for ${command}`, allowed.join(" or "), cniVersion);
  throw new CniError(readable ? "incompatibleVersion" : "undecodable", message);
}

/** Refuses what ADD could only ignore. Other commands skip this, so that such a mistake never holds up a DEL. */
export function refuseUnsupported({ ipam, runtimeConfig, args }: Fields): void {
  const unsupported = Object.entries(fieldsOf(ipam))
    .filter(([key]) => !IPAM_KEYS.includes(key))
    .map(([key, value]) => `ipam.${key.slice(0, 100)} = ${shown(value)}`);
  const wishes = {
    "runtimeConfig.ips": fieldsOf(runtimeConfig).ips,
    "args.cni.ips": fieldsOf(fieldsOf(args).cni).ips,
  };
  for (const [key, value] of Object.entries(wishes)) {
    if (Array.isArray(value) && value.length > 0) unsupported.push(`${key} = ${shown(value)}`);
  }
  if (unsupported.length === 0) return;
  throw new CniError("unsupportedField", `remove ${unsupported.slice(0, 10).join(", ")}: ${NO_CHOICE}`);
}

/** Names every bad variable at once. DEL needs no namespace, and only ADD looks at CNI_ARGS. */
export function readContainer(
  variables: Variables,
  command: Command,
): Attachment & { readonly netns: string; readonly pod?: string } {
  const { CNI_CONTAINERID: containerID = "", CNI_IFNAME: ifName = "", CNI_NETNS: netns = "" } = variables;
  const problems: string[] = [];
  const expect = (name: string, holds: boolean, expected: string): void => {
    if (!holds) problems.push(complaint(name, expected, variables[name] || undefined));
  };
  expect("CNI_CONTAINERID", IDENTIFIER.test(containerID), IDENTIFIER_RULE);
  expect(
    "CNI_IFNAME",
    isLinkName(ifName),
    `a link's name of 1 to ${MAX_IFNAME_BYTES} bytes, without "/", ":" or spaces`,
  );
  expect("CNI_NETNS", command === "DEL" || (netns !== "" && isShort(netns)), "the path of a network namespace");

  const args = readArgs(command === "ADD" ? (variables.CNI_ARGS ?? "") : "");
  expect("CNI_ARGS", args !== undefined, `KEY=value pairs separated by ";", in at most ${MAX_VARIABLE_BYTES} bytes`);
  expect("CNI_ARGS", !args?.get("IP"), `no IP, since ${NO_CHOICE}`);
  if (problems.length > 0) throw new CniError("invalidVariable", problems.join("; "));

  const [namespace, name] = [args?.get("K8S_POD_NAMESPACE"), args?.get("K8S_POD_NAME")];
  return { containerID, ifName, netns, pod: namespace && name ? `${namespace}/${name}` : undefined };
}

const isShort = (text: string): boolean => Buffer.byteLength(text) <= MAX_VARIABLE_BYTES;
const isLinkName = (name: string): boolean =>
  /^[^\s/:]+$/.test(name) && name !== "." && name !== ".." && Buffer.byteLength(name) <= MAX_IFNAME_BYTES;

function readArgs(text: string): Map<string, string> | undefined {
  if (!isShort(text)) return undefined;
  const args = new Map<string, string>();
  for (const pair of text.split(";").filter(Boolean)) {
    const split = pair.indexOf("=");
    if (split < 1) return undefined;
    args.set(pair.slice(0, split), pair.slice(split + 1));
  }
  return args;
}

/** The addresses, with their prefix lengths, that the runtime believes the container to have. */
export function readPreviousAddresses({ prevResult }: Fields): string[] {
  const { ips = [] } = fieldsOf(prevResult);
  if (!isFields(prevResult) || !Array.isArray(ips)) throw invalid("prevResult", "the result of ADD", prevResult);
  return ips.map((entry: unknown) => {
    const { address } = fieldsOf(entry);
    if (typeof address !== "string") throw invalid("prevResult.ips", "entries with an address", entry);
    return address;
  });
}

/** A missing or damaged list is refused: read as empty, it would free the addresses of running pods. */
export function readValidAttachments(configuration: Fields): Attachment[] {
  const key = "cni.dev/valid-attachments";
  // The first text of specification 1.1.0 gave the key this other name.
  const list = key in configuration ? configuration[key] : configuration["cni.dev/attachments"];
  // That is how Go writes an empty list.
  if (list === null) return [];
  if (!Array.isArray(list)) throw invalid(key, "a list", list);
  return list.map((entry: unknown) => {
    const { containerID, ifname } = fieldsOf(entry);
    if (typeof containerID === "string" && typeof ifname === "string" && containerID && ifname) {
      return { containerID, ifName: ifname };
    }
    throw invalid(key, "entries with containerID and ifname", entry);
  });
}
