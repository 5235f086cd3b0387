import { afterAll, beforeEach } from "vitest";
import { cleanUp } from "./cleanup.ts";
import { logTail, programs } from "./process.ts";

const SHOWN_LINES = 120;

beforeEach(({ onTestFinished, task }) => {
  const earlier = new Set(programs);
  const finished = new Set(programs.filter((program) => !program.running));
  onTestFinished(async () => {
    const involved = programs.filter((program) => !finished.has(program));
    if (task.result?.state === "fail") {
      for (const program of involved) console.error(logTail(program, SHOWN_LINES));
    }
    const own = involved.filter((program) => !earlier.has(program) && !program.outlivesTest);
    await Promise.all(own.map((program) => program.stop()));
  });
});

afterAll(cleanUp);
