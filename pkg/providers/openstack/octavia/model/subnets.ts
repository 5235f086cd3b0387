import { RE2JS, RE2JSException } from "re2js";
import type { Kind } from "../../../../config/kinds.ts";
import { items } from "./kinds.ts";

/** `pattern` is a regular expression in RE2's syntax, for the whole name. Never give it to `RegExp`. */
export interface NameSelector {
  readonly pattern: string;
  readonly negated: boolean;
}

export interface TagSelector {
  readonly tags: readonly string[];
  readonly all: boolean;
  readonly negated: boolean;
}

/** Which of the floating network's subnets an address may come from. */
export type SubnetChoice =
  | { readonly kind: "id"; readonly id: string }
  | { readonly kind: "match"; readonly name?: NameSelector | undefined; readonly tags?: TagSelector | undefined };

/** RE2 matches in linear time, and these bound the factor: `x{1000}` alone is a thousand instructions. */
const MAX_LENGTH = 255;
const MAX_INSTRUCTIONS = 2000;

function compiles(pattern: string): boolean {
  try {
    return RE2JS.compile(pattern).programSize() <= MAX_INSTRUCTIONS;
  } catch (error) {
    if (error instanceof RE2JSException) return false;
    throw error;
  }
}

function globPattern(glob: string): string {
  return glob.replaceAll(/\[[^\]]+\]|\{[^{}]*\}|./gsu, (token) => {
    if (token === "*") return ".*";
    if (token === "?") return ".";
    if (/^\[.+\]$/s.test(token)) return token.replace(/^\[!/, "[^");
    if (/^\{.*\}$/s.test(token)) return `(?:${token.slice(1, -1).split(",").map(globPattern).join("|")})`;
    return RE2JS.quote(token);
  });
}

export const nameSelector: Kind<NameSelector> = {
  expected: `a glob, or ~ and a regular expression in RE2's syntax, of at most ${MAX_LENGTH} characters; ! before either negates`,
  read(value) {
    const [, not, tilde, text = ""] = /^(!?)(~?)(.*)$/s.exec(value.trim()) ?? [];
    if (text === "" || text.length > MAX_LENGTH) return undefined;
    const pattern = tilde ? text : globPattern(text);
    return compiles(pattern) ? { pattern, negated: not === "!" } : undefined;
  },
};

export const tagSelector: Kind<TagSelector> = {
  expected: "comma-separated tags: a,b for any, &a,b for all, !a,b for none, !&a,b for not all",
  read(value) {
    const [, not, and, list = ""] = /^(!?)(&?)(.*)$/s.exec(value.trim()) ?? [];
    const tags = items(list);
    return tags.length > 0 && !/^[!&]/.test(list) ? { tags, all: and === "&", negated: not === "!" } : undefined;
  },
};

interface Subnet {
  readonly id: string;
  readonly name: string;
  readonly tags?: readonly string[] | undefined;
}

function hasTags(subnet: Subnet, { tags, all, negated }: TagSelector): boolean {
  const has = (tag: string) => subnet.tags?.includes(tag) === true;
  return (all ? tags.every(has) : tags.some(has)) !== negated;
}

/** The subnets that the choice admits, in their order. */
export function chosenSubnets<T extends Subnet>(choice: SubnetChoice, subnets: readonly T[]): T[] {
  if (choice.kind === "id") return subnets.filter(({ id }) => id === choice.id);
  const { name, tags } = choice;
  const tagged = subnets.filter((subnet) => tags === undefined || hasTags(subnet, tags));
  if (name === undefined) return tagged;
  const expression = RE2JS.compile(name.pattern);
  return tagged.filter((subnet) => expression.matches(subnet.name) !== name.negated);
}
