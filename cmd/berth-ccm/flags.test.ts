import { expect, it } from "vitest";
import { readCommandLine } from "../../pkg/config/flags/command-line.ts";
import { controllers } from "../../pkg/controllers/all.ts";
import { selectControllers } from "../../pkg/manager/selection.ts";
import { deployments } from "../../test/support/deployments.ts";
import { clusterCIDRs, conflicts, routeProblems } from "./conflicts.ts";
import { program } from "./flags.ts";

function read(...args) {
  const commandLine = readCommandLine(program, args);
  if (commandLine.kind !== "flags") throw new Error("it only answered");
  return commandLine;
}

it.each(Object.entries(deployments))("takes the arguments of %s", (_, args) => {
  const { flags, problems } = read(...args);
  expect([...problems, ...conflicts(flags, [])]).toEqual([]);
  expect(selectControllers(controllers, flags.controllers, false)).toEqual(controllers);
});

it("accepts what means nothing to it, and empty values that a template left", () => {
  const args = `--allocate-node-cidrs --cidr-allocator-type=RangeAllocator --allow-untagged-cloud=true
    --external-cloud-volume-plugin openstack --node-sync-period=0s --feature-gates=A=true,B=false --profiling=false
    --kube-api-content-type=application/json --contention-profiling --log-flush-frequency=5s --webhooks=-a
    --webhook-secure-port=0 --webhook-bind-address=:: --address=127.0.0.1 --port=0 --min-resync-period=12h
    --controller-start-interval=0s --leader-elect-resource-lock=leases --authentication-tolerate-lookup-failure
    --vmodule=a=2 --concurrent-node-status-updates=0 --tls-min-version= --tls-cipher-suites= --user-agent=`;
  const { flags, problems } = read(...args.split(/\s+/));
  expect([problems, flags["tls-min-version"], flags["user-agent"]]).toEqual([[], "VersionTLS12", []]);
});

it("refuses a lock that the other manager would not see", () => {
  expect(read("--leader-elect-resource-lock=endpoints").problems).toEqual([expect.stringContaining("expected leases")]);
});

it.each([
  ["10.244.1.0/16", ["10.244.0.0/16"], undefined],
  ["FD00::/56, 10.244.0.0/16", ["fd00::/56", "10.244.0.0/16"], undefined],
  ["", [], "missing"],
  ["10.244.0.0", [], "expected a CIDR"],
  ["10.1.0.0/16,10.2.0.0/16", [], "expected a CIDR"],
  ["10.1.0.0/16,fd00::/200", [], "expected a CIDR"],
])("reads --cluster-cidr=%s as %j, and minds a bad one only where there is a router", (written, cidrs, problem) => {
  const problems = (routerID, ...args) => {
    const config = { openstack: { route: { routerID } } } as Parameters<typeof routeProblems>[1];
    return routeProblems(read(`--cluster-cidr=${written}`, ...args).flags, config);
  };
  expect(clusterCIDRs(read(`--cluster-cidr=${written}`).flags)).toEqual(cidrs);
  expect(problems("router")).toEqual(problem ? [expect.stringContaining(problem)] : []);
  expect([...problems(undefined), ...problems("router", "--configure-cloud-routes=false")]).toEqual([]);
});
