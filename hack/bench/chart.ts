import { goalsOf, type Summary } from "./summary.ts";

const ROW = 22;
const TOP = 52;
const LABELS = 560;
/** The length of a bar that just meets its goal. */
const GOAL = 220;
/** A longer bar is cut, and its label gives the true length. */
const LONGEST = 1.5;
const WIDTH = LABELS + GOAL * LONGEST + 70;

const escaped = (text: string) => text.replaceAll(/[&<>]/g, (character) => `&#${character.charCodeAt(0)};`);

/** An SVG with a bar for each goal: how much of it is used. A goal of zero that is met has no bar. */
export function chart(figures: readonly Summary[]) {
  const bars = figures.flatMap((figure) =>
    goalsOf(figure).flatMap((goal) => (goal.used === 0 ? [] : { ...goal, what: figure.what })),
  );
  const height = TOP + bars.length * ROW + 12;
  const drawn = bars.flatMap(({ what, text, met, used }, index) => {
    const y = TOP + index * ROW;
    const length = Math.round(Math.min(used, LONGEST) * GOAL);
    const share = `${Math.round(used * 100)}%${met ? "" : " missed"}`;
    return [
      `<text x="${LABELS - 8}" y="${y + 12}" text-anchor="end">${escaped(`${what} (${text})`)}</text>`,
      `<rect x="${LABELS}" y="${y}" width="${length}" height="15" fill="${met ? "#2f74b5" : "#d1571b"}"/>`,
      `<text x="${LABELS + Math.max(length, GOAL) + 6}" y="${y + 12}">${share}</text>`,
    ];
  });
  return [
    `<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 ${WIDTH} ${height}" font-family="sans-serif" font-size="12">`,
    `<rect width="${WIDTH}" height="${height}" fill="#fff"/>`,
    '<text x="12" y="24" font-size="15" font-weight="bold">How much of each goal is used; shorter is better</text>',
    ...drawn,
    `<path d="M${LABELS + GOAL} ${TOP - 8}V${height - 10}" stroke="#000" stroke-dasharray="4 3"/>`,
    `<text x="${LABELS + GOAL}" y="${TOP - 13}" text-anchor="middle">goal</text>`,
    "</svg>\n",
  ].join("\n");
}
