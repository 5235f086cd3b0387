import { expect, it } from "vitest";
import { endpointsMembers, sliceMembers } from "./members.ts";

const object = (fields): never => ({ metadata: { namespace: "shop" }, ...fields }) as never;

it.each([
  [undefined, [false]],
  [{ ready: true, serving: false, terminating: true }, [false]],
  [{ ready: false }, []],
  [{ ready: false, serving: true, terminating: true }, [true]],
  [{ ready: false, serving: false, terminating: true }, []],
])("an endpoint with the conditions %j gives members that drain: %j", (conditions, draining) => {
  const members = sliceMembers(object({ endpoints: [{ addresses: ["10.1.0.1"], conditions }] }));
  expect(members.map((member) => member.draining)).toEqual(draining);
});

it("leaves out host names, further addresses and ports without a usable number", () => {
  const endpoints = [{ addresses: ["db.example.test"] }, { addresses: ["FD00:0::1", "fd00::2"] }];
  const ports = [{ port: 80 }, { name: "all" }, { name: "huge", port: 70_000 }];
  expect(sliceMembers(object({ endpoints, ports }))).toEqual([
    { address: "fd00::1", draining: false, ports: new Map([["", 80]]) },
  ]);
  expect(sliceMembers(object({ endpoints: null, ports: null }))).toEqual([]);
});

it("reads every subset of an Endpoints object, each with its own ports", () => {
  const subsets = [
    { addresses: [{ ip: "10.1.0.1", targetRef: { kind: "Pod", name: "a" } }], ports: [{ name: "web", port: 1 }] },
    { addresses: [{ ip: "10.1.0.2", nodeName: "n1" }], ports: [{ name: "web", port: 2 }] },
    { ports: [{ name: "web", port: 3 }] },
  ];
  expect(endpointsMembers(object({ subsets }))).toEqual([
    { address: "10.1.0.1", draining: false, ports: new Map([["web", 1]]), pod: { namespace: "shop", name: "a" } },
    { address: "10.1.0.2", draining: false, ports: new Map([["web", 2]]), nodeName: "n1" },
  ]);
});
