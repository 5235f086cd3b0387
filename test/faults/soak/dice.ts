import { seededRandom } from "../random.ts";

export type Dice = ReturnType<typeof seededDice>;

/** The same seed gives the same draws. */
export function seededDice(seed: string) {
  const random = seededRandom(seed);
  const below = (limit: number) => Math.floor(random() * limit);
  return {
    below,
    oneIn: (count: number) => below(count) === 0,
    pick: <T>(items: readonly T[]): T => items[below(items.length)],
  };
}
