import type { Scenario, Stage, Step } from "../scenario.ts";
import { HTTP, HTTPS, leadUp, octaviaScene, WEB } from "./octavia-scene.ts";

const MANAGED = "manage-security-groups=true";

type Scene = Awaited<ReturnType<typeof octaviaScene>>;

/** What happens to a Service that is served, with a floating IP and a security group. */
const onceServed = (name: string, step: (scene: Scene, stage: Stage) => Step): Scenario => ({
  name,
  async arrange(stage) {
    const scene = await octaviaScene(stage, MANAGED);
    return { berth: scene.berth, steps: [leadUp(scene.create()), step(scene, stage)] };
  },
});

export const scenarios: Scenario[] = [
  {
    name: "octavia-create",
    lab: true,
    async arrange(stage) {
      const { berth, create } = await octaviaScene(stage, MANAGED);
      return { berth, steps: [create()] };
    },
  },
  onceServed("octavia-edit", ({ serves }, { kube }) => ({
    name: "change the port",
    act: () => kube.patchService(WEB, { spec: { ports: [{ name: "p0", ...HTTPS }] } }),
    until: () => serves([443]),
  })),
  onceServed("octavia-delete", ({ remove }) => remove),
  onceServed("octavia-vanished", ({ forceDelete, isGone }) => ({
    name: "delete, finalizer and all",
    whileDown: true,
    act: forceDelete,
    until: isGone,
  })),
  onceServed("octavia-recreated", ({ forceDelete, serves }, { kube }) => ({
    name: "delete and create again",
    whileDown: true,
    async act() {
      await forceDelete();
      await kube.createService(WEB, { ports: [{ ...HTTP, nodePort: 30_081 }] });
    },
    until: () => serves([80]),
  })),
];
