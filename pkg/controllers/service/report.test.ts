import { expect, it } from "vitest";
import { testEnvironment } from "../../../test/support/environment.ts";
import { manualClock } from "../../../test/support/manual-clock.ts";
import type { Recorder } from "../../kube/events.ts";
import type { Service } from "../../kube/objects.ts";
import { wait } from "../../runtime/outcome.ts";
import { Reporter } from "./report.ts";
import type { Readiness, ServiceWriter } from "./writer.ts";

/** What is written for a Service that is found waiting for each reason in turn, `stepMs` apart. */
async function told(reasons: readonly string[], stepMs: number) {
  const messages: string[] = [];
  const writer = { setStatus: async (_: Service, { message }: Readiness) => messages.push(message) > 0 };
  const clock = manualClock();
  const reporter = new Reporter(writer as unknown as ServiceWriter, {} as Recorder, testEnvironment(clock));
  const service = { metadata: { uid: "1" }, status: {} } as Service;
  for (const reason of reasons) {
    await reporter.waiting(service, wait(30_000, reason), new AbortController().signal);
    clock.advance(stepMs);
  }
  return messages;
}

it("tells of a wait once it has lasted 3 s", async () => {
  expect(await told(["cloud", "cloud"], 2999)).toEqual([]);
  expect(await told(["cloud", "cloud"], 3000)).toEqual(["cloud"]);
});

it("spends no write on a Service that has moved on at each look, however long it was queued between them", async () => {
  expect(await told(["cloud", "pairs", "gateway"], 10_000)).toEqual([]);
});

it("tells of waits that follow one another for 30 s", async () => {
  expect(await told(["a", "b", "a", "b"], 10_000)).toEqual(["b"]);
});
