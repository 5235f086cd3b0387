import pLimit from "p-limit";
import type { Cloud } from "../../test/support/cloud.ts";

export interface BootedServer {
  readonly name: string;
  readonly providerID: string;
  readonly address: string;
}

/** Boots `node-<from>` up to, and without, `node-<to>` in one call each, on a simulator with `settleMs: 0`. */
export async function bootServers(cloud: Cloud, { from = 0, to, metadata = {} }): Promise<BootedServer[]> {
  const [{ id: flavorRef }] = await cloud.list("nova", "flavors");
  const indices = Array.from({ length: to - from }, (_, offset) => from + offset);
  return pLimit(16).map(indices, async (index) => {
    const name = `node-${index}`;
    const address = `10.0.${100 + Math.floor(index / 250)}.${1 + (index % 250)}`;
    const networks = [{ uuid: cloud.ids.network, fixed_ip: address }];
    const { id } = await cloud.create("nova", "server", {
      name,
      imageRef: cloud.ids.image,
      flavorRef,
      networks,
      metadata,
    });
    return { name, providerID: `openstack:///${id}`, address };
  });
}
