import { readFileSync } from "node:fs";
import { join } from "node:path";
import { setImmediate } from "node:timers/promises";
import type { NodeNetworkConfig, Scaler } from "../../pkg/apis/node-network-config.ts";
import { openLeaseFile } from "../../pkg/nodeagent/pool/lease-file.ts";
import { type PoolNic, Steward } from "../../pkg/nodeagent/pool/steward.ts";
import { testEnvironment } from "./environment.ts";
import { manualClock } from "./manual-clock.ts";
import { tempDir } from "./process.ts";

export const ip = (n: number) => `10.40.0.${n}`;
/** The pool's first addresses. The host has the one before them. */
export const ips = (count: number) => Array.from({ length: count }, (_, index) => ip(index + 2));
export const keyOf = (containerID: string, ifName = "eth0") => ({ network: "berth", containerID, ifName });

/** The agent's pool on a real lease file. The test plays the controller, the kubelet and the kernel. */
export async function createPoolScene(size = 4, scaler: Partial<Scaler> = {}) {
  const directory = tempDir();
  const clock = manualClock();
  const config = {
    metadata: { name: "worker", generation: 1 },
    spec: { requestedIPCount: size, releasedIPs: [] as string[] },
    status: {
      observedGeneration: 1,
      portID: "port",
      hostIP: ip(1),
      subnet: { cidr: "10.40.0.0/24" },
      scaler: { mode: "Dynamic", batchSize: 4, minFreePercent: 50, maxIPs: 250, ...scaler },
      ips: ips(size),
      conditions: [] as object[],
    },
  };
  const host = {
    routed: new Set<string>(),
    namespaces: new Set<string>(),
    /** What the data path serves. */
    wired: new Set<string>(),
    looks: 0,
    failure: "",
  };
  async function change(apply: () => unknown) {
    if (host.failure) throw new Error(host.failure);
    apply();
  }
  const datapath = {
    converge: ({ leased }) => change(() => Object.assign(host, { wired: new Set(leased), looks: host.looks + 1 })),
    add: (address: string) => change(() => host.wired.add(address)),
    remove: (address: string) => change(() => host.wired.delete(address)),
    clear: () => change(() => host.wired.clear()),
  };
  const podHost = { routed: async () => new Set(host.routed), hasNamespace: async (path) => host.namespaces.has(path) };

  async function start() {
    const env = testEnvironment(clock);
    const steward = new Steward(
      { store: await openLeaseFile(directory, env), host: podHost, datapath, wake() {} },
      env,
    );
    return { env, steward, pool: steward.pool };
  }

  const scene = {
    ...(await start()),
    directory,
    file: join(directory, "leases.json"),
    clock,
    config,
    host,
    nic: { portID: "port", state: "Present", link: "ens4" } as PoolNic | undefined,
    configExists: true,
    /** The live pods by name, each with the address that it reports. */
    pods: new Map<string, string | undefined>(),

    restart: async () => void Object.assign(scene, await start()),
    onDisk: () => JSON.parse(readFileSync(scene.file, "utf8")),

    /** Runs a review and, unless told that the write fails, takes its spec. */
    async review({ write = true } = {}) {
      const reported = [...scene.pods].flatMap(([pod, address]) => (address ? [{ pod, address }] : []));
      const review = await scene.steward.review({
        nic: scene.nic,
        config: scene.configExists ? (structuredClone(config) as unknown as NodeNetworkConfig) : undefined,
        pods: { count: scene.pods.size, reported },
      });
      if (write && review.spec) {
        config.spec = { ...review.spec, releasedIPs: [...review.spec.releasedIPs] };
        config.metadata.generation++;
      }
      return review;
    },
    async reviewAfter(ms: number, options = {}) {
      clock.advance(ms);
      return scene.review(options);
    },
    publish(addresses: string[], observedGeneration = config.metadata.generation) {
      Object.assign(config.status, { ips: addresses, observedGeneration });
    },

    /** Resolves to the address, or to why there is none. It stays pending while the ADD waits. */
    async add(containerID: string, pod = containerID, signal = new AbortController().signal) {
      const answer = await scene.pool.add(keyOf(containerID), { pod, netns: `/run/netns/${containerID}` }, signal);
      return answer.kind === "leased" ? answer.address : answer.why;
    },
    /** Resolves once the requests made so far have had their turn. */
    async drain() {
      await scene.pool.check(keyOf("nobody"));
      await setImmediate();
    },
    /** Like `add`, but lets the ADD's whole wait pass if it gets no address at once. */
    async addOrGiveUp(containerID: string, pod = containerID) {
      const answer = scene.add(containerID, pod);
      await scene.drain();
      if (scene.pool.waitingAdds.length > 0) clock.advance(10_000);
      return answer;
    },
    metrics: () => scene.env.metrics.metrics(),
  };
  await scene.review();
  return scene;
}
