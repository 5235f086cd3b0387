import { distance } from "fastest-levenshtein";

const letters = (name: string) => name.toLowerCase().replaceAll(/[-_.\s]/g, "");

/** The known name that `name` most likely stands for, if any is close. */
export function nearest(name: string, known: readonly string[]): string | undefined {
  const written = letters(name);
  const ranked = known.map((candidate) => ({ candidate, edits: distance(written, letters(candidate)) }));
  ranked.sort((a, b) => a.edits - b.edits);
  const close = ranked.find(
    ({ candidate, edits }) =>
      edits <= Math.max(2, written.length / 4) || (written.length > 3 && letters(candidate).startsWith(written)),
  );
  return close?.candidate;
}

/** Whether a key may be repeated in a message. The tail of a wrapped secret also parses as a key, but is not words. */
export function readsAsName(name: string): boolean {
  return name.length <= 40 && /^[A-Za-z][a-z]*(?:[-_. ]?[A-Z][a-z]+|[-_. ][a-z]+)*(?:IDs?|IPs?|URL)?$/.test(name);
}

/** Ends a sentence about a bad value. Anything long or ornate may hold a secret, and is left out. */
export function insteadOf(value: string): string {
  return /^[\w .,:/+%-]{0,24}$/.test(value) ? `, not ${JSON.stringify(value)}` : "";
}
