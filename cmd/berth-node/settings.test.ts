import { expect, test } from "vitest";
import { readCommandLine } from "../../pkg/config/flags/command-line.ts";
import { tempDir } from "../../test/support/process.ts";
import { program } from "./flags.ts";
import { readSettings } from "./settings.ts";

function read(...argv: string[]) {
  const line = readCommandLine(program, argv);
  if (line.kind !== "flags") throw new Error(line.text);
  return line;
}

test("reports every mistake at once", async () => {
  const { flags, problems } = read(
    "--node-name=a,b",
    "--cluster-cidr=10.244.0.0",
    "--http-address=localhost",
    `--ipam-socket=/${"x".repeat(107)}`,
  );
  await expect(readSettings(flags, problems, { HOME: tempDir() })).rejects.toMatchObject({
    problems: ["--http-address", "--node-name", "--cluster-cidr", "--ipam-socket", "no Kubernetes credentials"].map(
      (start) => expect.stringMatching(`^${start}: `),
    ),
  });
});

test("says where the Node's name comes from", async () => {
  await expect(readSettings(read().flags, [], { HOME: tempDir() })).rejects.toThrow("set NODE_NAME");
});

test.each([
  ["[::1]:80", { host: "::1", port: 80 }],
  [":15210", { host: "0.0.0.0", port: 15_210 }],
])("reads the address %s", (text, address) => {
  expect(read(`--http-address=${text}`).flags["http-address"]).toEqual(address);
});
