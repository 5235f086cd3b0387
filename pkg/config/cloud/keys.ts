import { choice, matching } from "../kinds.ts";
import { boolean, checked, cidrs, duration, integer, names, secret, text, usually } from "./key-types.ts";

/** The part of [Global] that clouds.yaml and a ch-k8s-lbaas file can also supply. */
export const loginKeys = {
  "auth-url": text("Keystone's URL, with or without /v3"),
  username: text("The user's name; needs a domain"),
  "user-id": text("The user's ID, instead of a name and domain"),
  password: secret("The user's password"),
  "tenant-id": text("The project's ID"),
  "tenant-name": text("The project's name; needs a domain"),
  "domain-id": text("Domain of both user and project, by ID"),
  "domain-name": text("Domain of both user and project, by name"),
  "user-domain-id": text("The user's domain, by ID"),
  "user-domain-name": text("The user's domain, by name"),
  "tenant-domain-id": text("The project's domain, by ID"),
  "tenant-domain-name": text("The project's domain, by name"),
  "application-credential-id": text("An application credential's ID"),
  "application-credential-name": text("An application credential's name; needs its user"),
  "application-credential-secret": secret("The application credential's secret"),
  "trust-id": text("The trust to act under"),
  "trustee-id": text("With a trust, replaces the user"),
  "trustee-password": secret("With a trust, replaces the password"),
  token: secret("An existing token, instead of a user"),
  region: text("Region of the endpoints to use, and the Nodes' region label"),
  "os-endpoint-type": text("Which endpoints to use: public (when unset), internal or admin"),
  "ca-file": text("PEM bundle that replaces the system's roots"),
  cafilecontents: text("That bundle's text, instead of a file"),
  "cert-file": text("Client certificate; needs key-file"),
  "key-file": text("The client certificate's key"),
  "tls-insecure": text("Exactly true turns certificate checks off"),
};

const placementKeys = {
  "subnet-id": text("Subnet of the load balancer's address"),
  "network-id": text("Network of the load balancer's address"),
  "member-subnet-id": text("Subnet on which members are reached"),
  "floating-network-id": text("External network that floating IPs come from"),
  "floating-subnet-id": text("Subnet that floating IPs come from"),
  "floating-subnet": text("Names of such subnets: a glob, or ~ and a regular expression; a leading ! negates"),
  "floating-subnet-tags": text("Tags of such subnets: any of them, or all after a leading &; a leading ! negates"),
};

const searchOrder = matching(
  /^(configDrive|metadataService)(\s*,\s*(configDrive|metadataService))?$/i,
  "configDrive, metadataService, or both with a comma between",
);

/** Every key of cloud.conf, by section. */
export const cloudKeys = {
  Global: {
    ...loginKeys,
    "use-clouds": boolean("Fill the login's unset keys from clouds.yaml"),
    "clouds-file": text("Path of clouds.yaml"),
    cloud: text("Which entry of clouds.yaml to use"),
  },
  LoadBalancer: {
    enabled: boolean("Run the service controller", true),
    "lb-version": checked("The load balancer API's version; only v2 exists", choice("v2")),
    "lb-provider": usually(
      "Octavia's provider; when empty, the cloud's default",
      "amphora",
      "amphorav2",
      "octavia",
      "ovn",
      "f5",
    ),
    "lb-method": usually(
      "How a pool picks a member; always SOURCE_IP_PORT with ovn",
      "ROUND_ROBIN",
      "LEAST_CONNECTIONS",
      "SOURCE_IP",
      "SOURCE_IP_PORT",
    ),
    ...placementKeys,
    "internal-lb": boolean("Make every Service internal, whatever its annotation"),
    "create-monitor": boolean("Give each pool a health monitor"),
    "monitor-delay": duration("Time between a monitor's probes", 5),
    "monitor-timeout": duration("Time that a probe may take", 3),
    "monitor-max-retries": integer("Good probes before a member counts as up", 1),
    "monitor-max-retries-down": integer("Failed probes before a member counts as down", 3),
    "manage-security-groups": boolean("Open the Nodes' security groups to each load balancer"),
    "node-selector": text("Labels that a Node needs to be a member, as key=value or key, with commas between"),
    "cascade-delete": boolean("Delete a load balancer and its parts in one call", true),
    "flavor-id": text("Octavia's flavor"),
    "availability-zone": text("Octavia's availability zone"),
    "enable-ingress-hostname": boolean("With the PROXY protocol, report a host name instead of an address"),
    "ingress-hostname-suffix": text("What follows the address in that host name", "nip.io"),
    "max-shared-lb": integer("Services per load balancer, its owner included", 2),
    "default-tls-container-ref": text("Certificate with which every Service terminates TLS"),
    "container-store": usually("Where certificates live; only Barbican's are checked", "barbican", "external"),
    "provider-requires-serial-api-calls": boolean("Create a load balancer's parts one call at a time"),
  },
  LoadBalancerClass: placementKeys,
  Networking: {
    "public-network-name": names("Networks whose addresses are a Node's ExternalIP"),
    "internal-network-name": names("Networks whose addresses are a Node's InternalIP; when unset, all others"),
    "ipv6-support-disabled": boolean("Leave IPv6 addresses off Nodes"),
    "address-sort-order": cidrs("CIDRs whose addresses come first on a Node, in this order"),
  },
  Route: { "router-id": text("Router that holds the routes to pods") },
  Metadata: {
    "search-order": checked("Checked but unused: berth reads no metadata", searchOrder, "configDrive,metadataService"),
    "request-timeout": duration("Time limit of every OpenStack request; 0 selects the default", 60),
  },
};

/** Of the volume and key plugins that share the file. They are skipped without a word. */
export const foreignSections = ["BlockStorage", "KeyManager"];

const volumes = "Ignored: it is for the volume plugin";

/** Keys of the in-tree provider that live files still hold, and what berth makes of them. */
export const inTreeKeys: Readonly<Record<string, Readonly<Record<string, string>>>> = {
  Global: {
    "secret-name":
      "Not supported: berth does not fetch the Secret. Mount it, and pass its `clouds.conf` as `--cloud-config`. berth stops if the file has no login of its own, and otherwise warns",
    "secret-namespace": "Not supported, like `secret-name`",
    "kubeconfig-path": "Ignored: it served only to fetch that Secret",
  },
  LoadBalancer: {
    "use-octavia": "Ignored: berth speaks only to Octavia, never to Neutron LBaaS. `false` draws a warning",
    "node-security-group": "Ignored: `manage-security-groups` makes a group for each Service",
  },
  BlockStorage: {
    "bs-version": volumes,
    "trust-device-path": volumes,
    "ignore-volume-az": volumes,
    "node-volume-attach-limit": volumes,
  },
};
