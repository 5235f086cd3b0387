import { defineConfig } from "vitest/config";

const SECOND = 1000;

/** A tier whose tests start real programs. The time-outs only catch hangs, so they are generous. */
function tier(name: string, folder: string, options = {}) {
  return {
    test: {
      name,
      include: [`test/${folder}/**/*.test.ts`],
      setupFiles: ["test/support/hooks.ts"],
      testTimeout: 120 * SECOND,
      hookTimeout: 180 * SECOND,
      expect: { poll: { timeout: 30 * SECOND, interval: 100 } },
      ...options,
    },
  };
}

export default defineConfig({
  test: {
    globalSetup: ["test/support/build.ts"],
    // Most of a test's time is spent waiting for other processes, so two run at once even on two cores.
    maxWorkers: 2,
    projects: [
      {
        test: {
          name: "unit",
          include: [
            "{cmd,pkg,hack}/**/*.test.ts",
            "test/{properties,simulator,support,faults/checker,faults/soak}/**/*.test.ts",
          ],
          setupFiles: ["test/support/hooks.ts"],
          testTimeout: 30 * SECOND,
          expect: { poll: { timeout: 10 * SECOND } },
        },
      },
      tier("contract", "contract", { env: { BERTH_CONTRACT_CLOUD: "simulator" } }),
      tier("integration", "integration"),
      tier("install", "install", { hookTimeout: 400 * SECOND }),
      tier("faults", "faults", { include: ["test/faults/*.test.ts"] }),
      tier("dataplane", "dataplane"),
      tier("contract-lab", "contract", { env: { BERTH_CONTRACT_CLOUD: "lab" } }),
      tier("e2e", "e2e", { testTimeout: 400 * SECOND, hookTimeout: 400 * SECOND }),
    ],
  },
});
