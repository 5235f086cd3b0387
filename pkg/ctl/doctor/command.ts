import { apiVersion } from "../../apis/resources.ts";
import type { Session, Verdict } from "../session.ts";
import type { Terminal, Text } from "../terminal.ts";
import type { Check } from "./check.ts";
import { type DoctorOptions, examine } from "./examine.ts";

const TONES = { pass: "good", warn: "warn", fail: "bad", skipped: "faint" } as const;

export async function doctor(session: Session, options: DoctorOptions): Promise<Verdict> {
  const checks = await examine(session, options);
  const count = (result: Check["result"]) => checks.filter((check) => check.result === result).length;
  const summary = { pass: count("pass"), warn: count("warn"), fail: count("fail"), skipped: count("skipped") };
  session.report({ apiVersion, kind: "Diagnosis", summary, checks }, (terminal) => {
    show(checks, terminal);
    terminal.line();
    terminal.line(`${summary.pass} passed, ${summary.warn} warned, ${summary.fail} failed, ${summary.skipped} skipped`);
  });
  return summary.fail > 0 ? "findings" : "fine";
}

/** The table stays narrow: what needs reading comes below it, with its fix. */
function show(checks: readonly Check[], terminal: Terminal): void {
  const result = (check: Check): Text => ({ text: check.result, tone: TONES[check.result] });
  terminal.table([
    ["RESULT", "AREA", "SUBJECT", "DETAIL"],
    ...checks.map((check) => [result(check), check.area, check.subject, "fix" in check ? "see below" : check.detail]),
  ]);
  for (const check of ["warn", "fail"].flatMap((wanted) => checks.filter((one) => one.result === wanted))) {
    if (!("fix" in check)) continue;
    terminal.line();
    terminal.line(result(check), ` ${check.area}, ${check.subject}: ${check.detail}`);
    terminal.line("  ", { text: "fix:", tone: "strong" }, ` ${check.fix}`);
  }
}
