import { randomUUID } from "node:crypto";
import type { Caller } from "../keystone/tokens.ts";
import type { World } from "../world.ts";
import { internalError, malformed, neutronError } from "./errors.ts";
import type { Quotas } from "./quotas.ts";

/** What sets one Neutron resource apart. Ownership, revisions, tags, quotas and listing are the same for all. */
export interface Kind {
  /** As in bodies; the plural adds an `s`. */
  singular: string;
  /** As in messages; without its spaces it begins the type of the 404. */
  title: string;
  /** Attributes that only a create may set. */
  createOnly: string[];
  /** Attributes that a create and an update may set, besides `description`. */
  writable: string[];
  /** The other attributes that a list may filter on. */
  readOnly: string[];
  /** Filters that are not a comparison with the attribute of the same name. */
  filters?: Record<string, (item, values: string[]) => boolean>;
  /** Attributes that `where` finds without a scan. */
  indexed?: string[];
  /** Whether other projects see the item. */
  isPublic?(item): boolean;
  /** Returns the attributes of the new item. If it throws, it must have changed nothing. */
  create(fields, caller: Caller, id: string): object;
  /** Runs once the new item is stored. */
  created?(item, caller: Caller): void;
  /** Returns the attributes that change; by default, those that were sent. */
  update?(item, fields, caller: Caller): object;
  /** Whether the update skips the check of `If-Match`, and is answered before it raises the revision. */
  isIdle?(item, fields): boolean;
  /** Refuses, or lets go of what the item holds. */
  remove?(item): void;
}

/** The items of one kind, held as the API shows them. */
export class Collection {
  readonly kind: Kind;
  readonly items = new Map();
  readonly #index = new Map();
  readonly #world: World;
  readonly #quotas: Quotas;

  constructor(kind: Kind, world: World, quotas: Quotas) {
    this.kind = kind;
    this.#world = world;
    this.#quotas = quotas;
  }

  visible(item, caller: Caller) {
    return caller.admin || item.project_id === caller.projectID || this.kind.isPublic?.(item) === true;
  }

  /** Another project's item gives the same 404 as a deleted one. */
  get(id: string, caller: Caller) {
    const item = this.items.get(id);
    if (item && this.visible(item, caller)) return item;
    const { title } = this.kind;
    throw neutronError(404, `${title.replaceAll(" ", "")}NotFound`, `${title} ${id} could not be found.`);
  }

  where(attribute: string, value) {
    return [...this.#bucket(attribute, value)];
  }

  count(projectID) {
    return this.#bucket("project_id", projectID).size;
  }

  create(fields, caller: Caller) {
    this.#quotas.admit(this, caller, 1);
    const id = randomUUID();
    const now = this.#world.timestamp();
    const item = {
      id,
      tenant_id: caller.projectID,
      project_id: caller.projectID,
      description: fields.description ?? "",
      tags: [],
      created_at: now,
      updated_at: now,
      revision_number: 1,
      ...this.kind.create(fields, caller, id),
    };
    this.items.set(id, item);
    for (const bucket of this.#buckets(item)) bucket.add(item);
    this.kind.created?.(item, caller);
    return item;
  }

  update(item, fields, caller: Caller) {
    const { description = item.description } = fields;
    return this.change(item, { description, ...(this.kind.update?.(item, fields, caller) ?? fields) });
  }

  /** Stores attributes unchecked, as a new revision. */
  change(item, attributes) {
    for (const bucket of this.#buckets(item)) bucket.delete(item);
    Object.assign(item, attributes, { revision_number: item.revision_number + 1, updated_at: this.#world.timestamp() });
    for (const bucket of this.#buckets(item)) bucket.add(item);
    return item;
  }

  remove(item) {
    this.kind.remove?.(item);
    this.items.delete(item.id);
    for (const bucket of this.#buckets(item)) bucket.delete(item);
  }

  /** Checks a request's attributes against the schema, and returns them. */
  validate(fields, method: "POST" | "PUT") {
    const { createOnly, writable, readOnly } = this.kind;
    if (!fields) throw malformed("Resource body required");
    for (const [key, value] of Object.entries(fields)) {
      if (key === "name" || key === "description") checkText(key, value);
      if (key === "description" || writable.includes(key)) continue;
      if (method === "POST" && createOnly.includes(key)) continue;
      if (!["id", "tags", ...createOnly, ...readOnly].includes(key)) {
        throw malformed(`Unrecognized attribute(s) '${key}'`);
      }
      throw malformed(
        method === "POST" ? `Attribute '${key}' not allowed in POST` : `Cannot update read-only attribute ${key}`,
      );
    }
    return fields;
  }

  #buckets(item) {
    return ["project_id", ...(this.kind.indexed ?? [])].map((attribute) => this.#bucket(attribute, item[attribute]));
  }

  #bucket(attribute: string, value) {
    const key = `${attribute}=${value}`;
    if (!this.#index.has(key)) this.#index.set(key, new Set());
    return this.#index.get(key);
  }
}

export function checkText(key: string, value) {
  if (value.length > 255) {
    throw malformed(`Invalid input for ${key}. Reason: '${value}' exceeds maximum length of 255.`);
  }
  // The tables hold three-byte UTF-8.
  if (/[\u{10000}-\u{10ffff}]/u.test(value)) throw internalError();
}
