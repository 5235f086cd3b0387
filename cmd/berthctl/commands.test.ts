import { expect, test } from "vitest";
import { readArguments } from "./commands.ts";

const read = (line: string) => readArguments("berthctl", line.split(" ").filter(Boolean));

test.each([
  "status -n shop -o json",
  "-n shop status -ojson",
  "--namespace shop status -o=json -A",
  "status -nshop --output json",
])("takes kubectl's spelling: %s", (line) => {
  expect(read(line)).toMatchObject({ kind: "order", flags: { namespace: "shop", output: "json" }, problems: [] });
});

test("does not take a flag's value for the command", () => {
  expect(read("--context plan status --help")).toMatchObject({ text: expect.stringContaining("berthctl status") });
});

test("takes berth-ccm's arguments, and lists only the usual ones", () => {
  const line = "plan --controllers=*,-route --leader-elect=false -node-monitor-period=1s --v=2";
  expect(read(line)).toMatchObject({ flags: { controllers: ["*", "-route"], namespace: undefined }, problems: [] });
  expect(read("help plan")).toMatchObject({ text: expect.stringMatching(/--cloud-config.*-n, --namespace/s) });
  expect(read("help plan")).toMatchObject({ text: expect.not.stringContaining("leader-elect") });
});

test.each([
  ["status -n Shop/1", /^--namespace: expected a namespace's name/],
  ["status -o xml", /^--output: expected table or wide or json or yaml/],
  ["doctor --service-account berth-ccm", /^--service-account: expected namespace\/name/],
  ["plan --cloud-confg=x", /did you mean --cloud-config/],
])("has one problem with %s", (line, problem) => {
  expect(read(line)).toMatchObject({ problems: [expect.stringMatching(problem)] });
});

test.each(["", "--help", "-h", "help"])("names every command on %j", (line) => {
  expect(read(line)).toMatchObject({ kind: "answer", text: expect.stringMatching(/doctor.*plan.*status.*orphans/s) });
});

test.each([
  ["stauts", "stauts is no command; did you mean status?"],
  ["\x1b[2J", "that is no command; choose from doctor, plan, status, orphans"],
  ["-n shop", "a command is missing; choose from doctor, plan, status, orphans"],
])("explains the mistake in %j", (line, problem) => {
  expect(read(line)).toEqual({ kind: "mistake", problem });
});
