import type { Scenario, Stage, Step } from "../scenario.ts";
import { HTTP, HTTPS, leadUp, octaviaScene, WEB } from "./octavia-scene.ts";

const MANAGED = "manage-security-groups=true";

type Scene = Awaited<ReturnType<typeof octaviaScene>>;

/** What happens to a Service that is served, with a floating IP and a security group. */
const onceServed = (name: string, focus: RegExp, step: (scene: Scene, stage: Stage) => Step): Scenario => ({
  name,
  focus,
  async arrange(stage) {
    const scene = await octaviaScene(stage, MANAGED);
    return { berth: scene.berth, steps: [leadUp(scene.create()), step(scene, stage)] };
  },
});

export const scenarios: Scenario[] = [
  {
    name: "octavia-create",
    lab: true,
    focus: /^(octavia|neutron):|^kube:PATCH/,
    async arrange(stage) {
      const { berth, create } = await octaviaScene(stage, MANAGED);
      return { berth, steps: [create()] };
    },
  },
  onceServed("octavia-edit", /^(octavia|neutron):(POST|PUT|DELETE)/, ({ serves }, { kube }) => ({
    name: "change the port",
    act: () => kube.patchService(WEB, { spec: { ports: [{ name: "p0", ...HTTPS }] } }),
    until: () => serves([443]),
  })),
  onceServed("octavia-delete", /:(PUT|DELETE|PATCH):/, ({ remove }) => remove),
  onceServed(
    "octavia-vanished",
    /:DELETE:|^kube:GET:\/services|^octavia:GET:\/loadbalancers/,
    ({ forceDelete, isGone }) => ({
      name: "delete, finalizer and all",
      whileDown: true,
      act: forceDelete,
      until: isGone,
    }),
  ),
  onceServed("octavia-recreated", /:PUT:|:DELETE:\/security-groups\//, ({ forceDelete, serves }, { kube }) => ({
    name: "delete and create again",
    whileDown: true,
    async act() {
      await forceDelete();
      await kube.createService(WEB, { ports: [{ ...HTTP, nodePort: 30_081 }] });
    },
    until: () => serves([80]),
  })),
];
