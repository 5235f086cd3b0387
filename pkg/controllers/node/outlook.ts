import type { Forecast } from "../../cloudprovider/forecast.ts";
import type { Node } from "../../kube/objects.ts";
import { nodes } from "../../kube/resources.ts";
import type { ControllerContext } from "../controller.ts";

/** What one controller would do to a Node, and the Node afterwards. Undefined if it would be gone. */
export interface Foreseen {
  readonly forecast: Forecast;
  readonly after: Node | undefined;
}

type Stage = (nodes: readonly Node[], signal: AbortSignal) => Promise<readonly Foreseen[]>;

/**
 * The Nodes as they would be once the controllers that write to them have acted. Other previews plan on these, since a
 * Node gets its routes only with its addresses, and loses them with its deletion.
 */
export class NodeOutlook {
  #nodes: (signal: AbortSignal) => Promise<readonly Node[]>;

  constructor({ informers }: Pick<ControllerContext, "informers">) {
    const cache = informers.of(nodes);
    this.#nodes = () => Promise.resolve([...cache.values()]);
  }

  /** Makes a controller's preview of a stage, which gets the Nodes as earlier stages leave them and answers for each. */
  add(stage: Stage): (signal: AbortSignal) => Promise<readonly Forecast[]> {
    const earlier = this.#nodes;
    let made: ReturnType<Stage> | undefined;
    const foreseen = (signal: AbortSignal) => (made ??= earlier(signal).then((before) => stage(before, signal)));
    this.#nodes = async (signal) => (await foreseen(signal)).flatMap(({ after }) => after ?? []);
    return async (signal) => (await foreseen(signal)).map(({ forecast }) => forecast);
  }

  /** By name. */
  async nodes(signal: AbortSignal): Promise<ReadonlyMap<string, Node>> {
    return new Map((await this.#nodes(signal)).map((node) => [node.metadata.name, node]));
  }
}
