import type { Scenario } from "../scenario.ts";
import { gatewaySite, hostPort, isAllocated, leadUp } from "./gateway-site.ts";

export const scenarios: Scenario[] = [
  {
    name: "gateway-create",
    lab: true,
    async arrange(stage) {
      const { berth, create } = await gatewaySite(stage, { portID: await hostPort(stage) });
      return { berth, steps: [create("web")] };
    },
  },
  {
    name: "gateway-edit",
    focus: /kube:PATCH|gateway:|POST:\/floatingips/,
    async arrange(stage) {
      const { kube } = stage;
      const { berth, create, isServed } = await gatewaySite(stage, { portID: await hostPort(stage) });
      const collide = {
        name: "give tls the port that web has on their address",
        act: () => kube.patchService("tls", { spec: { ports: [{ name: "p0", port: 80 }] } }),
        until: async () => (await isServed("tls")) && (await kube.addressOf("tls")) !== (await kube.addressOf("web")),
      };
      return { berth, steps: [...leadUp(create("web"), create("tls", { ports: [443] })), collide] };
    },
  },
  {
    name: "gateway-delete",
    focus: /neutron:\w+:\/\w+\/|PATCH:\/services\/web/,
    async arrange(stage) {
      const { berth, create, remove } = await gatewaySite(stage, { portID: await hostPort(stage) });
      return {
        berth,
        steps: [...leadUp(create("web"), create("tls", { ports: [443] })), remove("tls"), remove("web")],
      };
    },
  },
  {
    name: "gateway-recreate-while-down",
    focus: /neutron:DELETE|neutron:GET:\/(ports|floatingips)\?/,
    async arrange(stage) {
      const { berth, create, isServed, removeByForce } = await gatewaySite(stage);
      let former: string | undefined;
      const recreate = {
        name: "delete web and create it again",
        whileDown: true,
        async act() {
          former = await stage.kube.addressOf("web");
          await removeByForce("web");
          await stage.kube.createService("web", { ports: [8080] });
        },
        until: async () =>
          (await isServed("web")) &&
          ((await stage.kube.addressOf("web")) === former || !(await isAllocated(stage, former))),
      };
      return { berth, steps: [...leadUp(create("web")), recreate] };
    },
  },
];
