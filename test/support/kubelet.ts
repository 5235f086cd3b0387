import { mkdirSync, readdirSync, rmSync } from "node:fs";
import { join } from "node:path";
import { promisify } from "node:util";
import { Client, credentials, type handleUnaryCall, Server, ServerCredentials, status } from "@grpc/grpc-js";
import { call } from "../../pkg/nodeagent/devices/kubelet.ts";
import { devicePlugin, listPods, type Messages, register } from "../../pkg/nodeagent/devices/protocol.ts";
import { defer } from "./cleanup.ts";
import { tempDir } from "./process.ts";

export async function listen(server: Server, socket: string) {
  await promisify(server.bindAsync.bind(server))(`unix:${socket}`, ServerCredentials.createInsecure());
  return server;
}

/** The kubelet's side of the device plugin and pod resources APIs, on real gRPC sockets. */
export class KubeletStandIn {
  readonly dir = tempDir();
  readonly registrations: Messages["Registration"][] = [];
  /** Every list that was received, by resource name. Forgotten when the watch ends. */
  readonly lists = new Map<string, Messages["DeviceList"]["devices"][]>();
  /** The device IDs of each pod in the namespace `default`. */
  readonly pods = new Map<string, string[]>();
  /** If set, registrations are refused with this text. */
  refusal: string | undefined;
  /** Runs while a question about pods waits for its answer. */
  whenAsked: () => unknown = () => {};
  #closers: (() => void)[] = [];

  constructor() {
    for (const folder of ["device-plugins", "pod-resources"]) mkdirSync(join(this.dir, folder));
    defer(() => this.stop());
  }

  /** Like the real one, it first removes every plugin's socket. */
  async start() {
    for (const socket of this.sockets()) rmSync(join(this.dir, "device-plugins", socket));
    const accept: handleUnaryCall<Messages["Registration"], Messages["Empty"]> = ({ request }, answer) => {
      if (this.refusal) return answer({ code: status.UNKNOWN, details: this.refusal });
      this.registrations.push(request);
      this.#watch(request.resourceName);
      answer(null, {});
    };
    const list: handleUnaryCall<Messages["Empty"], Messages["PodList"]> = (_, answer) => {
      const pods = [...this.pods].map(([name, ids]) => ({
        name,
        namespace: "default",
        containers: [{ devices: [{ ids }] }],
      }));
      Promise.resolve(this.whenAsked()).then(() => answer(null, { pods }), answer);
    };
    const [plugins, resources] = [new Server(), new Server()];
    plugins.addService({ register }, { register: accept });
    resources.addService({ listPods }, { listPods: list });
    this.#closers.push(
      () => plugins.forceShutdown(),
      () => resources.forceShutdown(),
    );
    await listen(plugins, join(this.dir, "device-plugins/kubelet.sock"));
    await listen(resources, join(this.dir, "pod-resources/kubelet.sock"));
    return this;
  }

  stop() {
    for (const close of this.#closers.splice(0)) close();
    this.lists.clear();
  }

  sockets() {
    return readdirSync(join(this.dir, "device-plugins")).filter((name) => name !== "kubelet.sock");
  }

  /** The latest list, as health by device ID. */
  health(resourceName: string) {
    const devices = this.lists.get(resourceName)?.at(-1);
    return devices && Object.fromEntries(devices.map(({ id, health }) => [id, health]));
  }

  async allocate(resourceName: string, ...ids: string[]) {
    const request = { containers: [{ ids }] };
    return (await call(this.#socket(resourceName), devicePlugin.allocate, request, AbortSignal.timeout(20_000)))
      .containers[0];
  }

  async prefer(resourceName: string, choice: Messages["Choices"]["containers"][number]) {
    const request = { containers: [choice] };
    return (await call(this.#socket(resourceName), devicePlugin.prefer, request, AbortSignal.timeout(20_000)))
      .containers[0]?.ids;
  }

  #socket(resourceName: string) {
    const registration = this.registrations.findLast((one) => one.resourceName === resourceName);
    if (!registration) throw new Error(`${resourceName} is not registered`);
    return join(this.dir, "device-plugins", registration.endpoint);
  }

  #watch(resourceName: string) {
    const { path, requestSerialize, responseDeserialize } = devicePlugin.watch;
    const options = { "grpc.use_local_subchannel_pool": 1 };
    const client = new Client(`unix:${this.#socket(resourceName)}`, credentials.createInsecure(), options);
    const stream = client.makeServerStreamRequest(path, requestSerialize, responseDeserialize, {});
    const lists: Messages["DeviceList"]["devices"][] = [];
    this.lists.set(resourceName, lists);
    stream.on("data", ({ devices }) => lists.push(devices));
    stream.on("error", () => {
      client.close();
      if (this.lists.get(resourceName) === lists) this.lists.delete(resourceName);
    });
    this.#closers.push(() => stream.cancel());
  }
}
