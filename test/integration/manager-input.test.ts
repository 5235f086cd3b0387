import { expect, it } from "vitest";
import { selfSignedKeyPair } from "../../pkg/observability/certificate.ts";
import { absentCloud } from "../support/absent-cloud.ts";
import { startProgram, tempFile } from "../support/process.ts";

async function finished(...args) {
  const program = startProgram("berth-ccm", args);
  return { ...(await program.exited), stdout: program.stdout, stderr: program.stderr };
}
const problemsIn = (stderr) => stderr.split("\n").filter((line) => line.startsWith("  - "));

it("answers --help and --version without any configuration", async () => {
  expect(await finished("--help")).toMatchObject({ code: 0, stdout: expect.stringContaining("--cloud-config <file>") });
  expect(await finished("--version")).toMatchObject({ code: 0, stdout: expect.stringMatching(/^berth-ccm \d+\./) });
});

it("is installed under OCCM's name too", async () => {
  const program = startProgram("openstack-cloud-controller-manager", ["--version"]);
  expect([(await program.exited).code, program.stdout]).toEqual([0, expect.stringMatching(/^berth-ccm /)]);
});

it("lists the mistakes of flags and files together, with no stack trace and no secret", async () => {
  const cloud = await absentCloud();
  const cloudConf = tempFile("cloud.conf", `${cloud.cloudConf()}tls-insecure = perhaps\n`);
  const config = tempFile("berth.yaml", "nodeLifecycle: { deleteNodes: often }\n");
  const { code, stderr } = await finished(
    `--cloud-config=${cloudConf}`,
    `--config=${config}`,
    `--pasword=${cloud.password}`,
    "--secure-port=https",
    "--leader-elect-renew-deadline=20s",
    "--controllers=nodes",
    "--cluster-id=my cluster",
    "--leader-elect-resource-name=Berth",
    "--tls-cert-file=/absent/tls.crt",
    "--kubeconfig=/absent/kubeconfig",
    "--tls-cipher-suites=TLS_BEST",
    "--tls-sni-cert-key=only.crt",
    `--client-ca-file=${config}`,
    "--authorization-kubeconfig=/absent/reviews",
    "--user-agent=two\nlines",
    "--enable-leader-migration",
    "--leader-migration-config=/absent/migration.yaml",
  );
  expect(code).toBe(2);
  expect(problemsIn(stderr)).toEqual(
    expect.arrayContaining(
      [
        "--pasword: unknown flag",
        "--secure-port: expected a whole number",
        "--leader-elect-renew-deadline (20s) must be shorter than --leader-elect-lease-duration (15s)",
        '--controllers: "nodes" is no controller',
        "--cluster-id: expected at most 64",
        "--leader-elect-resource-name: expected lower-case",
        "tls-insecure",
        "nodeLifecycle.deleteNodes",
        "--tls-cert-file and --tls-private-key-file go together",
        "/absent/kubeconfig",
        "--tls-cipher-suites: expected IANA names",
        "--tls-sni-cert-key: expected cert,key",
        "--client-ca-file: holds no certificate",
        "/absent/reviews",
        "--user-agent: expected one line",
        "/absent/migration.yaml",
      ].map((text) => expect.stringContaining(text)),
    ),
  );
  expect(stderr).toMatch(/^berth-ccm cannot start, 16 problems:\n/);
  expect(stderr).not.toContain(cloud.password);
  expect(stderr).not.toMatch(/^\s+at /m);
});

it.each([
  [[], "--cloud-config: missing"],
  [["--cloud-provider=aws"], '--cloud-provider: expected openstack or static, not "aws"'],
  [["--cloud-provider=aws", "--leader-elect=false", "--leader-elect-retry-period=1h"], "--cloud-provider"],
])("with %j says what is lacking", async (args, problem) => {
  expect(problemsIn((await finished(...args)).stderr)).toEqual([
    expect.stringContaining(problem),
    expect.stringContaining("no Kubernetes credentials"),
  ]);
});

it("refuses the static provider without addresses before it reaches for the API server", async () => {
  const { code, stderr } = await finished("--cloud-provider=static");
  expect(code).toBe(2);
  expect(problemsIn(stderr)).toEqual([
    expect.stringContaining("static has no addresses"),
    expect.stringContaining("no Kubernetes credentials"),
  ]);
});

it("refuses a certificate and key that are swapped, or of different pairs", async () => {
  const [one, other] = [await selfSignedKeyPair("one", Date.now()), await selfSignedKeyPair("other", Date.now())];
  const given = async (cert, key) =>
    (await finished(`--tls-cert-file=${tempFile("crt", cert)}`, `--tls-private-key-file=${tempFile("key", key)}`))
      .stderr;
  expect(await given(one.key, one.cert)).toMatch(/crt: expected a PEM certificate.*key: expected a PEM key/s);
  expect(await given(one.cert, other.key)).toContain("key: is not the key of the first certificate");
});
