import { BadReplyError, type ServiceName } from "../../openstack/errors.ts";
import { type Area, fail, pass, skipped, worded } from "./check.ts";
import { checkExtensions } from "./extensions.ts";
import { checkNetworks } from "./networks.ts";
import { checkOctavia } from "./octavia.ts";
import { checkNeutronQuotas } from "./quotas.ts";
import { checkServers } from "./servers.ts";
import { makesPorts, type Site, weightOf } from "./site.ts";

export const CLOUD_AREAS: readonly Area[] = ["catalog", "features", "networks", "servers", "quotas"];

/** Each service is asked once before anything more, so that one that is down is one failure. */
export async function checkCloud(given: Site): Promise<void> {
  const offered = await checkCatalog(given);
  if (!offered) return;
  const site = offered.has("octavia") ? given : { ...given, uses: { ...given.uses, octavia: undefined } };
  await Promise.all([
    offered.has("neutron") && checkNeutron(site),
    offered.has("nova") && checkNova(site),
    offered.has("octavia") && checkOctavia(site),
  ]);
}

function servicesOf(site: Site): ServiceName[] {
  const { uses, openstack } = site;
  const { defaultTLSContainerRef, containerStore } = openstack.loadBalancer;
  const wanted: readonly (readonly [ServiceName, boolean])[] = [
    ["neutron", makesPorts(site) || uses.nodes || uses.podIPs || uses.routerID !== undefined],
    ["nova", uses.nodes || uses.interfaces],
    ["octavia", uses.octavia !== undefined],
    ["barbican", uses.octavia !== undefined && defaultTLSContainerRef !== undefined && containerStore === "barbican"],
  ];
  return wanted.flatMap(([service, used]) => (used ? service : []));
}

const WITHOUT: Partial<Record<ServiceName, string>> = {
  octavia: "configure gateways, or set enabled=false under [LoadBalancer]",
  barbican: "remove default-tls-container-ref, or set container-store=external",
};

/** Resolves to the services that are needed and offered. A wrong region or interface loses all, and is one failure. */
async function checkCatalog(site: Site): Promise<ReadonlySet<ServiceName> | undefined> {
  const { checks, cloud, uses } = site;
  const found = await checks.read("catalog", "all", (signal) =>
    Promise.all(
      servicesOf(site).map(async (service) => {
        const entry = await cloud.endpoint(service, signal).catch((error: unknown) => {
          if (error instanceof BadReplyError) return error;
          throw error;
        });
        return { service, entry };
      }),
    ),
  );
  if (!found) return undefined;
  const offered = new Set(found.filter(({ entry }) => entry instanceof URL).map(({ service }) => service));
  const lostAll = offered.size === 0 && found.length > 0;
  for (const { service, entry } of lostAll ? found.slice(0, 1) : found) {
    if (entry instanceof URL) checks.add("catalog", service, pass(entry.href));
    else if (service === "octavia" && uses.octavia === "on request")
      checks.add("catalog", service, skipped("not offered, so the gateways serve every Service"));
    else {
      const without = WITHOUT[service];
      const message = without ? `${entry.message}; to do without it, ${without}` : entry.message;
      checks.add("catalog", service, weightOf(site, service)(worded("fail", message, "correct the catalog's entry")));
    }
  }
  const lacks = (service: ServiceName) => found.some((one) => one.service === service) && !offered.has(service);
  if (lacks("neutron")) checks.skip(["features", "networks", "quotas"], "neutron is not in the catalog");
  if (lacks("nova")) checks.skip(["servers"], "nova is not in the catalog");
  return offered;
}

async function checkNeutron(site: Site): Promise<void> {
  const { checks, cloud } = site;
  const extensions = await checks.read("features", "neutron", (signal) => cloud.neutron.extensions(signal));
  if (!extensions) return checks.skip(["networks", "quotas"], "neutron could not be asked");
  checkExtensions(site, extensions);
  await Promise.all([checkNetworks(site), checkNeutronQuotas(site, extensions)]);
}

async function checkNova(site: Site): Promise<void> {
  const { checks, cloud, uses } = site;
  const servers = await checks.read("servers", "nova", (signal) => cloud.nova.listServers(signal));
  if (!servers) return;
  await checkServers(site, servers);
  if (!uses.nodeSync) return;
  await checks.run("features", "nova", async (signal) =>
    (await cloud.nova.showsTags(signal))
      ? pass("has microversion 2.26")
      : fail("lacks microversion 2.26, so no Node would be initialised", "set nodeSync.enabled to false"),
  );
}
