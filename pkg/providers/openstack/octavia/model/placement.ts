import type { OpenStackConfig, Placement } from "../../../../config/config.ts";
import { type Annotation, annotations as a } from "./annotations.ts";
import type { Reader } from "./reader.ts";
import type { SubnetChoice } from "./subnets.ts";

/** Where the load balancer's own address goes. With `portID`, the other two are unset. */
export interface VIPSettings {
  readonly portID?: string | undefined;
  readonly subnetID?: string | undefined;
  readonly networkID?: string | undefined;
}

export interface FloatingSettings {
  readonly networkID?: string | undefined;
  /** `chosenSubnets` applies it. */
  readonly subnet?: SubnetChoice | undefined;
  /** True also when the annotation is misspelt. */
  readonly keep: boolean;
}

export interface PlacementSettings {
  readonly vip: VIPSettings;
  /** Unset: members are on the subnet of the load balancer's address. */
  readonly memberSubnetID?: string | undefined;
  readonly floating: FloatingSettings;
}

/** The annotations, the class or `[LoadBalancer]`. */
type Layer = <T>(row: Annotation<T>, field: keyof Placement) => T | undefined;

function classLayer(reader: Reader, classes: OpenStackConfig["classes"]): Layer {
  const name = reader.given(a.class);
  const preset = name === undefined ? {} : classes.get(name);
  if (preset === undefined) {
    const known = [...classes.keys()].map((other) => JSON.stringify(other)).join(" or ");
    reader.refuse(a.class, known ? `expected ${known}` : "cloud.conf has no [LoadBalancerClass] section");
  }
  return (row, field) => reader.configured(row, preset?.[field], `LoadBalancerClass ${JSON.stringify(name)}`);
}

function subnetChoice(layer: Layer): SubnetChoice | undefined {
  const id = layer(a.floatingSubnetID, "floatingSubnetID");
  if (id !== undefined) return { kind: "id", id };
  const name = layer(a.floatingSubnet, "floatingSubnet");
  const tags = layer(a.floatingSubnetTags, "floatingSubnetTags");
  return name || tags ? { kind: "match", name, tags } : undefined;
}

function vipOf(layers: readonly Layer[]): VIPSettings {
  let networkID: string | undefined;
  for (const layer of layers) {
    networkID ??= layer(a.networkID, "networkID");
    const subnetID = layer(a.subnetID, "subnetID");
    // A subnet implies its network, so that of a weaker layer could only contradict it.
    if (subnetID !== undefined) return { subnetID, networkID };
  }
  return { networkID };
}

export function readPlacement(
  reader: Reader,
  config: Pick<OpenStackConfig, "loadBalancer" | "classes">,
): PlacementSettings {
  const own: Layer = (row) => reader.given(row);
  const preset = classLayer(reader, config.classes);
  const base: Layer = (row, field) =>
    reader.cancels(row) ? undefined : reader.configured(row, config.loadBalancer[field]);
  const layers = (row: Annotation<unknown>) => (row.class === "wins" ? [preset, own, base] : [own, preset, base]);
  const first = <T>(row: Annotation<unknown>, read: (layer: Layer) => T | undefined) =>
    layers(row).reduce<T | undefined>((found, layer) => found ?? read(layer), undefined);
  const pick = (row: Annotation<string>, field: keyof Placement) => first(row, (layer) => layer(row, field));

  const portID = reader.given(a.portID);
  return {
    vip: portID === undefined ? vipOf(layers(a.subnetID)) : { portID },
    memberSubnetID: pick(a.memberSubnetID, "memberSubnetID") ?? base(a.subnetID, "subnetID"),
    floating: {
      networkID: pick(a.floatingNetworkID, "floatingNetworkID"),
      subnet: first(a.floatingSubnet, subnetChoice),
      keep: reader.value(a.keepFloatingIP) || reader.isBad(a.keepFloatingIP),
    },
  };
}
