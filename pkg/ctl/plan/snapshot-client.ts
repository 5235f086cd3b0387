import { KubeClient, type Listing } from "../../kube/client.ts";
import type { Connection } from "../../kube/connection.ts";
import type { KubeObject } from "../../kube/objects.ts";
import type { Resource } from "../../kube/resources.ts";
import type { Environment } from "../../runtime/environment.ts";
import { whenAborted } from "../../runtime/signals.ts";

/** Informers on this client hold still after their first list, and a failure that they would retry is told at once. */
export class SnapshotClient extends KubeClient {
  readonly #onFailure: (error: unknown) => void;

  constructor(parent: KubeClient, connection: Connection, env: Environment, onFailure: (error: unknown) => void) {
    super(connection, env, { parent });
    this.#onFailure = onFailure;
  }

  override async list<T extends KubeObject>(resource: Resource<T>, signal: AbortSignal): Promise<Listing<T>> {
    try {
      return await super.list(resource, signal);
    } catch (error) {
      this.#onFailure(error);
      throw error;
    }
  }

  override async *watch(_resource: unknown, _from: unknown, signal: AbortSignal): AsyncGenerator<never> {
    await whenAborted(signal);
    yield* [];
  }
}
