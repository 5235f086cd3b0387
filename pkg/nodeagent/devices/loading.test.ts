import { expect, test } from "vitest";
import { RDMA, rdma } from "../../../test/support/device-scene.ts";
import { KubeletStandIn } from "../../../test/support/kubelet.ts";
import { repository } from "../../../test/support/paths.ts";
import { startCommand, tempDir } from "../../../test/support/process.ts";

const SCRIPT = `
  const { Devices } = await import("./nodeagent/devices/devices.js");
  const { systemClock: clock } = await import("./runtime/clock.js");
  const { cache } = (await import("node:module")).createRequire(process.cwd());
  const { roots, passes } = JSON.parse(process.argv[1]);
  const log = { child: () => log, info() {}, warn: console.error };
  const devices = new Devices({ roots, wake() {} }, { log, clock });
  const stopping = new AbortController();
  const running = devices.run(stopping.signal);
  for (const entries of passes) {
    await devices.sync(entries, stopping.signal);
    console.log(Object.keys(cache).some((file) => /@grpc|protobufjs/.test(file)) ? "loaded" : "not loaded");
  }
  stopping.abort();
  await running;
`;

test("the built package loads gRPC only with the first device, registers, and lets the process end", async () => {
  const kubelet = await new KubeletStandIn().start();
  const roots = { sysfs: tempDir(), devDir: tempDir(), stateDir: tempDir(), kubeletDir: kubelet.dir };
  const args = ["--input-type=module", "--eval", SCRIPT, JSON.stringify({ roots, passes: [[], [rdma("a")]] })];
  const program = startCommand(process.execPath, args, { cwd: repository("dist/pkg") });
  expect(await program.exited).toEqual({ code: 0, signal: null });
  expect(program.output).toBe("not loaded\nloaded\n");
  expect(kubelet.registrations).toMatchObject([{ version: "v1beta1", resourceName: RDMA }]);
});
