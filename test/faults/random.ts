import crypto from "node:crypto";
import { syncBuiltinESMExports } from "node:module";

function digests(seed: string) {
  let drawn = 0;
  return () => crypto.createHash("sha256").update(`${seed} ${drawn++}`).digest();
}

/** Numbers from 0 up to 1 that depend on the seed alone. */
export function seededRandom(seed: string): () => number {
  const next = digests(seed);
  return () => next().readUInt32BE() / 2 ** 32;
}

/** Until the returned function is called, berth's jitter and the simulator's IDs and addresses follow from the seed. */
export function seedChance(seed: string) {
  const real = { random: Math.random, randomInt: crypto.randomInt, randomUUID: crypto.randomUUID };
  const [nextID, nextInt] = [digests(`${seed} IDs`), seededRandom(`${seed} integers`)];
  function use({ random, ...rest }) {
    Math.random = random;
    Object.assign(crypto, rest);
    syncBuiltinESMExports();
  }
  use({
    random: seededRandom(seed),
    // The form with two bounds picks free ports, on which two processes must not agree.
    randomInt: (...bounds) => (bounds.length === 1 ? Math.floor(nextInt() * bounds[0]) : real.randomInt(...bounds)),
    randomUUID: () =>
      nextID()
        .toString("hex", 0, 16)
        .replace(/(.{8})(.{4}).(.{3}).(.{3})/, "$1-$2-4$3-a$4-"),
  });
  return () => use(real);
}

export function shuffled<T>(items: readonly T[], random: () => number): T[] {
  return items
    .map((item) => ({ item, rank: random() }))
    .sort((a, b) => a.rank - b.rank)
    .map(({ item }) => item);
}
