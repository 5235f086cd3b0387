import { z } from "zod";
import { generationSchema } from "./messages.ts";

/** A signed GET here changes nothing, and does not count as a request of any term. */
export const REPORT_PATH = "/berth/v1/report";
export const MAX_DOWN_NAMED = 5;

const count = z.int().min(0);

/** A backend is an address. It is down if any of the Service's checks of it fails. */
const serviceReport = z.object({
  key: z.string(),
  up: count,
  down: count,
  unchecked: count,
  /** The first few that are down. */
  downAddresses: z.array(z.string()).readonly(),
});

/** Not strict, so that a later gateway can say more. */
export const reportSchema = z.object({
  /** The cluster whose table it holds. */
  cluster: z.string().optional(),
  /** `unknown`: it has had no table yet. `lost`: it has one that nftables does not hold. */
  rules: z.enum(["unknown", "in force", "lost"]),
  problem: z.string().optional(),
  /** Whether it holds the group's addresses. Absent without failover. */
  master: z.boolean().optional(),
  /** The last request that this process has accepted, and how long ago that was. */
  accepted: generationSchema.extend({ agoMs: count }).optional(),
  services: z.array(serviceReport).readonly(),
});

export type ServiceReport = Readonly<z.infer<typeof serviceReport>>;
export type Report = Readonly<z.infer<typeof reportSchema>>;
