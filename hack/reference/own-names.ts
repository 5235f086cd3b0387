import { interfacesFinalizer } from "../../pkg/apis/resources.ts";
import { FLOATING_NETWORK, INTERNAL, KEEP_FLOATING_IP, LBAAS_MANAGED } from "../../pkg/cloudprovider/annotations.ts";
import { INSTANCE_RECORD, UNMANAGED_LABEL } from "../../pkg/controllers/node/state.ts";
import { OWN_PREFIX, TAG_PREFIX } from "../../pkg/controllers/nodesync/guard.ts";
import { SYNCED_RECORD } from "../../pkg/controllers/nodesync/record.ts";
import { BACKEND, FINALIZER } from "../../pkg/controllers/service/claim.ts";
import { SERVED_BY } from "../../pkg/controllers/service/record.ts";
import { READY } from "../../pkg/controllers/service/writer.ts";
import { PLACEMENT } from "../../pkg/loadbalancer/record.ts";
import { ADDRESS_GROUP } from "../../pkg/loadbalancer/terms.ts";
import { RECORD } from "../../pkg/providers/openstack/octavia/record.ts";
import { code, table } from "./markdown.ts";

type Row = readonly [name: string, what: string, meaning: string];

const YOURS: readonly Row[] = [
  [
    BACKEND,
    "Service annotation",
    "`gateway` or `octavia`. A change [moves the Service](../services.md#moving-between-back-ends)",
  ],
  ["berth-ccm.dev/gateway", "`loadBalancerClass`", "Serve it through the gateways"],
  ["berth-ccm.dev/octavia", "`loadBalancerClass`", "Serve it through Octavia"],
  [
    ADDRESS_GROUP,
    "Service annotation",
    "On the gateways: `none` for an address of its own, or a group to [share one](../services.md#sharing-addresses) with",
  ],
  [
    LBAAS_MANAGED,
    "Service annotation",
    '`"false"` [keeps berth away](../services.md#which-services-berth-takes), unless a back end is named',
  ],
  [
    UNMANAGED_LABEL,
    "Node label",
    "With any value but `false`, berth [ignores the Node](../nodes.md#machines-from-elsewhere)",
  ],
];

const BERTHS: readonly Row[] = [
  [SERVED_BY, "Service annotation", "[Its back end and the cluster's ID](../services.md#stored-formats)"],
  [PLACEMENT, "Service annotation", "[Its addresses on the gateways](../services.md#stored-formats)"],
  [RECORD, "Service annotation", "[Its load balancer](../octavia.md#stored-formats)"],
  [READY, "Service condition", "[How the last attempt ended](../services.md#reading-a-services-state)"],
  [FINALIZER, "Service finalizer", "Holds it until its address is released"],
  [
    INSTANCE_RECORD,
    "Node annotation",
    "The server of a Node [without a providerID](../nodes.md#nodes-without-a-providerid)",
  ],
  [SYNCED_RECORD, "Node annotation", "[What Node sync has set](../node-sync.md#what-berth-changes)"],
  [
    `${OWN_PREFIX}/<name>`,
    "Node label, annotation or taint",
    "From [the server's metadata](../node-sync.md#what-to-write-on-the-server) or [a hook](../hooks.md#before-initialisation)",
  ],
  [`${TAG_PREFIX}/<tag>`, "Node label", "From [the server's tags](../node-sync.md#what-to-write-on-the-server)"],
  [
    "berth-ccm.dev/InitializationHeld",
    "Node condition",
    "[A hook](../hooks.md#who-holds-a-node) holds its initialisation",
  ],
  ["berth-ccm.dev/DeletionHeld", "Node condition", "[A hook](../hooks.md#who-holds-a-node) holds its deletion"],
  [
    interfacesFinalizer,
    "Finalizer on berth's own kinds",
    "Holds the object until [its ports are released](../interfaces.md#release)",
  ],
];

const listed = (rows: readonly Row[]) =>
  table(
    ["Name", "Is a", "Meaning"],
    rows.map(([name, ...rest]) => [code(name), ...rest]),
  );

/** The names that do not belong to Octavia's table. A test finds any in the source that the page lacks. */
export const ownNames = () => [
  "## What you set",
  listed(YOURS),
  `Of the [annotations for Octavia](#octavia-services), the gateways [also honour](../services.md#choosing-an-address)
${[INTERNAL, FLOATING_NETWORK, KEEP_FLOATING_IP].map(code).join(", ")}.`,
  "## What berth writes",
  listed(BERTHS),
  "[Nodes](../nodes.md#initialisation) has the standard labels and taints.",
];
