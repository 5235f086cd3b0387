import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { dashboard } from "./dashboard.ts";
import { CHART, ROOT, template } from "./helm.ts";
import { valuesSchema } from "./values-schema.ts";

const at = (path: string) => join(ROOT, "manifests", path);

/** A chart can read only its own folder, and npm packs no links, so it holds copies of these folders. */
const COPIED = ["crds", "monitoring"];

const sources = () => [
  { file: join(CHART, "values.schema.json"), text: valuesSchema() },
  { file: at("monitoring/dashboard.json"), text: dashboard() },
];

const copies = () =>
  COPIED.flatMap((folder) => readdirSync(at(folder)).map((name) => join(folder, name))).map((path) => ({
    file: join(CHART, "files", path),
    text: readFileSync(at(path), "utf8"),
  }));

const clusterID = "UNSET";
/** No valid ID, so berth-ccm refuses to start with it, and its message repeats this text. */
const PLACEHOLDER = "<the output of: kubectl -n default get service kubernetes -o jsonpath={.metadata.uid}>";

/** Plain YAML cannot follow berth.yaml, so it allows every feature. */
const features = {
  clusterID,
  interfaces: { enabled: true },
  podIPs: { enabled: true },
  nodeAgent: { enabled: true },
};
const rights = {
  ...features,
  leaderElection: { migration: true },
  config: { gateway: { backendLayer: "Pod" }, notifications: { sinks: [{ events: ["node.down", "cluster.load"] }] } },
};

interface Plain {
  readonly path: string;
  readonly values: object;
  readonly notes: readonly string[];
  readonly edit?: (text: string) => string;
}

const PLAIN: readonly Plain[] = [
  {
    path: "rbac.yaml",
    values: rights,
    notes: ["The rights of every feature. Drop those that you do not use, and add any other Lease that you name."],
    // The chart takes no ch-k8s-lbaas file, under which the Lease has this name.
    edit: (text) => text.replace('- "cloud-controller-manager"', '$&\n      - "berth-lbaas"'),
  },
  {
    path: "deployment.yaml",
    values: features,
    notes: [
      "Fill in --cluster-id and the image. With one control-plane Node, set replicas to 1.",
      "Before Kubernetes 1.27, remove unhealthyPodEvictionPolicy.",
      "Needs rbac.yaml and the cloud's credentials:",
      "  kubectl -n kube-system create secret generic cloud-config --from-file=cloud.conf",
      "For a gateway, put berth.yaml and the shared secret in the same Secret and add --config=/etc/berth/berth.yaml.",
    ],
    edit: (text) => text.replace(clusterID, PLACEHOLDER),
  },
  { path: "node/admission.yaml", values: features, notes: [] },
  { path: "node/rbac.yaml", values: features, notes: [] },
  {
    path: "node/daemonset.yaml",
    values: features,
    notes: [
      "Needs ../crds, the other files of this folder, and an image with berth-node, iproute2, nftables and ldd in it.",
      "Add the pod network, as in --cluster-cidr=10.244.0.0/16, or a pod gets no answer from a secondary address of its",
      "own Node. To keep the agent off Nodes that no InterfacePolicy selects, add a nodeSelector, on a label that no",
      "policy uses: the agent must still run while a Node's interfaces are released.",
    ],
  },
];

/** Each comes from the template of the same path. */
const plainFiles = () =>
  Promise.all(
    PLAIN.map(async ({ path, values, notes, edit = (text: string) => text }) => {
      const rendered = (await template(values, [path])).replaceAll(/^# Source: .*\n/gm, "").replaceAll(/\n{2,}/g, "\n");
      const head = ["Written from manifests/chart by `npm run generate:manifests`. Edit a copy.", ...notes];
      return {
        file: at(path),
        text: head.map((line) => `# ${line}\n`).join("") + edit(rendered.replace(/^---\n/, "")),
      };
    }),
  );

/** The generated files. Each stage reads from disk what the one before it gives. */
export const stages = [sources, copies, plainFiles];
