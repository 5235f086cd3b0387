import type { ControllerDefinition } from "./controller.ts";

/** Every controller that berth-ccm can host. */
export const controllers: readonly ControllerDefinition[] = [];
