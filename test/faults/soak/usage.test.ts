import { expect, test } from "vitest";
import { startCommand, until } from "../../support/process.ts";
import { measure, PROBE, trends, type Usage } from "./usage.ts";

const series = (at: (index: number) => Partial<Usage>, length = 60): Usage[] =>
  Array.from({ length }, (_, index) => ({
    atMs: index * 15_000,
    liveMiB: 40,
    residentMiB: 120,
    descriptors: 30,
    ...at(index),
  }));

const growing = (samples: Usage[]) => trends(samples).flatMap(({ name, flat }) => (flat ? [] : [name]));

test.each([
  ["live memory, MiB", (index: number) => ({ liveMiB: 40 + index / 10 + (index % 3) })],
  ["resident memory, MiB", (index: number) => ({ residentMiB: 120 + index / 2 })],
  ["file descriptors", (index: number) => ({ descriptors: 30 + Math.floor(index / 4) })],
])("a slow rise is growth: %s", (name, at) => {
  expect(growing(series(at))).toEqual([name]);
});

test("warming up and a busy last moment are not growth", () => {
  const samples = series((index) => ({ liveMiB: Math.min(20 + index, 40), descriptors: index > 56 ? 90 : 30 }));
  expect(growing(samples)).toEqual([]);
});

test.each([0, 1])("%i samples do not pass as flat", (length) => {
  expect(growing(series(() => ({}), length))).toHaveLength(3);
});

test.each([
  ["keeps", "kept.push(batch)", ["live memory, MiB", "file descriptors"]],
  ["lets go of", "fs.closeSync(batch.a), fs.closeSync(batch.b)", []],
])("a process that %s what it allocates is seen to", async (_verb, ending, expected) => {
  const script = `const kept = [], open = () => fs.openSync("/dev/null");
    process.on("SIGUSR2", () => { const batch = { data: new Array(1e5).fill(0.5), a: open(), b: open() }; ${ending}; });
    setInterval(() => {}, 1000);
    console.log("ready");`;
  const program = startCommand(process.execPath, [PROBE, "-e", script]);
  await until("the script to start", () => program.stdout.includes("ready\n"));
  const samples: Usage[] = [];
  while (samples.length < 9) samples.push({ ...(await measure(program)), atMs: samples.length, residentMiB: 0 });
  expect(growing(samples)).toEqual(expected);
});
