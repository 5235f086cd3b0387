import { expect, test } from "vitest";
import { fc } from "../../../test/support/seeded.ts";
import { poolTarget } from "../../nodeagent/pool/scaler.ts";
import { roomToRecover } from "./plan.ts";

test("the room that ends an exhaustion holds all that the agent then asks for", () => {
  const count = (min: number, max: number) => fc.integer({ min, max });
  const scalers = fc.record({ batchSize: count(1, 64), minFreePercent: count(0, 100), maxIPs: count(1, 250) });
  fc.assert(
    fc.property(scalers, count(0, 250), count(0, 5), (settings, demand, unmet) => {
      const scaler = { mode: "Dynamic", ...settings } as const;
      const requestedIPCount = poolTarget(demand, scaler, true);
      const held = Math.max(0, requestedIPCount - unmet);
      const config = { spec: { requestedIPCount }, status: { ips: Array.from({ length: held }) } };
      expect(held + roomToRecover({ scaler }, config)).toBeGreaterThanOrEqual(poolTarget(demand, scaler, false));
    }),
  );
});
