import type { ProviderDefinition } from "./provider.ts";

/** The providers that one program can host. Of two with the same name, the later one counts. */
export class ProviderRegistry {
  readonly #definitions: ReadonlyMap<string, ProviderDefinition>;

  constructor(definitions: readonly ProviderDefinition[]) {
    this.#definitions = new Map(definitions.map((definition) => [definition.name, definition]));
  }

  find(name: string): ProviderDefinition | undefined {
    return this.#definitions.get(name);
  }
}
