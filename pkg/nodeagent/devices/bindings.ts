import { mkdir } from "node:fs/promises";
import { dirname, join } from "node:path";
import { readIfPresent, replaceFile } from "../../runtime/replace-file.ts";
import { DeviceError } from "./device.ts";
import { PCI_ADDRESS } from "./sysfs.ts";

const VERSION = 1;

/** The last two end up in paths. */
const FIELDS = { portID: /./, mac: /./, resourceName: /./, model: /./, pciAddress: PCI_ADDRESS, driver: /^\w[\w.-]*$/ };

/** A device given to vfio-pci, and the driver that it had. With its link gone, nothing else ties it to its port. */
export type Binding = Readonly<Record<keyof typeof FIELDS, string>>;

/** The bindings on disk. A file that cannot be read is never overwritten. */
export class BindingFile {
  readonly #path: string;

  constructor(stateDir: string) {
    this.#path = join(stateDir, "vfio.json");
  }

  async load(): Promise<readonly Binding[]> {
    try {
      const text = await readIfPresent(this.#path);
      return text === undefined ? [] : parse(text);
    } catch (cause) {
      const message = `VFIO devices stay as they are until ${this.#path} is repaired, or removed and the Node rebooted`;
      throw new DeviceError("StateUnusable", message, { cause });
    }
  }

  /** Also drops another port's claim to the address: a link there shows that the slot has been filled anew. */
  async add(binding: Binding): Promise<void> {
    const { portID, pciAddress } = binding;
    const others = (await this.load()).filter((other) => other.portID !== portID && other.pciAddress !== pciAddress);
    await this.#save([...others, binding]);
  }

  async remove(portID: string): Promise<void> {
    await this.#save((await this.load()).filter((other) => other.portID !== portID));
  }

  async #save(bindings: readonly Binding[]): Promise<void> {
    try {
      await mkdir(dirname(this.#path), { recursive: true, mode: 0o700 });
      await replaceFile(this.#path, `${JSON.stringify({ version: VERSION, bindings }, undefined, 2)}\n`);
    } catch (cause) {
      throw new DeviceError("StateUnusable", `cannot write ${this.#path}; --state-dir must be writable`, { cause });
    }
  }
}

const member = (value: unknown, key: string): unknown =>
  typeof value === "object" && value !== null ? Reflect.get(value, key) : undefined;

const isBinding = (value: unknown): value is Binding =>
  Object.entries(FIELDS).every(([key, pattern]) => {
    const field = member(value, key);
    return typeof field === "string" && pattern.test(field);
  });

/** By hand, because a schema library would cost every Node memory for six strings. */
function parse(text: string): readonly Binding[] {
  const content: unknown = JSON.parse(text.replace(/^\uFEFF/, ""));
  const [version, bindings] = [member(content, "version"), member(content, "bindings")];
  if (version !== VERSION) throw new Error(`it has version ${JSON.stringify(version)}; this agent reads ${VERSION}`);
  if (Array.isArray(bindings) && bindings.every(isBinding)) return bindings;
  throw new Error(`"bindings" must be a list whose items have a valid ${Object.keys(FIELDS).join(", ")}`);
}
