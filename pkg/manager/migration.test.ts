import { expect, it } from "vitest";
import { stringify } from "yaml";
import { problemsOf } from "../../test/support/config-files.ts";
import { tempFile } from "../../test/support/process.ts";
import { divideControllers } from "./migration.ts";

const all = [
  { name: "cloud-node-controller", alias: "cloud-node" },
  { name: "cloud-node-lifecycle-controller", alias: "cloud-node-lifecycle" },
  { name: "service-lb-controller", alias: "service" },
  { name: "endpoints-controller", alias: "endpoints", accompanies: "service" },
  { name: "node-route-controller", alias: "route" },
];
const [CCM, KCM] = ["cloud-controller-manager", "kube-controller-manager"];

const fileWith = (leaders, rest = {}) =>
  stringify({
    kind: "LeaderMigrationConfiguration",
    apiVersion: "controllermanager.config.k8s.io/v1",
    leaderName: "moving",
    controllerLeaders: Object.entries(leaders).map(([name, component]) => ({ name, component })),
    ...rest,
  });

async function divide(text?, selected = all) {
  const file = text && tempFile("migration.yaml", text);
  const { controllers, migration, warnings } = await divideControllers({ all, selected }, { file, mainLease: CCM });
  const aliases = (some) => some?.map(({ alias }) => alias).join(" ");
  return { main: aliases(controllers), lease: migration?.leaseName, moved: aliases(migration?.controllers), warnings };
}

it("by default shares with kube-controller-manager all that it also has", async () => {
  expect(await divide()).toEqual({
    main: "cloud-node",
    lease: "cloud-provider-extraction-migration",
    moved: "cloud-node-lifecycle service endpoints route",
    warnings: [],
  });
});

it.each([
  ["route", "service"],
  ["route-controller", "service-controller"],
  ["node-route-controller", "service-lb-controller"],
])("takes %s and %s for the same two controllers", async (route, service) => {
  expect(await divide(fileWith({ [route]: "*", [service]: CCM }))).toEqual({
    main: "cloud-node cloud-node-lifecycle",
    lease: "moving",
    moved: "service endpoints route",
    warnings: [],
  });
});

it.each(["v1beta1", "v1alpha1"])("reads %s, saved with CRLF and a byte-order mark", async (version) => {
  const text = fileWith(
    { route: CCM },
    { apiVersion: `controllermanager.config.k8s.io/${version}`, resourceLock: "leases" },
  );
  expect(await divide(`\ufeff${text.replaceAll("\n", "\r\n")}`)).toMatchObject({ moved: "route", warnings: [] });
});

it("leaves to another component what is given to it, and then the Lease too", async () => {
  expect(await divide(fileWith({ service: KCM, "node-lifecycle-controller": KCM }))).toEqual({
    main: "cloud-node cloud-node-lifecycle route",
    warnings: [
      expect.stringContaining(`the service controller does not run here, but in ${KCM}`),
      expect.stringContaining("the endpoints controller does not run here"),
    ],
  });
});

it("does not take the Lease for controllers that are turned off", async () => {
  expect(await divide(undefined, [all[0]])).toEqual({ main: "cloud-node", warnings: [] });
});

it("warns of a controller that nobody would run", async () => {
  const { warnings } = await divide(fileWith({ route: "*", nodeipam: CCM }));
  expect(warnings).toEqual([expect.stringContaining('berth has no controller "nodeipam"')]);
});

it.each([
  [fileWith({ servcie: KCM }), /:5: controllerLeaders\[0\]: "servcie" is no controller; did you mean service\?/],
  [fileWith({ route: CCM, "route-controller": KCM }), /route-controller is already given to cloud-controller-manager/],
  [fileWith({ route: "*" }, { leaderName: CCM }), /is the main Lease too/],
  [fileWith({ route: "*" }, { leaderName: "Two Words" }), /leaderName: expected a Lease's name/],
  [fileWith({ route: "*" }, { resourceLock: "endpoints" }), /resourceLock: expected leases/],
  [fileWith({ route: "*" }, { kind: "ConfigMap" }), /kind: expected LeaderMigrationConfiguration/],
  [fileWith({ route: "" }), /component: is missing/],
  [fileWith({ route: "*" }).replace('"*"', "*"), /in single quotes/],
])("refuses file %#, and says %s", async (text, problem) => {
  expect(await problemsOf(divide(text))).toEqual([expect.stringMatching(problem)]);
});
