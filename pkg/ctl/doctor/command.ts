import type { Session, Verdict } from "../session.ts";

export async function doctor(session: Session): Promise<Verdict> {
  const cluster = await session.cluster();
  session.report({ cluster }, (terminal) => terminal.line(cluster.id));
  return "fine";
}
