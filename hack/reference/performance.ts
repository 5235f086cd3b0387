import { readFileSync } from "node:fs";
import { chart } from "../bench/chart.ts";
import { readResults } from "../bench/results.ts";
import { HEADINGS, row } from "../bench/summary.ts";
import { code, table } from "./markdown.ts";

const BEGIN = "<!-- Written by `npm run generate` from hack/bench/results.json. Do not edit. -->";
const END = "<!-- End of the recorded figures. -->";

export const performanceChart = () => chart(Object.values(readResults()).flatMap(({ figures }) => figures));

/** The page as it stands, with the recorded figures between its two marks. */
export function performancePage(file: URL) {
  const text = readFileSync(file, "utf8");
  const [from, to] = [text.indexOf(BEGIN), text.indexOf(END)];
  if (from < 0 || to < from) throw new Error(`${file.pathname} needs the lines ${BEGIN} and ${END}`);

  const results = Object.entries(readResults());
  const rows = results.flatMap(([name, { figures }]) =>
    figures.map((figure, index) => [index === 0 ? code(name) : "", ...row(figure)]),
  );
  const machines = new Set(results.map(([, { machine }]) => machine));
  const load = Math.max(0, ...results.map(([, result]) => result.load));
  const where = `Measured with ${[...machines].join(", and ")}. No benchmark began at a load above ${load}.`;
  return [text.slice(0, from) + BEGIN, table(["Benchmark", ...HEADINGS], rows), where, text.slice(to)].join("\n\n");
}
