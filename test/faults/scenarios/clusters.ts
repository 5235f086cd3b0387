import type { Scenario } from "../scenario.ts";
import { gatewaySite, leadUp } from "./gateway-site.ts";

export const scenarios: Scenario[] = [
  {
    // Their Services have one name, so only the marks tell whose address is whose.
    name: "clusters-share-project",
    focus: /neutron:(DELETE|GET:\/floatingips)/,
    async arrange(stage) {
      const one = await gatewaySite(stage);
      const other = await gatewaySite(stage, { cluster: await stage.secondCluster() });
      return {
        berth: [one.berth, other.berth],
        steps: [...leadUp(one.create("web"), other.create("web")), one.remove("web")],
      };
    },
  },
];
