import { closest, distance } from "fastest-levenshtein";
import { check, field, list, section } from "../config/document/schema.ts";
import { readYAML } from "../config/document/yaml.ts";
import { Findings } from "../config/findings.ts";
import { choice, matching, text } from "../config/kinds.ts";
import type { Named } from "./selection.ts";

/** The controllers that run only under a second Lease, which they share with kube-controller-manager's. */
export interface Migration<T> {
  readonly leaseName: string;
  readonly controllers: readonly T[];
}

export interface Division<T> {
  /** Those that run under the main Lease. */
  readonly controllers: readonly T[];
  /** Absent if nothing would run under its Lease: holding that would only stop kube-controller-manager's controllers. */
  readonly migration?: Migration<T> | undefined;
  readonly warnings: readonly string[];
}

interface Leaders {
  readonly leaderName: string;
  readonly controllerLeaders: readonly { readonly name: string; readonly component: string }[];
}

const OURS = ["cloud-controller-manager", "*"];
/** Few, since kube-controller-manager has controllers with names much like berth's. */
const MOST_SLIPS = 2;

const DEFAULT: Leaders = {
  leaderName: "cloud-provider-extraction-migration",
  controllerLeaders: ["route", "service", "cloud-node-lifecycle"].map((name) => ({ name, component: "*" })),
};

const leaseName = matching(
  /^[a-z0-9]([a-z0-9.-]{0,251}[a-z0-9])?$/,
  "a Lease's name: lower-case letters, digits, dashes and dots",
);

const schema = section({
  apiVersion: field(choice(...["v1", "v1beta1", "v1alpha1"].map((v) => `controllermanager.config.k8s.io/${v}`))),
  kind: field(choice("LeaderMigrationConfiguration")),
  leaderName: field(leaseName),
  resourceLock: field(choice("leases", "endpointsleases", "configmapsleases")).optional(),
  controllerLeaders: list(section({ name: field(text), component: field(text) }), '[{ name: route, component: "*" }]'),
});

/** Releases of Kubernetes have spelt one controller `route`, `route-controller` and `node-route-controller`. */
const spellings = ({ name, alias }: Named): string[] => [alias, name, `${alias}-controller`];

/**
 * Divides the selected controllers between the two Leases and other components, as `file` says, or else as Kubernetes
 * does by default. Throws ConfigError.
 */
export async function divideControllers<T extends Named>(
  { all, selected }: { readonly all: readonly T[]; readonly selected: readonly T[] },
  { file, mainLease }: { readonly file: string | undefined; readonly mainLease: string },
): Promise<Division<T>> {
  const findings = new Findings();
  const read = file === undefined ? DEFAULT : await readLeaders(file, all, findings);
  if (read?.leaderName === mainLease)
    findings.problem(
      file ?? "--enable-leader-migration",
      `${mainLease} is the main Lease too; the two need different names`,
    );
  const { config: leaders, warnings } = findings.conclude(read);

  const componentOf = (controller: T): string | undefined => {
    const leading = all.find(({ alias }) => alias === controller.accompanies) ?? controller;
    return leaders.controllerLeaders.find(({ name }) => spellings(leading).includes(name))?.component;
  };
  const placed = selected.map((controller) => ({ controller, component: componentOf(controller) }));
  const migrating = placed.flatMap(({ controller, component = "" }) => (OURS.includes(component) ? controller : []));
  const elsewhere = placed.flatMap(({ controller, component = "*" }) =>
    OURS.includes(component)
      ? []
      : `${file}: the ${controller.alias} controller does not run here, but in ${component}`,
  );
  return {
    controllers: placed.flatMap(({ controller, component }) => (component === undefined ? controller : [])),
    migration: migrating.length > 0 ? { leaseName: leaders.leaderName, controllers: migrating } : undefined,
    warnings: [...warnings, ...elsewhere],
  };
}

async function readLeaders(file: string, all: readonly Named[], findings: Findings): Promise<Leaders | undefined> {
  const document = await readYAML(file, findings);
  const leaders = document && check(document, schema, "lenient", findings);
  if (!leaders) return undefined;
  const components = new Map<Named, string>();
  for (const [index, { name, component }] of leaders.controllerLeaders.entries()) {
    const place = document.place(["controllerLeaders", index]);
    const controller = all.find((one) => spellings(one).includes(name));
    const meant = closest(name, all.flatMap(spellings));
    if (controller) {
      const earlier = components.get(controller) ?? component;
      if (earlier !== component) findings.problem(place, `${name} is already given to ${earlier}; keep one entry`);
      components.set(controller, component);
    } else if (distance(name, meant) <= MOST_SLIPS) {
      // Passed over, the controller would run under the main Lease, beside kube-controller-manager's.
      findings.problem(place, `${JSON.stringify(name)} is no controller; did you mean ${meant}?`);
    } else if (OURS.includes(component)) {
      findings.warn(
        place,
        `berth has no controller ${JSON.stringify(name)}, so nothing runs it while berth holds the Lease`,
      );
    }
  }
  return leaders;
}
