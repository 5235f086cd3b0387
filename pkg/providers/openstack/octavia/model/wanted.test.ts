import { describe, expect, it } from "vitest";
import { portsIn, readFor, wantedFor } from "../../../../../test/support/octavia-model.ts";
import { featuresOf } from "./features.ts";
import { ingressOf } from "./ingress.ts";

const NAME = "kube_service_prod_shop_web";
const XFF = { "x-forwarded-for": "true" };
const TLS = { "default-tls-container-ref": "https://keys.example.test/v1/containers/c" };
const PROXY = { "proxy-protocol": "true" };
const OVN = "lb-provider=ovn\n";
const protocols = ({ listeners }) => listeners.map((l) => `${l.protocol}>${l.default_pool.protocol}`).join(" ");

it("wants for a plain Service what OCCM makes", () => {
  const { loadBalancer, listeners, reasons } = wantedFor();
  const description = "Kubernetes external service shop/web from cluster prod";
  expect([loadBalancer, reasons]).toEqual([{ name: NAME, description, provider: "amphora", tags: [NAME] }, []]);
  expect(listeners).toEqual([
    {
      name: `listener_0_${NAME}`,
      protocol: "TCP",
      protocol_port: 80,
      connection_limit: -1,
      timeout_client_data: 50_000,
      timeout_member_data: 50_000,
      timeout_member_connect: 5000,
      timeout_tcp_inspect: 0,
      allowed_cidrs: ["0.0.0.0/0"],
      tags: [NAME],
      default_pool: {
        name: `pool_0_${NAME}`,
        protocol: "TCP",
        lb_algorithm: "ROUND_ROBIN",
        session_persistence: null,
        tags: [],
        members: [1, 2].map((n) => ({
          name: `n${n}`,
          address: `10.0.0.${n}`,
          protocol_port: 30_080,
          subnet_id: "members",
        })),
      },
    },
  ]);
});

it("carries settings to where Octavia takes them", () => {
  const tags = { "load-balancer-tags": "a", "listener-tags": "b", "pool-tags": "c" };
  const notes = { ...tags, "connection-limit": "7", "timeout-member-data": "8", "lb-method": "SOURCE_IP" };
  const conf = "flavor-id=f\navailability-zone=z\ncreate-monitor";
  expect(wantedFor({ notes, conf, spec: { clientIPAffinity: true } })).toMatchObject({
    loadBalancer: { flavor_id: "f", availability_zone: "z", tags: [NAME, "a"] },
    listeners: [{ connection_limit: 7, timeout_member_data: 8, tags: [NAME, "b"] }],
    pools: [
      {
        lb_algorithm: "SOURCE_IP",
        session_persistence: { type: "SOURCE_IP" },
        tags: ["c"],
        healthmonitor: { name: `monitor_0_${NAME}`, delay: 5, timeout: 3, max_retries: 1, max_retries_down: 3 },
      },
    ],
    reasons: [],
  });
});

describe("protocols", () => {
  it.each([
    [{}, "TCP>TCP"],
    [PROXY, "TCP>PROXY"],
    [{ "proxy-protocol": "v1" }, "TCP>PROXY"],
    [{ "proxy-protocol": "v2" }, "TCP>PROXYV2"],
    [{ "proxy-protocol": "false" }, "TCP>TCP"],
    [XFF, "HTTP>HTTP"],
    [TLS, "TERMINATED_HTTPS>HTTP"],
    [{ ...TLS, ...XFF }, "TERMINATED_HTTPS>HTTP"],
    [{ ...TLS, ...PROXY }, "TERMINATED_HTTPS>PROXY"],
  ])("with %j are %s, and datagrams are left alone", (notes, tcp) => {
    const wanted = wantedFor({ notes, spec: { ports: portsIn("TCP", "UDP", "SCTP") } });
    expect(protocols(wanted)).toBe(`${tcp} UDP>UDP SCTP>SCTP`);
  });

  it("leave 443 as TCP when X-Forwarded-For is limited to port 80", () => {
    const wanted = wantedFor({ notes: { ...XFF, "berth-ccm.dev/http-ports": "80" }, ports: [80, 443] });
    expect(protocols(wanted)).toBe("HTTP>HTTP TCP>TCP");
    expect(wanted.listeners.map((l) => l.insert_headers)).toEqual([{ "X-Forwarded-For": "true" }, undefined]);
  });

  it("terminate TLS on the chosen port only", () => {
    const { listeners } = wantedFor({ notes: { ...TLS, "berth-ccm.dev/http-ports": "p443" }, ports: [22, 443] });
    expect(listeners.map((l) => [l.protocol, l.default_tls_container_ref, l.insert_headers])).toEqual([
      ["TCP", undefined, undefined],
      ["TERMINATED_HTTPS", TLS["default-tls-container-ref"], {}],
    ]);
  });
});

