import { parseAllDocuments } from "yaml";
import { template } from "../../hack/manifests/helm.ts";

export const documents = (text: string) =>
  parseAllDocuments(text).flatMap((document) => {
    if (document.errors.length > 0) throw document.errors[0];
    return document.toJS() ?? [];
  });

/** The objects that the chart gives for these values and a cluster ID. */
export async function render(values: object = {}, namespace?: string) {
  const all = documents(await template({ clusterID: "test", ...values }, [], namespace));
  const one = (kind: string, name = "berth-ccm") =>
    all.find((object) => object.kind === kind && object.metadata.name === name);
  return { all, one, pod: one("Deployment").spec.template };
}

/** A container's arguments as the kubelet passes them. It throws at a reference to a variable. */
export const passedArgs = ({ args }: { args: string[] }) =>
  args.map((arg) =>
    arg.replaceAll(/\$[$(]/g, (found) => {
      if (found === "$(") throw new Error(`Kubernetes would expand a variable in ${arg}`);
      return "$";
    }),
  );
