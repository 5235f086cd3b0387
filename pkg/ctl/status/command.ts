import type { Ref } from "../../kube/objects.ts";
import type { Session, Verdict } from "../session.ts";
import { gather } from "./gather.ts";
import { judge } from "./judge.ts";
import { show } from "./show.ts";

/** `likelyLeases` are where to look for the leader if no configuration says. */
export async function status(session: Session, likelyLeases: readonly Ref[]): Promise<Verdict> {
  const answer = judge(await gather(session, likelyLeases));
  session.report(answer, (terminal, wide) => show(answer, terminal, wide));
  const { isConfigured, terminal } = session.given;
  if (!isConfigured) {
    terminal.remark(
      "This is what Kubernetes alone knows. --config adds the gateways and their health checks, and --cloud-config Octavia's.",
    );
  } else if (!answer.gateways && answer.services.some(({ backend }) => backend === "gateway")) {
    terminal.remark("No gateway was asked. --config adds them and their health checks.");
  }
  return answer.findings.length > 0 ? "findings" : "fine";
}
