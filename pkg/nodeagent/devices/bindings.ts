import { mkdir } from "node:fs/promises";
import { dirname, join } from "node:path";
import { z } from "zod";
import { readIfPresent } from "../../runtime/missing.ts";
import { replaceFile } from "../../runtime/replace-file.ts";
import { parseFile, versionField } from "../versioned.ts";
import { DeviceError } from "./device.ts";
import { PCI_ADDRESS } from "./sysfs.ts";

const VERSION = 1;

const filled = z.string().min(1);
const bindingSchema = z.object({
  portID: filled,
  mac: filled,
  resourceName: filled,
  model: filled,
  // These two end up in paths.
  pciAddress: z.string().regex(PCI_ADDRESS),
  driver: z.string().regex(/^\w[\w.-]*$/),
});
const fileSchema = z.object({ version: versionField(VERSION), bindings: z.array(bindingSchema) });

/** A device given to vfio-pci, and the driver that it had. With its link gone, nothing else ties it to its port. */
export type Binding = Readonly<z.infer<typeof bindingSchema>>;

/** The bindings on disk. A file that cannot be read is never overwritten. */
export class BindingFile {
  readonly #path: string;

  constructor(stateDir: string) {
    this.#path = join(stateDir, "vfio.json");
  }

  async load(): Promise<readonly Binding[]> {
    try {
      const text = await readIfPresent(this.#path);
      return text === undefined ? [] : parseFile(fileSchema, text).bindings;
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
