import { stat } from "node:fs/promises";
import { join } from "node:path";
import { Client, credentials, type MethodDefinition } from "@grpc/grpc-js";
import { untilAborted } from "../../runtime/signals.ts";
import { portOf } from "./offers.ts";
import { listPods } from "./protocol.ts";

const CALL_MS = 10_000;
const LARGEST_ANSWER = 16 * 2 ** 20;

/** One call on a connection of its own, since a kept one would back off for minutes after a kubelet's restart. */
export async function call<Request, Response>(
  socket: string,
  { path, requestSerialize, responseDeserialize }: MethodDefinition<Request, Response>,
  request: Request,
  signal: AbortSignal,
): Promise<Response> {
  const client = new Client(`unix:${socket}`, credentials.createInsecure(), {
    "grpc.use_local_subchannel_pool": 1,
    "grpc.enable_channelz": 0,
    "grpc.max_receive_message_length": LARGEST_ANSWER,
  });
  const answer = new Promise<Response>((resolve, reject) => {
    const options = { deadline: Date.now() + CALL_MS };
    client.makeUnaryRequest(path, requestSerialize, responseDeserialize, request, options, (error, response) => {
      // Without the time that gRPC adds, which would make each failure look new.
      if (response === undefined) reject(new Error(`${socket}: ${error?.details.replace(/ \(\d{4}-[^)]*Z\)/, "")}`));
      else resolve(response);
    });
  });
  return untilAborted(answer, signal).finally(() => client.close());
}

export interface Usage {
  /** Differs after each start of the kubelet. */
  readonly kubelet: string;
  /** By port, as `namespace/name`. */
  readonly pods: ReadonlyMap<string, ReadonlySet<string>>;
}

/** Who holds which port, under whatever resource name. Throws if the kubelet cannot be asked. */
export async function askUsage(kubeletDir: string, signal: AbortSignal): Promise<Usage> {
  const socket = join(kubeletDir, "pod-resources/kubelet.sock");
  const answer = await call(socket, listPods, {}, signal);
  // After the call, so that a new kubelet's answer is never credited to the old one.
  const { ino, ctimeNs } = await stat(socket, { bigint: true });
  const pods = new Map<string, Set<string>>();
  for (const { namespace, name, containers } of answer.pods) {
    for (const id of containers.flatMap(({ devices }) => devices).flatMap(({ ids }) => ids)) {
      pods.set(portOf(id), (pods.get(portOf(id)) ?? new Set<string>()).add(`${namespace}/${name}`));
    }
  }
  return { kubelet: `${ino}/${ctimeNs}`, pods };
}
