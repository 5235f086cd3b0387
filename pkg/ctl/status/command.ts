import type { Ref } from "../../kube/objects.ts";
import type { Session, Verdict } from "../session.ts";
import { gather } from "./gather.ts";
import { judge } from "./judge.ts";
import { show } from "./show.ts";

/** `likelyLeases` are where to look for the leader if no configuration says. */
export async function status(session: Session, likelyLeases: readonly Ref[]): Promise<Verdict> {
  const answer = judge(await gather(session, likelyLeases));
  session.report(answer, (terminal, wide) => show(answer, terminal, wide));
  if (!session.given.isConfigured) {
    session.given.terminal.remark(
      "This is what Kubernetes alone knows. --config adds the gateways and their health checks, and --cloud-config Octavia's.",
    );
  }
  return answer.findings.length > 0 ? "findings" : "fine";
}
