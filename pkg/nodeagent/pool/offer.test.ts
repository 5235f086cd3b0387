import { expect, test, vi } from "vitest";
import { testEnvironment } from "../../../test/support/environment.ts";
import { manualClock } from "../../../test/support/manual-clock.ts";
import { Offer } from "./offer.ts";

test("a failed installation is reported without failing the review, and is retried only after a while", async () => {
  const clock = manualClock();
  const cni = { offer: vi.fn(async () => {}).mockRejectedValueOnce(new Error("read-only")) };
  const offer = new Offer(cni, testEnvironment(clock));
  expect(await offer.make(1450)).toContain("read-only");
  expect(await offer.make(1450)).toContain("read-only");
  expect(cni.offer).toHaveBeenCalledTimes(1);
  clock.advance(5000);
  expect(await offer.make(1450)).toBeUndefined();
});
