import { existsSync } from "node:fs";
import type { ProviderDefinition } from "../../pkg/cloudprovider/provider.ts";
import { ProviderRegistry } from "../../pkg/cloudprovider/registry.ts";
import { ConfigError } from "../../pkg/config/error.ts";
import { version } from "../../pkg/config/flags/version.ts";
import { loadConfig } from "../../pkg/config/load.ts";
import { controllers } from "../../pkg/controllers/all.ts";
import type { ControllerDefinition } from "../../pkg/controllers/controller.ts";
import { loadConnection } from "../../pkg/kube/connection.ts";
import { ConnectionError } from "../../pkg/kube/errors.ts";
import type { Hosted, ManagerOptions } from "../../pkg/manager/manager.ts";
import { type Division, divideControllers } from "../../pkg/manager/migration.ts";
import { selectControllers } from "../../pkg/manager/selection.ts";
import { openstackProvider } from "../../pkg/providers/openstack/provider.ts";
import { staticProvider } from "../../pkg/providers/static/provider.ts";
import {
  addressSourceProblems,
  clusterCIDRs,
  conflicts,
  providerName,
  hasLbaasFile,
  routeProblems,
} from "./conflicts.ts";
import type { Flags } from "./flags.ts";
import { securePort } from "./port-settings.ts";

export interface Given {
  readonly flags: Flags;
  readonly problems: readonly string[];
}

interface Reading<Options> {
  readonly options: Options;
  readonly warnings: readonly string[];
}

/** Turns a mistake in the input into a line of `problems`, so that reading can go on. */
const notingIn =
  (problems: string[]) =>
  async <T>(read: () => T | Promise<T>): Promise<T | undefined> => {
    try {
      return await read();
    } catch (error) {
      if (error instanceof ConfigError) problems.push(...error.problems);
      else if (error instanceof ConnectionError) problems.push(error.message);
      else throw error;
      return undefined;
    }
  };

/** Reads every file that the flags name, even after a mistake, and throws one ConfigError with all that is wrong. */
export async function readSettings(
  given: Given,
  guests: readonly ProviderDefinition[],
  processEnv: NodeJS.ProcessEnv,
): Promise<Reading<ManagerOptions>> {
  const flags = withDefaultFile(given.flags);
  const problems = [...given.problems];
  const noting = notingIn(problems);
  const hosted = await noting(() => readHosted(flags, guests, processEnv));
  const secure = await securePort(effective(flags), processEnv, noting);
  const connection = await noting(() => loadConnection(flags, processEnv));
  if (problems.length > 0 || !hosted || !connection) throw new ConfigError([...new Set(problems)]);
  const serving = { secure, plain: hosted.options.config.plainPort };
  return { ...hosted, options: { ...hosted.options, connection, serving } };
}

