import { program as manager } from "../berth-ccm/flags.ts";
import { defineCommand } from "./command.ts";

export const status = defineCommand({
  name: "status",
  summary: "Show Services, gateways, interfaces and pools, and what waits on what",
  flags: {
    "leader-elect": { ...manager.flags["leader-elect"], description: "Whether berth-ccm holds a Lease" },
    "leader-elect-resource-name": manager.flags["leader-elect-resource-name"],
    "leader-elect-resource-namespace": manager.flags["leader-elect-resource-namespace"],
  },
  async run(session, flags) {
    const { DEFAULT_LEASES } = await import("../berth-ccm/settings.ts");
    const { "leader-elect-resource-name": given, "leader-elect-resource-namespace": namespace } = flags;
    const names = given === undefined ? Object.values(DEFAULT_LEASES) : [given];
    const leases = flags["leader-elect"] ? names.map((name) => ({ namespace, name })) : [];
    return (await import("../../pkg/ctl/status/command.ts")).status(session, leases);
  },
});
