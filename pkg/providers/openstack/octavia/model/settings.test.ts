import { describe, expect, it } from "vitest";
import { fc } from "../../../../../test/support/seeded.ts";
import { readFor, wantedFor } from "../../../../../test/support/octavia-model.ts";
import { cloudKeys } from "../../../../config/cloud/keys.ts";
import { annotations, PREFIX } from "./annotations.ts";

const INTERNAL = annotations.internal.name;
const HTTP_PORTS = annotations.httpPorts.name;
const rows = Object.values(annotations);
const short = (name) => name.replace(PREFIX, "");
const settings = (notes, conf = "") => readFor({ notes, conf }).settings;
const messages = (notices) => notices.map(({ message }) => message);

// Name, a good value, what it sets, and a bad value.
const CASES = [
  [INTERNAL, "true", { internal: true }, "True"],
  ["class", "gold", { vip: { subnetID: "golden" } }, "Gold"],
  ["subnet-id", " s ", { vip: { subnetID: "s" } }, "my subnet"],
  ["network-id", "n", { vip: { networkID: "n" } }, "a,b"],
  ["port-id", "p", { vip: { portID: "p" } }, "../p"],
  ["member-subnet-id", "m", { memberSubnetID: "m" }, "10.0.0.0/8"],
  ["floating-network-id", "f", { floating: { networkID: "f" } }, "f?x=1"],
  ["floating-subnet-id", "f", { floating: { subnet: { kind: "id", id: "f" } } }, "'f'"],
  ["floating-subnet", "!~a.*", { floating: { subnet: { name: { pattern: "a.*", negated: true } } } }, "~("],
  ["floating-subnet-tags", "&a, b", { floating: { subnet: { tags: { tags: ["a", "b"], all: true } } } }, "&!a"],
  ["keep-floatingip", "true", { floating: { keep: true } }, "yes"],
  ["flavor-id", "f", { flavorID: "f" }, "very large"],
  ["availability-zone", "Zone A", { availabilityZone: "Zone A" }, "a\nb"],
  ["lb-method", "least_connections", { method: "LEAST_CONNECTIONS" }, "RANDOM"],
  ["connection-limit", "010", { connectionLimit: 10 }, "-2"],
  ["timeout-client-data", "1", { timeouts: { timeout_client_data: 1 } }, "50s"],
  ["timeout-member-data", "0", { timeouts: { timeout_member_data: 0 } }, "-1"],
  ["timeout-member-connect", "3", { timeouts: { timeout_member_connect: 3 } }, "1e3"],
  ["timeout-tcp-inspect", "4", { timeouts: { timeout_tcp_inspect: 4 } }, "2147483648"],
  ["proxy-protocol", "v2", { proxyProtocol: "PROXYV2" }, "v3"],
  ["x-forwarded-for", "true", { forwardedFor: true }, "1"],
  ["default-tls-container-ref", "/v1/secrets/a", { tls: { barbican: { kind: "secrets", id: "a" } } }, "/v1/orders/a"],
  [HTTP_PORTS, "p80", { httpPorts: [80] }, "80,8080"],
  ["enable-health-monitor", "false", { monitor: undefined }, "off"],
  ["health-monitor-delay", "9", { monitor: { delay: 9 } }, "5s"],
  ["health-monitor-timeout", "9", { monitor: { timeout: 9 } }, "0"],
  ["health-monitor-max-retries", "9", { monitor: { max_retries: 9 } }, "11"],
  ["health-monitor-max-retries-down", "9", { monitor: { max_retries_down: 9 } }, "1.5"],
  ["node-selector", "a = b, c=,", { nodeSelector: [{ key: "a", value: "b" }, { key: "c" }] }, "a!=b"],
  ["hostname", "Shop.example.test.", { hostname: "shop.example.test" }, "192.0.2.1"],
  ["load-balancer-id", "l", { loadBalancerID: "l" }, "l/status"],
  ["load-balancer-tags", "a, b,a", { tags: { loadBalancer: ["a", "b"] } }, "kube_service_prod_shop_other"],
  ["listener-tags", "a", { tags: { listener: ["a"] } }, "[berth-ccm.dev/v1 octavia id]"],
  ["pool-tags", "a", { tags: { pool: ["a"] } }, "a\tb"],
];
const conf = 'create-monitor=true\n[LoadBalancerClass "gold"]\nsubnet-id=golden';

