import { mkdirSync, renameSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { type handleUnaryCall, Server, status } from "@grpc/grpc-js";
import protobuf from "protobufjs";
import { call } from "../../pkg/nodeagent/devices/kubelet.ts";
import { defer } from "./cleanup.ts";
import { listen } from "./kubelet.ts";
import { startCommand, tempDir } from "./process.ts";

/** The least of the container runtime interface that gets a kubelet as far as creating a container. */
const { root } = protobuf.parse(`
  syntax = "proto3";
  message Empty {}
  message Version { string version = 1; string name = 2; string runtimeVersion = 3; string apiVersion = 4; }
  message Status {
    message Condition { string type = 1; bool status = 2; }
    message Runtime { repeated Condition conditions = 1; }
    Runtime status = 1;
  }
  message ImageFsInfo {
    message ID { string mountpoint = 1; }
    message Count { uint64 value = 1; }
    message Filesystem { int64 timestamp = 1; ID id = 2; Count usedBytes = 3; Count usedInodes = 4; }
    repeated Filesystem images = 1;
    repeated Filesystem containers = 2;
  }
  message ImageStatus { message Image { string id = 1; uint64 size = 4; } Image image = 1; }
  message RunPodSandbox { string id = 1; }
  message PodSandboxStatus {
    message Metadata { string name = 1; string uid = 2; string namespace = 3; }
    message Sandbox { string id = 1; Metadata metadata = 2; int64 createdAt = 4; }
    Sandbox status = 1;
  }
  message CreateContainer {
    message Variable { string key = 1; string value = 2; }
    message Device { string containerPath = 1; string hostPath = 2; string permissions = 3; }
    message Config { repeated Variable envs = 6; repeated Device devices = 8; }
    Config config = 2;
  }
  message Allocatable {
    message Node { int64 id = 1; }
    message Topology { repeated Node nodes = 1; }
    message Devices { string resourceName = 1; repeated string ids = 2; Topology topology = 3; }
    repeated Devices devices = 1;
  }
`);

function method(path: string, request: string, response: string) {
  const encode = (name: string) => (message: object) => Buffer.from(root.lookupType(name).encode(message).finish());
  const decode = (name: string) => (bytes: Buffer) => {
    const type = root.lookupType(name);
    return type.toObject(type.decode(bytes), { arrays: true, longs: Number });
  };
  return {
    path,
    requestStream: false,
    responseStream: false,
    requestSerialize: encode(request),
    requestDeserialize: decode(request),
    responseSerialize: encode(response),
    responseDeserialize: decode(response),
  };
}

const FILESYSTEM = { timestamp: 1, id: { mountpoint: "/var/lib/kubelet" }, usedBytes: {}, usedInodes: {} };
const ANSWERS = {
  "RuntimeService/Version": { version: "0.1.0", name: "none", runtimeVersion: "1.0.0", apiVersion: "v1" },
  "RuntimeService/Status": {
    status: { conditions: ["RuntimeReady", "NetworkReady"].map((type) => ({ type, status: true })) },
  },
  "RuntimeService/ListPodSandbox": {},
  "RuntimeService/ListContainers": {},
  "RuntimeService/RunPodSandbox": { id: "sandbox" },
  "RuntimeService/PodSandboxStatus": {
    status: { id: "sandbox", metadata: { name: "a", uid: "a", namespace: "a" }, createdAt: 1 },
  },
  "ImageService/ListImages": {},
  "ImageService/ImageStatus": { image: { id: "image", size: 1 } },
  "ImageService/ImageFsInfo": { images: [FILESYSTEM], containers: [FILESYSTEM] },
};

/** A runtime that runs nothing. Resolves to the list in which it keeps the containers that it is asked for. */
async function startRuntime(socket: string) {
  const server = new Server();
  const containers: unknown[] = [];
  const serve = (
    name: string,
    request: string,
    response: string,
    handle: handleUnaryCall<{ config?: unknown }, object>,
  ) => server.addService({ handle: method(`/runtime.v1.${name}`, request, response) }, { handle });
  for (const [name, message] of Object.entries(ANSWERS)) {
    const type = name.includes("/List") ? "Empty" : name.replace(/.*\//, "");
    serve(name, "Empty", type, (_, answer) => answer(null, message));
  }
  serve("RuntimeService/CreateContainer", "CreateContainer", "Empty", ({ request }, answer) => {
    containers.push(request.config);
    answer({ code: status.UNIMPLEMENTED, details: "this runtime runs nothing" });
  });
  defer(() => server.forceShutdown());
  await listen(server, socket);
  return containers;
}

/**
 * A kubelet sets sysctls and cgroups, and keeps its plugins in /var/lib/kubelet whatever --root-dir says. So it gets
 * namespaces with no network, in which those and the root are read-only and that path is a temporary folder.
 */
const CONFINED = `
  set -eu
  for folder in /var/lib /var/log /run; do mount -t tmpfs none "$folder"; done
  mkdir /var/lib/kubelet
  mount --bind "$1" /var/lib/kubelet
  mount --bind /proc/sys /proc/sys
  system=$(findmnt --submounts --list --noheadings --output TARGET /sys)
  for folder in / /proc/sys $system; do mount -o remount,bind,ro "$folder"; done
  # It leaves alone the settings that already have the values it wants.
  for setting in vm/overcommit_memory=1 vm/panic_on_oom=0 kernel/panic=10 kernel/panic_on_oops=1 \\
    kernel/keys/root_maxkeys=1000000 kernel/keys/root_maxbytes=25000000; do
    copy=$(mktemp -p /run)
    echo "\${setting#*=}" >"$copy"
    mount --bind "$copy" "/proc/sys/\${setting%=*}"
  done
  ip link set lo up
  exec kubelet --config /var/lib/kubelet/config.json --hostname-override node --v 2
`;

const CONFIG = {
  apiVersion: "kubelet.config.k8s.io/v1beta1",
  kind: "KubeletConfiguration",
  containerRuntimeEndpoint: "unix:///var/lib/kubelet/runtime.sock",
  staticPodPath: "/var/lib/kubelet/static",
  volumePluginDir: "/var/lib/kubelet/volume-plugins",
  enableServer: false,
  healthzPort: 0,
  authentication: { webhook: { enabled: false } },
  authorization: { mode: "AlwaysAllow" },
  cgroupsPerQOS: false,
  enforceNodeAllocatable: [],
  failSwapOn: false,
  failCgroupV1: false,
  localStorageCapacityIsolation: false,
  makeIPTablesUtilChains: false,
  imageGCHighThresholdPercent: 100,
  evictionHard: { "memory.available": "0%" },
  oomScoreAdj: 1000,
  resolvConf: "",
};

/** The real kubelet, with no API server: its pods are static ones. Needs root. */
export async function realKubelet(path: string) {
  const dir = tempDir();
  mkdirSync(join(dir, "static"));
  writeFileSync(join(dir, "config.json"), JSON.stringify(CONFIG));
  const namespaces = ["--net", "--mount", "--uts", "--pid", "--fork", "--kill-child", "--mount-proc"];
  const manifest = (name: string) => join(dir, "static", `${name}.json`);
  return {
    dir,
    containers: await startRuntime(join(dir, "runtime.sock")),
    /** Stop it with SIGKILL: unshare passes on no other signal. */
    start: () => startCommand("unshare", [...namespaces, "sh", "-c", CONFINED, "sh", dir], { env: { PATH: path } }),
    /** The healthy devices, one to an item. */
    async allocatable() {
      const ask = method("/v1.PodResourcesLister/GetAllocatableResources", "Empty", "Allocatable");
      return (await call(join(dir, "pod-resources/kubelet.sock"), ask, {}, AbortSignal.timeout(20_000))).devices;
    },
    addPod(name: string, limits: Record<string, number>) {
      const spec = { hostNetwork: true, containers: [{ name, image: "none:1", resources: { limits } }] };
      writeFileSync(join(dir, "draft"), JSON.stringify({ apiVersion: "v1", kind: "Pod", metadata: { name }, spec }));
      renameSync(join(dir, "draft"), manifest(name));
    },
    removePod: (name: string) => rmSync(manifest(name)),
  };
}