describe("source ranges", () => {
  const sourceRanges = ["2001:DB8::/32", "192.0.2.9/24", "192.0.2.0/24", "10.0.0.0/8"];
  const both = ["IPv4", "IPv6"];

  it.each([
    [{ sourceRanges }, undefined, ["10.0.0.0/8", "192.0.2.0/24"]],
    [{ sourceRanges, families: ["IPv6"] }, undefined, ["2001:db8::/32"]],
    [{ sourceRanges, families: both }, "v6", ["10.0.0.0/8", "192.0.2.0/24", "2001:db8::/32"]],
    [{ sourceRanges: ["10.0.0.0/8"], families: both }, "v6", ["10.0.0.0/8"]],
    [{ families: ["IPv6"] }, undefined, ["::/0"]],
    [{ families: both }, "v6", ["0.0.0.0/0", "::/0"]],
  ])("of %j are those of the families served", (spec, secondSubnetID, allowed_cidrs) => {
    expect(wantedFor({ spec, secondSubnetID })).toMatchObject({ listeners: [{ allowed_cidrs }], reasons: [] });
  });

  it("are refused when all are of another family, since an empty list admits everyone", () => {
    expect(wantedFor({ spec: { sourceRanges: ["::/0"] } }).problems).toMatchObject([{ reason: "InvalidSourceRanges" }]);
  });

  it.each([
    [OVN, sourceRanges, ["LoadBalancerSourceRangesIgnored"]],
    [`${OVN}manage-security-groups`, sourceRanges, []],
    [OVN, undefined, []],
    [OVN, ["0.0.0.0/0"], []],
  ])("with %j and %j warn only if someone gets in who should not", (conf, ranges, reasons) => {
    expect(wantedFor({ conf, spec: { sourceRanges: ranges } }).reasons).toEqual(reasons);
  });
});

describe("Octavia's version", () => {
  const sourceRanges = ["10.0.0.0/8"];

  it.each([
    [1, "timeout_client_data", "LoadBalancerTimeoutsIgnored", { notes: { "timeout-client-data": "1" } }],
    [5, "tags", "LoadBalancerTagsIgnored", { notes: { "pool-tags": "a" } }],
    [6, "flavor_id", "LoadBalancerFlavorIgnored", { conf: "flavor-id=f" }],
    [
      12,
      "allowed_cidrs",
      "LoadBalancerSourceRangesIgnored",
      { conf: "manage-security-groups", spec: { sourceRanges } },
    ],
    [14, "availability_zone", "LoadBalancerAvailabilityZonesIgnored", { conf: "availability-zone=z" }],
  ])("2.%i brings %s, and before it there is a warning", (minor, field, reason, asked) => {
    const seen = (version) => {
      const { loadBalancer, listeners, reasons } = wantedFor({ ...asked, version });
      return [JSON.stringify([loadBalancer, listeners]).includes(`"${field}"`), reasons];
    };
    expect(seen(`v2.${minor}`)).toEqual([true, []]);
    expect(seen(`v2.${minor - 1}`)).toEqual([false, [reason]]);
  });

  it.each([
    [22, { notes: { "proxy-protocol": "v2" } }],
    [23, { spec: { ports: portsIn("SCTP") } }],
  ])("2.%i is needed for %j", (minor, asked) => {
    expect(wantedFor({ ...asked, version: `2.${minor}` }).problems).toEqual([]);
    expect(wantedFor({ ...asked, version: `2.${minor - 1}` }).problems).toMatchObject([
      { reason: "UnsupportedByOctavia" },
    ]);
  });

  it.each([
    ["v2.25", /only an IPv4 address: Octavia 2.25 gives it no second one/],
    ["v2.26", /only an IPv4 address: an IPv6 one can be added only when it is made/],
  ])("%s explains why a dual-stack Service has one address", (version, why) => {
    const { warnings } = wantedFor({ version, spec: { families: ["IPv4", "IPv6"] } });
    expect(warnings).toEqual([{ reason: "LoadBalancerSingleStack", message: expect.stringMatching(why) }]);
  });

  it("is never taken for an old one when it cannot be read", () => {
    expect(() => featuresOf("", "amphora")).toThrow(/not as v2.N/);
  });
});

describe("the OVN provider", () => {
  it("gets its one method by default, and nothing that it lacks", () => {
    const { loadBalancer, listeners, pools, reasons } = wantedFor({ conf: `${OVN}flavor-id=f\navailability-zone=z` });
    expect(JSON.stringify([loadBalancer, listeners])).not.toMatch(/timeout|flavor|availability|allowed_cidrs/);
    expect(pools[0].lb_algorithm).toBe("SOURCE_IP_PORT");
    expect(reasons).toEqual(["LoadBalancerAvailabilityZonesIgnored", "LoadBalancerFlavorIgnored"]);
  });

  it("warns of another method", () => {
    expect(wantedFor({ conf: OVN, notes: { "lb-method": "LEAST_CONNECTIONS" } })).toMatchObject({
      pools: [{ lb_algorithm: "SOURCE_IP_PORT" }],
      reasons: ["LoadBalancerLbMethodUnknown"],
    });
  });

  it.each([XFF, TLS, PROXY])("refuses %j before any call", (notes) => {
    const message = expect.stringContaining(Object.keys(notes)[0]);
    expect(wantedFor({ conf: OVN, notes }).problems).toEqual([{ reason: "UnsupportedByOctavia", message }]);
  });
});

it("says that Octavia has no affinity time-out", () => {
  const spec = { clientIPAffinity: true, affinityTimeoutSeconds: 60 };
  expect(wantedFor({ spec }).reasons).toEqual(["LoadBalancerAffinityTimeoutIgnored"]);
});

describe("the ingress", () => {
  const addresses = ["192.0.2.1", "2001:db8::"];
  const inMode = (ipMode) => addresses.map((ip) => ({ ip, ipMode }));

  it.each([
    [{}, "enable-ingress-hostname", inMode("VIP")],
    [PROXY, "", inMode("Proxy")],
    [PROXY, "enable-ingress-hostname", [{ hostname: "192.0.2.1.nip.io" }, { hostname: "2001-db8--0.nip.io" }]],
    [PROXY, "enable-ingress-hostname\ningress-hostname-suffix=", inMode("Proxy")],
    [{ ...PROXY, hostname: "a.test" }, "enable-ingress-hostname", [{ hostname: "a.test" }]],
  ])("follows %j and %j", (notes, conf, ingress) => {
    expect(ingressOf(readFor({ notes, conf }).settings, addresses)).toEqual(ingress);
  });
});