/** The part of `readSettings` that means the same in an operator's shell as in the Pod. */
export async function readHosted(
  flags: Flags,
  guests: readonly ProviderDefinition[],
  processEnv: NodeJS.ProcessEnv,
): Promise<Reading<Hosted>> {
  const guestNames = guests.map(({ name }) => name);
  const problems = conflicts(flags, guestNames);
  const noting = notingIn(problems);

  // Another provider's file has a format of its own, which only that provider can read.
  const cloudConfigFile = guestNames.includes(flags["cloud-provider"]) ? undefined : flags["cloud-config"];
  const selected = await noting(() => selectControllers(controllers, flags.controllers, hasLbaasFile(flags)));
  const division = await noting(() => divide(selected ?? [], flags));
  const loaded = await noting(() => loadConfig({ cloudConfigFile, configFile: flags.config }, processEnv));
  if (loaded) problems.push(...addressSourceProblems(flags, loaded.config));
  if (loaded && selected?.some(({ alias }) => alias === "route")) problems.push(...routeProblems(flags, loaded.config));
  const userAgent = [...flags["user-agent"], `berth-ccm/${version}`].join(" ");
  // berth.yaml holds no login, so a mistake in it must not hold up new credentials.
  const loginFiles = { cloudConfigFile, configFile: hasLbaasFile(flags) ? flags.config : undefined };
  const reread = () => loadConfig(loginFiles, processEnv);
  const provider =
    loaded &&
    new ProviderRegistry([
      openstackProvider(loaded.config, userAgent, { loaded, reread }),
      staticProvider(loaded.config),
      ...guests,
    ]).find(providerName(flags, loaded.config));
  if (problems.length > 0 || !division || !loaded || !provider) throw new ConfigError([...new Set(problems)]);

  const options: Hosted = {
    rateLimit: rateLimit(flags),
    provider,
    config: loaded.config,
    controllers: division.controllers,
    migration: division.migration,
    ownAccounts: flags["use-service-account-credentials"],
    cloudConfigFile: flags["cloud-config"],
    cluster: { name: flags["cluster-name"], id: flags["cluster-id"] },
    election: flags["leader-elect"] ? election(flags) : undefined,
    tuning: {
      nodeMonitorPeriodMs: flags["node-monitor-period"],
      nodeStatusUpdateFrequencyMs: flags["node-status-update-frequency"],
      nodeWorkers: flags["concurrent-node-syncs"],
      nodeRefreshWorkers: flags["concurrent-node-status-updates"] || undefined,
      serviceWorkers: flags["concurrent-service-syncs"],
      configureRoutes: flags["configure-cloud-routes"],
      clusterCIDRs: clusterCIDRs(flags),
      routePeriodMs: flags["route-reconciliation-period"],
    },
  };
  return { options, warnings: [...loaded.warnings, ...division.warnings] };
}

/** ch-k8s-lbaas reads this file from its working directory when it is given none. */
function withDefaultFile(flags: Flags): Flags {
  const config = "controller-config.toml";
  const hasNoFile = flags["cloud-provider"] === "openstack" && (flags.config ?? flags["cloud-config"]) === undefined;
  return hasNoFile && existsSync(config) ? { ...flags, config } : flags;
}

/** Either flag turns the limit on, and the other then has the value that it has in Kubernetes' own programs. */
function rateLimit({ "kube-api-qps": qps, "kube-api-burst": burst }: Flags): ManagerOptions["rateLimit"] {
  if (qps === undefined ? !burst : qps <= 0) return undefined;
  return { qps: qps ?? 20, burst: burst || 30 };
}

export const DEFAULT_LEASES = { own: "cloud-controller-manager", lbaas: "berth-lbaas" };

const leaseName = (flags: Flags): string =>
  flags["leader-elect-resource-name"] ?? DEFAULT_LEASES[hasLbaasFile(flags) ? "lbaas" : "own"];

/** With the defaults that depend on other flags. */
export const effective = (flags: Flags): Flags => ({
  ...flags,
  "leader-elect-resource-name": leaseName(flags),
  "secure-port": flags["secure-port"] ?? (hasLbaasFile(flags) ? 0 : 10_258),
});

async function divide(
  selected: readonly ControllerDefinition[],
  flags: Flags,
): Promise<Division<ControllerDefinition>> {
  const file = flags["leader-migration-config"];
  const undivided = (...warnings: string[]) => ({ controllers: selected, warnings });
  if (!flags["enable-leader-migration"])
    return file === undefined
      ? undivided()
      : undivided("--leader-migration-config has no effect without --enable-leader-migration");
  if (!flags["leader-elect"])
    return undivided(
      "--enable-leader-migration has no effect with --leader-elect=false: every controller runs at once",
    );
  return divideControllers({ all: controllers, selected }, { file, mainLease: leaseName(flags) });
}

function election(flags: Flags): ManagerOptions["election"] {
  return {
    lease: {
      namespace: flags["leader-elect-resource-namespace"],
      name: leaseName(flags),
    },
    timings: {
      leaseDurationMs: flags["leader-elect-lease-duration"],
      renewDeadlineMs: flags["leader-elect-renew-deadline"],
      retryPeriodMs: flags["leader-elect-retry-period"],
    },
  };
}