describe("each annotation", () => {
  it("has a case here, but for the one that is never read", () => {
    const untested = rows.map(({ name }) => short(name)).filter((name) => !CASES.some(([tested]) => tested === name));
    expect([rows.length, untested]).toEqual([35, ["load-balancer-address"]]);
  });

  it.each(CASES)("%s takes %j", (name, good, effect) => {
    const reading = readFor({ notes: { [name]: good }, conf, ports: [80, 443] });
    expect(reading).toMatchObject({ settings: effect, problems: [], warnings: [] });
    expect(reading.settings).not.toEqual(readFor({ conf, ports: [80, 443] }).settings);
  });

  it.each(CASES)("%s refuses a bad value, naming it and what is accepted", (name, _good, _effect, bad) => {
    const message = expect.stringContaining(`${name as string} is ${JSON.stringify(bad)}; expected `);
    expect(readFor({ notes: { [name]: bad }, conf }).problems).toEqual([{ reason: "InvalidAnnotation", message }]);
  });

  it.each(rows.filter(({ key }) => key))(
    "$name falls back on $key, and wins over it",
    ({ name, key, emptyCancels }) => {
      const [, good] = CASES.find(([tested]) => tested === short(name));
      const others = { "create-monitor": "true", "lb-method": "SOURCE_IP", "default-tls-container-ref": "/secrets/b" };
      const unit = cloudKeys.LoadBalancer[key].type === "duration" ? "s" : "";
      const keyed = (value) => `create-monitor=true\nmember-subnet-id=z\n${key}="${value}${unit}"`;
      const other = keyed(others[key] ?? "7");
      expect(settings({ [name]: good }, other)).toEqual(settings({}, keyed(good)));
      expect(settings({}, other)).not.toEqual(settings({}, keyed(good)));
      expect(settings({ [name]: "" }, other)).toEqual(settings({}, emptyCancels ? keyed("") : other));
    },
  );
});

describe("cloud.conf", () => {
  const KEYS = {
    "lb-provider=ovn": { provider: "ovn" },
    "internal-lb=true": { internal: true },
    "manage-security-groups=true": { manageSecurityGroups: true },
    "cascade-delete=false": { cascadeDelete: false },
    "max-shared-lb=5": { maxShared: 5 },
    "provider-requires-serial-api-calls=true": { serialAPICalls: true },
    "enable-ingress-hostname=true": { hostnameSuffix: "nip.io" },
    "ingress-hostname-suffix=x.test\nenable-ingress-hostname": { hostnameSuffix: "x.test" },
    "container-store=external\ndefault-tls-container-ref=vault:a": { tls: { ref: "vault:a" } },
    "monitor-delay=2500ms\nmonitor-timeout=0.1s\ncreate-monitor": { monitor: { delay: 2, timeout: 1 } },
  };

  it.each(Object.entries(KEYS))("%j has its effect", (text, effect) => {
    const notes = { "proxy-protocol": "true", [INTERNAL]: "false" };
    expect(readFor({ notes, conf: text })).toMatchObject({ settings: effect, problems: [] });
  });

  it("has no [LoadBalancer] key without an effect here, but the two that act at start", () => {
    const covered = [...rows.map(({ key }) => key), ...Object.keys(KEYS).map((text) => text.split("=")[0])];
    expect(Object.keys(cloudKeys.LoadBalancer).filter((k) => !covered.includes(k))).toEqual(["enabled", "lb-version"]);
  });

  it.each([
    ["node-selector=a in (b)", '[LoadBalancer] node-selector in cloud.conf is "a in (b)"; expected'],
    ["create-monitor\nmonitor-max-retries=11", '[LoadBalancer] monitor-max-retries in cloud.conf is "11"'],
    ["default-tls-container-ref=a", '[LoadBalancer] default-tls-container-ref in cloud.conf is "a"'],
    ["floating-subnet=~(", '[LoadBalancer] floating-subnet in cloud.conf is "~("'],
  ])("is named as the place of %j", (text, message) => {
    const problem = { reason: "InvalidCloudConfig", message: expect.stringContaining(message) };
    expect(readFor({ conf: text }).problems).toEqual([problem]);
  });
});

describe("a class", () => {
  const preset = (keys) => `[LoadBalancerClass "c"]\n${keys}`;

  it.each(Object.keys(cloudKeys.LoadBalancerClass))(
    "sets %s over cloud.conf, and meets the annotation as documented",
    (key) => {
      const base = "member-subnet-id=z\n";
      const text = `${base}${key}=base\n${preset(`${key}=preset`)}`;
      const winner = rows.find((row) => row.key === key).class === "wins" ? "preset" : "own";
      expect(settings({ class: "c" }, text)).toEqual(settings({ [key]: "preset" }, base));
      expect(settings({ class: "c", [key]: "own" }, text)).toEqual(settings({ [key]: winner }, base));
    },
  );

  it("yields to the subnet annotation of an external Service, and wins on the floating network", () => {
    const notes = { class: "c", "subnet-id": "own", "floating-network-id": "own" };
    const { vip, floating } = settings(notes, preset("subnet-id=s\nnetwork-id=n\nfloating-network-id=f"));
    expect([vip, floating.networkID]).toEqual([{ subnetID: "own" }, "f"]);
  });

  it("is refused when unknown, with the names that exist", () => {
    const { problems } = readFor({ notes: { class: "constructor" }, conf: preset("") });
    expect(messages(problems)).toEqual([`annotation ${PREFIX}class is "constructor"; expected "c"`]);
  });
});

