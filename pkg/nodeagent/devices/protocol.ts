import type { MethodDefinition } from "@grpc/grpc-js";
import protobuf from "protobufjs";

/**
 * The fields that berth uses of the kubelet's device plugin (v1beta1) and pod resources (v1) APIs. Only numbers and
 * types travel, so the names are berth's. It is text in a module so that the compiler ships it.
 */
const { root } = protobuf.parse(`
  syntax = "proto3";

  message Empty {}
  message Options { bool givesPreference = 2; }
  message Registration { string version = 1; string endpoint = 2; string resourceName = 3; Options options = 4; }

  message DeviceList {
    message NumaNode { int64 id = 1; }
    message Topology { repeated NumaNode nodes = 1; }
    message Device { string id = 1; string health = 2; Topology topology = 3; }
    repeated Device devices = 1;
  }

  message Choices {
    message Container { repeated string available = 1; repeated string required = 2; int32 size = 3; }
    repeated Container containers = 1;
  }

  message Selection {
    message Container { repeated string ids = 1; }
    repeated Container containers = 1;
  }

  message Allocation {
    message File { string containerPath = 1; string hostPath = 2; string permissions = 3; }
    message Container { map<string, string> variables = 1; repeated File files = 3; }
    repeated Container containers = 1;
  }

  message PodList {
    message Devices { repeated string ids = 2; }
    message Container { repeated Devices devices = 2; }
    message Pod { string name = 1; string namespace = 2; repeated Container containers = 3; }
    repeated Pod pods = 1;
  }
`);

export interface Messages {
  Empty: Record<string, never>;
  Options: { givesPreference: boolean };
  Registration: { version: string; endpoint: string; resourceName: string; options: Messages["Options"] };
  DeviceList: { devices: { id: string; health: "Healthy" | "Unhealthy"; topology?: { nodes: { id: number }[] } }[] };
  Choices: { containers: { available: string[]; required: string[]; size: number }[] };
  Selection: { containers: { ids: string[] }[] };
  Allocation: {
    containers: {
      variables: Record<string, string>;
      files: { containerPath: string; hostPath: string; permissions: string }[];
    }[];
  };
  PodList: { pods: { name: string; namespace: string; containers: { devices: { ids: string[] }[] }[] }[] };
}

function codec<Name extends keyof Messages>(name: Name) {
  const type = root.lookupType(name);
  return {
    encode: (message: Messages[Name]) => Buffer.from(type.encode(message).finish()),
    // With defaults filled in, whatever decodes has the declared shape.
    decode: (bytes: Buffer) => type.toObject(type.decode(bytes), { defaults: true, longs: Number }) as Messages[Name],
  };
}

function method<Request extends keyof Messages, Response extends keyof Messages>(
  path: string,
  requestName: Request,
  responseName: Response,
): MethodDefinition<Messages[Request], Messages[Response]> {
  const [request, response] = [codec(requestName), codec(responseName)];
  return {
    path,
    requestStream: false,
    responseStream: false,
    requestSerialize: request.encode,
    requestDeserialize: request.decode,
    responseSerialize: response.encode,
    responseDeserialize: response.decode,
  };
}

export const API_VERSION = "v1beta1";

export const register = method("/v1beta1.Registration/Register", "Registration", "Empty");
export const listPods = method("/v1.PodResourcesLister/List", "Empty", "PodList");
export const devicePlugin = {
  options: method("/v1beta1.DevicePlugin/GetDevicePluginOptions", "Empty", "Options"),
  watch: { ...method("/v1beta1.DevicePlugin/ListAndWatch", "Empty", "DeviceList"), responseStream: true },
  prefer: method("/v1beta1.DevicePlugin/GetPreferredAllocation", "Choices", "Selection"),
  allocate: method("/v1beta1.DevicePlugin/Allocate", "Selection", "Allocation"),
};
