import { readFile } from "node:fs/promises";
import { join } from "node:path";
import { parse } from "yaml";
import { startSimulator } from "../simulator/simulator.ts";
import type { Settings } from "../simulator/world.ts";
import { defer } from "./cleanup.ts";
import { connect, passwordLogin, SERVICES, session } from "./cloud-api.ts";
import { createProject } from "./cloud-project.ts";
import { startProxy } from "./cloud-proxy.ts";

/** The simulator's settings mean nothing to the lab. */
export interface CloudOptions extends Partial<Settings> {
  /** Of the project's IPv4 subnet. Default: 10.0.0.0/16. */
  cidr?: string;
  /** Leaves out the network and the router, which take the lab some seconds. */
  bare?: boolean;
  /** For a caller that carries berth's calls itself: they bypass the proxy, and the simulator needs no socket. */
  direct?: boolean;
  /** How the helpers pass the time between two looks at a server. Default: they sleep. */
  pause?: (ms: number) => unknown;
}

async function openSimulator(settings: Partial<Settings>) {
  const simulator = await startSimulator(settings);
  defer(simulator.close);
  return { ...simulator, shared: false };
}

async function openLab() {
  const folder = process.env.BERTH_OPENSTACK_LAB;
  if (!folder) throw new Error("BERTH_OPENSTACK_LAB is not set; run `hack/lab/openstack.sh up` and name its folder");
  const read = async (file: string) => parse(await readFile(join(folder, file), "utf8"));
  const [ids, { clouds }] = await Promise.all([read("ids.json"), read("clouds.yaml")]);
  return {
    endpoints: ids.endpoints,
    adminPassword: String(clouds.admin.auth.password),
    publicNetwork: ids.public_network,
    publicSubnet: ids.public_subnet_v4,
    image: ids.image,
    exchange: undefined,
    world: undefined,
    provisioning: undefined,
    shared: true,
  };
}

/**
 * A fresh project on a new simulator or on the running lab, until `cleanUp`. Its `credentials` and `cloudConf()` lead
 * through a proxy that records calls and injects faults; `api` and the other helpers go to the cloud directly.
 */
export async function startCloud(kind: "simulator" | "lab", options: CloudOptions = {}) {
  const { cidr, bare, direct, pause, ...settings } = options;
  const site = kind === "lab" ? await openLab() : await openSimulator(settings);
  const connection = connect(site.endpoints, direct && site.exchange);
  defer(connection.close);
  const admin = session(connection, passwordLogin("admin", site.adminPassword));
  const proxy = await startProxy(connection);
  defer(proxy.close);
  const authURL = (direct ? connection.origin("keystone") : proxy.url("keystone")) + SERVICES.keystone.version;
  const context = { site, connection, admin, authURL, pause };
  const { calls, fault, clearFaults } = proxy;

  return {
    ...(await createProject(context, { cidr, bare })),
    /** Another project of the same cloud, behind the same proxy. */
    newProject: (options: Pick<CloudOptions, "cidr" | "bare"> = {}) => createProject(context, options),
    admin,
    connection,
    /** The simulator's settings and clock; undefined on the lab. */
    world: site.world,
    /** Holds, fails or finishes the simulated Octavia's work; undefined on the lab. */
    provisioning: site.provisioning,
    calls,
    writes: () => calls.filter(({ service, method }) => method !== "GET" && service !== "keystone"),
    clearCalls: () => void calls.splice(0),
    fault,
    clearFaults,
    get latencyMs() {
      return proxy.latencyMs;
    },
    set latencyMs(ms: number) {
      proxy.latencyMs = ms;
    },
  };
}

export type Cloud = Awaited<ReturnType<typeof startCloud>>;
