import { describe, expect, it } from "vitest";
import { fc } from "../../../test/support/seeded.ts";
import { Findings } from "../findings.ts";
import { readCloudConf } from "./cloud-conf.ts";
import { parseGcfg } from "./gcfg.ts";

const runs = { numRuns: 2000 };
const pieces = [
  "[",
  "]",
  '"',
  "\\",
  "=",
  "#",
  ";",
  "\n",
  "\n",
  " ",
  "\t",
  "n",
  "a",
  "_",
  "1s",
  "[Global]\n",
  "[LoadBalancer]\n",
  "password",
  "monitor-delay",
  "constructor",
];
const anyText = fc.oneof(
  fc.string({ unit: "binary" }),
  fc.string({ unit: fc.constantFrom(...pieces), maxLength: 40, size: "max" }),
);

describe("gcfg", () => {
  it.each([
    ["k =  a  b  ", "a  b"],
    ["k=a=b", "a=b"],
    ["k=pa#ss", "pa"],
    ["k=pa ;ss", "pa"],
    ['k=a"b c"d', "ab cd"],
    ['k=" a#; "', " a#; "],
    ['k="\\\\ \\" \\n \\t"', '\\ " \n \t'],
    ['k=a\\"b', 'a"b'],
    ["k=a\\\n  b", "a  b"],
    ["k=a\\", "a"],
    ["k='$HOME'", "'$HOME'"],
    ["k=", ""],
    ["k # no value", undefined],
  ])("reads %j as %j", (text, value) => {
    expect(parseGcfg(text)).toMatchObject([{ kind: "assignment", name: "k", value }]);
  });

  it("reads a header with blanks, escapes and a comment", () => {
    expect(parseGcfg(' [ Class  "A \\"b\\\\" ] ; c')).toEqual([
      { kind: "header", line: 1, name: "Class", subsection: 'A "b\\' },
    ]);
  });

  it.each([
    'k="a',
    'k="\\x"',
    "k=a\\\\",
    "k=a\\b",
    "a.b=c",
    "a: b",
    "1a=b",
    "=a",
    "[a_b]",
    "[a] k=v",
    '[a ""]',
    "[a b]",
    "[a",
  ])("refuses %j, and reads on", (text) => {
    expect(parseGcfg(`${text}\nnext=1`)).toMatchObject([
      { kind: "mistake", line: 1 },
      { name: "next", line: 2 },
    ]);
  });

  it("counts the lines that a backslash joins", () => {
    expect(parseGcfg("a=1\\\n2\n\nb=3").map(({ line }) => line)).toEqual([1, 4]);
  });

  it("gives back any value that was quoted", () => {
    fc.assert(
      fc.property(anyText, (value) => {
        const quoted = value.replaceAll(/["\\]/g, "\\$&").replaceAll("\n", "\\n");
        expect(parseGcfg(`k = "${quoted}" # c`)).toMatchObject([{ value }]);
      }),
      runs,
    );
  });

  it("gives values, or problems with a line and a fix, for any text", () => {
    const outcomes = new Set();
    fc.assert(
      fc.property(anyText, (text) => {
        const findings = new Findings();
        const conf = readCloudConf("f", text, findings);
        try {
          findings.conclude(conf);
        } catch (error) {
          outcomes.add("refused");
          for (const problem of error.problems) {
            expect(problem).toMatch(/^f:\d+: [^\n]*(expected |; \w)[^\n]+$/);
            expect(Number(problem.split(":")[1])).toBeLessThanOrEqual(text.split("\n").length);
          }
          return;
        }
        outcomes.add("read");
        expect(conf.loadBalancer["monitor-delay"]).toBeGreaterThanOrEqual(0);
      }),
      runs,
    );
    expect(outcomes.size).toBe(2);
  });
});
