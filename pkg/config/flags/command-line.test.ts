import { describe, expect, it } from "vitest";
import { readCommandLine } from "./command-line.ts";
import { boolean, choice, duration, integer, ipAddress, list, text } from "./kinds.ts";

const program = {
  name: "tool",
  summary: "Does things.",
  version: "1.2.3",
  flags: {
    "cloud-config": text("file", "A file"),
    name: text("name", "A name", "kubernetes"),
    elect: boolean("Whether to", true),
    v: integer("How loud", 0, { min: 0, max: 10 }),
    controllers: list("names", "Which"),
    period: duration("How often", 5),
    format: choice("How", ["text", "json"]),
    address: ipAddress("Where", "0.0.0.0"),
  },
};
const read = (...argv) => readCommandLine(program, argv);

describe("Go's flag syntax", () => {
  it.each([
    [[], { "cloud-config": undefined, name: "kubernetes", elect: true, v: 0, controllers: [], period: 5000 }],
    [["--cloud-config=a=b"], { "cloud-config": "a=b" }],
    [["--cloud-config", "a_b"], { "cloud-config": "a_b" }],
    [["-cloud-config", "a"], { "cloud-config": "a" }],
    [["--cloud_config=a"], { "cloud-config": "a" }],
    [["-v=2"], { v: 2 }],
    [["-v", "2", "--v=3"], { v: 3 }],
    [["--elect=false"], { elect: false }],
    [["--elect=0", "--elect", "-v=1"], { elect: true, v: 1 }],
    [["--name=a", "--name="], { name: "kubernetes" }],
    [["--controllers", "-route, *", "--controllers=a,"], { controllers: ["-route", "*", "a"] }],
    [["--period=1m30s"], { period: 90_000 }],
    [["--period=1.5s"], { period: 1500 }],
    [["--period=250ms"], { period: 250 }],
    [["--format=json", "--address=::1", ""], { format: "json", address: "::1" }],
  ])("reads %j", (argv, flags) => {
    expect(read(...argv)).toMatchObject({ flags, problems: [] });
  });
});

describe("mistakes", () => {
  it.each([
    [["--cloud-confg=a"], "--cloud-confg: unknown flag; did you mean --cloud-config?"],
    [["--constructor"], "--constructor: unknown flag; --help lists the flags"],
    [["--elect", "false"], "argument 2 belongs to no flag; write --flag=value, and a boolean as --flag=false"],
    [["--elect=no"], '--elect: expected true or false, not "no"'],
    [["--name"], "--name: needs a value; write --name=<name>"],
    [["--name", "--elect"], "--name: needs a value; write --name=<name>"],
    [["--v=11"], '--v: expected a whole number from 0 to 10, not "11"'],
    [["--v="], '--v: expected a whole number from 0 to 10, not ""'],
    [["--format=xml"], '--format: expected text or json, not "xml"'],
    [["--address=localhost"], '--address: expected an IPv4 or IPv6 address, not "localhost"'],
  ])("explains %j", (argv, problem) => {
    expect(read(...argv).problems).toEqual([problem]);
  });

  it.each(["30", "0s", "-5s", "1d", "5s5", ""])("refuses the duration %j", (value) => {
    expect(read(`--period=${value}`).problems).toEqual([expect.stringContaining("such as 90s")]);
  });

  it("reports all of them, and keeps the flags that are right", () => {
    const { flags, problems } = read("--nope", "--v=x", "--name=a", "--period=1");
    expect(problems).toHaveLength(3);
    expect(flags).toMatchObject({ name: "a", v: 0 });
  });

  it("does not repeat a value that belongs to no flag", () => {
    const { problems } = read("--password=hunter2", "--token", "hunter2", "hunter2");
    expect(problems).toHaveLength(3);
    expect(problems.join()).not.toContain("hunter2");
  });
});

it.each(["--help", "-help", "-h"])("answers %s with every flag and its default, whatever else is wrong", (flag) => {
  const { text: help } = read("--nope", flag);
  for (const name of Object.keys(program.flags)) expect(help).toContain(`--${name}`);
  expect(help).toMatch(/--period <duration> +How often \(default: 5s\)/);
});

it("answers --version", () => {
  expect(read("--version")).toEqual({ kind: "answer", text: "tool 1.2.3\n" });
});
