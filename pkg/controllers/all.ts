import type { ControllerDefinition } from "./controller.ts";
import { endpointsController } from "./endpoints/controller.ts";
import { interfaceController } from "./interfaces/controller.ts";
import { poolController } from "./ippool/controller.ts";
import { lifecycleController } from "./lifecycle/controller.ts";
import { nodeController } from "./node/controller.ts";
import { nodeSyncController } from "./nodesync/controller.ts";
import { notifyController } from "./notify/controller.ts";
import { routeController } from "./route/controller.ts";
import { serviceController } from "./service/controller.ts";

/** Every controller that berth-ccm can host. */
export const controllers: readonly ControllerDefinition[] = [
  nodeController,
  lifecycleController,
  serviceController,
  endpointsController,
  routeController,
  nodeSyncController,
  notifyController,
  interfaceController,
  poolController,
];