describe("placement", () => {
  it("takes the floating subnet from one layer, where an ID wins", () => {
    const subnet = (notes) => settings(notes, "floating-subnet-id=base").floating.subnet;
    expect(subnet({ "floating-subnet-tags": "a" })).toMatchObject({ kind: "match", name: undefined });
    expect(subnet({ "floating-subnet-tags": "a", "floating-subnet-id": "own" })).toEqual({ kind: "id", id: "own" });
  });

  it("puts members on the configured subnet, wherever the address goes", () => {
    expect(settings({ "subnet-id": "own" }, "subnet-id=base").memberSubnetID).toBe("base");
    expect(settings({ "subnet-id": "own" }).memberSubnetID).toBeUndefined();
  });

  it("lets a port replace subnet and network", () => {
    expect(settings({ "port-id": "p", "subnet-id": "s" }, "network-id=n").vip).toEqual({ portID: "p" });
  });
});

describe("mistakes", () => {
  it.each(["True", "TRUE", "ture", "yes", "1", " true", "False"])(
    "%j neither publishes nor deletes an address",
    (value) => {
      const reading = readFor({ notes: { [INTERNAL]: value, "keep-floatingip": value } });
      expect(reading.settings).toMatchObject({ internal: true, floating: { keep: true } });
      expect(reading.problems).toHaveLength(2);
    },
  );

  it("are reported together, even those that would have no effect", () => {
    const notes = { "health-monitor-delay": "x", "proxy-protocol": "v1", "x-forwarded-for": "true" };
    expect(messages(readFor({ notes, spec: { requestedAddress: "2001:db8::1" } }).problems)).toEqual([
      `annotation ${PREFIX}health-monitor-delay is "x"; expected a whole number from 1 to 2147483647`,
      `annotation ${PREFIX}x-forwarded-for is "true"; it cannot be combined with ${PREFIX}proxy-protocol, so remove one of them`,
      'spec.loadBalancerIP is "2001:db8::1"; give an IPv4 address',
    ]);
  });

  it.each([
    [`${PREFIX}keep-floating-ip`, `did you mean ${PREFIX}keep-floatingip?`],
    [`${PREFIX}http-ports`, `did you mean ${HTTP_PORTS}?`],
    ["berth-ccm.dev/http-port", `did you mean ${HTTP_PORTS}?`],
    ["service.beta.kubernetes.io/openstack-internal-loadbalancer", `did you mean ${INTERNAL}?`],
    [`${PREFIX}something-else-entirely`, "remove it"],
  ])("in the name %s draw a warning", (name, fix) => {
    const { problems, warnings } = readFor({ notes: { [name]: "true" } });
    expect([problems, messages(warnings)]).toEqual([[], [`unknown annotation ${name} is ignored; ${fix}`]]);
  });

  it("are not seen in others' annotations", () => {
    const own = ["backend", "served-by", "address-group", "gateway-ports", "load-balancer"].map(
      (n) => `berth-ccm.dev/${n}`,
    );
    const names = [...own, "example.test/hostname", "service.beta.kubernetes.io/load-balancer-source-ranges"];
    expect(readFor({ notes: Object.fromEntries(names.map((name) => [name, "x"])) }).warnings).toEqual([]);
  });
});

it("reads any annotations into brief problems, or into a state that Octavia takes", () => {
  const pieces = fc.constantFrom(
    ..."!~&,=*?[]{}()\\/-. \n\u0000\ud800é0a".split(""),
    "true",
    "80",
    "__proto__",
    "x".repeat(300),
  );
  const noise = fc.oneof(fc.string({ unit: "binary" }), fc.string({ unit: pieces, maxLength: 6 }));
  const entry = fc
    .constantFrom(...CASES)
    .chain(([name, good]) => fc.tuple(fc.constant(name), fc.oneof(fc.constant(good), noise)));
  const holds = (entries) => {
    const notes = Object.fromEntries(entries);
    const { settings: read, problems } = readFor({ notes, conf });
    expect(read.internal).toBe(!["", "false"].includes(notes[INTERNAL]?.trim() ? notes[INTERNAL] : ""));
    for (const message of messages(problems)) {
      expect(message).toMatch(/^annotation \S+ is "[^\n]{0,500}"; [^\n]{1,200}$/);
      expect(Object.keys(notes)).toContain(short(message.split(" ")[1]));
    }
    if (problems.length > 0) return;
    const [listener] = wantedFor({ notes, conf }).listeners;
    for (const number of [listener.connection_limit, ...Object.values(read.timeouts)])
      expect(Number.isInteger(number) && number >= -1 && number < 2 ** 31).toBe(true);
    expect(listener.tags.filter((tag) => tag.startsWith("kube_service_"))).toEqual(["kube_service_prod_shop_web"]);
  };
  fc.assert(fc.property(fc.array(entry, { maxLength: 6 }), holds), { numRuns: 400 });
});
