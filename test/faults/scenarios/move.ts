import type { Scenario } from "../scenario.ts";
import { gatewaySite, leadUp } from "./gateway-site.ts";

const choosing = (backend: string) => ({ annotations: { "berth-ccm.dev/backend": backend } });

const move = (from: string, to: string): Scenario => ({
  name: `move-to-${to}`,
  focus: /PUT:\/floatingips|:DELETE:|kube:PATCH/,
  async arrange(stage) {
    const { kube } = stage;
    const { berth, create, isServed } = await gatewaySite(stage);
    const choose = {
      name: `choose the ${to} back end`,
      act: () => kube.patchService("web", { metadata: choosing(to) }),
      async until() {
        const record = JSON.parse((await kube.getService("web")).metadata.annotations["berth-ccm.dev/served-by"]);
        return record.backend === to && record.from === undefined && isServed("web");
      },
    };
    return { berth, steps: [...leadUp(create("web", choosing(from))), choose] };
  },
});

export const scenarios: Scenario[] = [move("gateway", "octavia"), move("octavia", "gateway")];
