import type { Credentials } from "../../openstack/credentials.ts";
import type { OpenStackConfig, Placement } from "../config.ts";
import type { Findings } from "../findings.ts";
import { readText } from "../text.ts";
import { type CloudConf, readCloudConf, type Values } from "./cloud-conf.ts";
import { readClouds } from "./clouds-yaml.ts";
import { cloudKeys } from "./keys.ts";
import { Login, type LoginSource } from "./login-settings.ts";
import { readCredentials } from "./login.ts";

/** As much of a cloud.conf as could be read, so that the files that build on it can still be checked. */
export interface Cloud {
  readonly conf?: CloudConf | undefined;
  readonly auth?: Credentials | undefined;
}

export async function readCloud(file: string, env: NodeJS.ProcessEnv, findings: Findings): Promise<Cloud> {
  const text = await findings.attempt(readText(file));
  if (text === undefined) return {};
  const conf = readCloudConf(file, text, findings);
  return { conf, auth: conf.loginReadable ? await logIn(file, conf, env, findings) : undefined };
}

async function logIn(
  file: string,
  conf: CloudConf,
  env: NodeJS.ProcessEnv,
  findings: Findings,
): Promise<Credentials | undefined> {
  const { global, places } = conf;
  const own: LoginSource = {
    get: (key) => global[key],
    place: (key) => places.get(key) ?? `${file}: [Global] ${key}`,
    spell: (key) => key,
  };
  // OCCM also logs in from a file that only names a cloud.
  const implied = !places.has("use-clouds") && global.cloud !== undefined && global["auth-url"] === undefined;
  if (global["use-clouds"] || implied) {
    const clouds = await readClouds(conf, env, findings);
    const auth = clouds && (await readCredentials(new Login(own, ...clouds.sources), findings));
    return auth && { ...auth, endpoints: clouds?.endpoints };
  }
  for (const key of ["cloud", "clouds-file"] as const)
    if (global[key] !== undefined)
      findings.warn(places.get(key) ?? file, "is ignored; set use-clouds = true to read clouds.yaml");
  const auth = await readCredentials(new Login(own), findings);
  const secretName = places.get("secret-name");
  if (secretName === undefined) return auth;
  const unfetched = "berth does not fetch this Secret; mount it, and pass its clouds.conf as --cloud-config";
  if (auth === undefined) findings.problem(secretName, unfetched);
  // The in-tree provider laid the Secret over the file, and only if both keys were set.
  else if (places.has("secret-namespace")) findings.warn(secretName, unfetched);
  return auth;
}

function placement(values: Values<typeof cloudKeys.LoadBalancerClass>): Placement {
  return {
    subnetID: values["subnet-id"],
    networkID: values["network-id"],
    memberSubnetID: values["member-subnet-id"],
    floatingNetworkID: values["floating-network-id"],
    floatingSubnetID: values["floating-subnet-id"],
    floatingSubnet: values["floating-subnet"],
    floatingSubnetTags: values["floating-subnet-tags"],
  };
}

export function openStackConfig(auth: Credentials, conf: CloudConf, env: NodeJS.ProcessEnv): OpenStackConfig {
  const { networking, loadBalancer: lb } = conf;
  return {
    auth,
    networking: {
      publicNetworkNames: networking["public-network-name"],
      internalNetworkNames: networking["internal-network-name"],
      ipv6SupportDisabled: networking["ipv6-support-disabled"],
      addressSortOrder: networking["address-sort-order"],
    },
    loadBalancer: {
      ...placement(lb),
      enabled: lb.enabled,
      provider: lb["lb-provider"],
      method: lb["lb-method"],
      internal: lb["internal-lb"],
      monitor: {
        create: lb["create-monitor"],
        delayMs: lb["monitor-delay"],
        timeoutMs: lb["monitor-timeout"],
        maxRetries: lb["monitor-max-retries"],
        maxRetriesDown: lb["monitor-max-retries-down"],
      },
      manageSecurityGroups: lb["manage-security-groups"],
      nodeSelector: lb["node-selector"],
      cascadeDelete: lb["cascade-delete"],
      flavorID: lb["flavor-id"],
      availabilityZone: lb["availability-zone"],
      enableIngressHostname: lb["enable-ingress-hostname"],
      ingressHostnameSuffix: lb["ingress-hostname-suffix"],
      maxShared: lb["max-shared-lb"],
      defaultTLSContainerRef: lb["default-tls-container-ref"],
      containerStore: lb["container-store"] === "barbican" ? "barbican" : "external",
      serialAPICalls: lb["provider-requires-serial-api-calls"],
    },
    classes: new Map([...conf.classes].map(([name, values]) => [name, placement(values)])),
    route: { routerID: conf.route["router-id"] },
    requestTimeoutMs: conf.metadata["request-timeout"] || cloudKeys.Metadata["request-timeout"].initial,
    regionalProviderID: env.OS_CCM_REGIONAL === "true",
  };
}
