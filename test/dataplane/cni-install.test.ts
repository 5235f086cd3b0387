import * as fs from "node:fs";
import { dirname, join } from "node:path";
import { expect, test } from "vitest";
import { install } from "../../pkg/nodeagent/cni/install.ts";
import { describeRelease } from "../../pkg/nodeagent/cni/release.ts";
import { systemClock } from "../../pkg/runtime/clock.ts";
import { BUNDLE, cniScene, cniVariables, execPlugin } from "../support/cni.ts";
import { createNetns } from "../support/netns.ts";
import { tempDir, tempFile } from "../support/process.ts";

const CHROOT = "/usr/sbin/chroot";
/** From Debian's busybox-static. */
const STATIC_BUSYBOX = "/bin/busybox";

/** Makes `root` a host whose only programs are a static sh and env. It has no loader, no libc, no /proc and no /dev. */
function furnish(root: string) {
  for (const path of ["bin/sh", "usr/bin/env"].map((name) => join(root, name))) {
    fs.mkdirSync(dirname(path), { recursive: true });
    fs.copyFileSync(STATIC_BUSYBOX, path);
  }
}

/** Changes whenever a file is written or replaced. */
const fingerprint = (folder: string) =>
  fs.readdirSync(folder, { recursive: true, encoding: "utf8" }).map((name) => {
    const { ino, ctimeMs } = fs.statSync(join(folder, name));
    return { name, ino, ctimeMs };
  });

/** The release of a plugin that has one more line. */
const releaseWith = (line: string) =>
  describeRelease(tempFile("bundle.cjs", `${fs.readFileSync(BUNDLE, "utf8")}${line}\n`), systemClock);

test("the installed plugin runs on a host without Node.js or libc, whatever that host's settings", async () => {
  const { root, service, leases, network, paths, ipam } = cniScene();
  furnish(root);
  await service.offer({ mtu: 1450 });
  fs.mkdirSync(join(root, "etc/ssl"), { recursive: true });
  fs.writeFileSync(join(root, "etc/ssl/openssl.cnf"), "[broken");
  fs.writeFileSync(join(root, "package.json"), '{"type":"module"}');
  const settings = {
    NODE_OPTIONS: "--require=/absent.js",
    NODE_DEBUG: "net",
    NODE_EXTRA_CA_CERTS: "/absent.pem",
    OPENSSL_CONF: "/etc/ssl/openssl.cnf",
  };
  const inside = { ...network, ipam: { socket: "/run/ipam.sock", queueDir: "/state/queued-dels" } };
  const call = (command: string) =>
    execPlugin([CHROOT, root, "/bin/berth-ipam"], { ...settings, ...cniVariables(command) }, inside);

  expect(await call("ADD")).toMatchObject({ code: 0, stderr: "", output: { ips: [{ address: "10.40.0.20/20" }] } });
  await service.close();
  expect(await call("STATUS")).toMatchObject({ code: 1, output: { code: 50 } });
  expect(await call("DEL")).toMatchObject({ code: 0, output: undefined });
  await service.serve();
  expect(leases.held.size).toBe(0);

  expect(JSON.parse(fs.readFileSync(join(paths.confDir, "10-berth.conflist"), "utf8"))).toEqual({
    cniVersion: "1.0.0",
    name: "berth",
    plugins: [{ type: "ptp", mtu: 1450, ipam }],
  });
  await service.close();
  const before = [paths.binDir, paths.confDir].map(fingerprint);
  const restarted = cniScene(root).service;
  await restarted.offer({ mtu: 1450 });
  expect([paths.binDir, paths.confDir].map(fingerprint)).toEqual(before);
  await restarted.withdraw();
  expect(fs.readdirSync(paths.confDir)).toEqual([]);
});

test("an upgrade fails no call, a release that does not run is not switched to, and damage is repaired", async () => {
  const binDir = join(tempDir(), "a b=c:$d");
  const version = () => execPlugin([join(binDir, "berth-ipam")], { CNI_COMMAND: "VERSION" }, {});
  const releases = () => fs.readdirSync(join(binDir, ".berth-ipam")).sort();
  const [old, next] = [await releaseWith('console.error("old");'), await releaseWith('console.error("new");')];
  await install(old, binDir, systemClock);

  const firstOtherAnswer = (async () => {
    for (;;) {
      const answer = await version();
      if (answer.code !== 0 || answer.stderr !== "old\n") return answer;
    }
  })();
  await install(next, binDir, systemClock);
  expect(await firstOtherAnswer).toMatchObject({ code: 0, stderr: "new\n" });
  expect(releases()).toEqual([old.id, next.id].sort());

  await expect(install(await releaseWith("process.exit(3);"), binDir, systemClock)).rejects.toThrow("failed (3)");
  expect(await version()).toMatchObject({ code: 0, stderr: "new\n" });

  fs.truncateSync(join(binDir, ".berth-ipam", next.id, next.loader), 100);
  const later = { ...systemClock, now: () => Date.now() + 11 * 60_000 };
  expect(await install(next, binDir, later)).toBe(true);
  expect(await version()).toMatchObject({ code: 0, stderr: "new\n" });
  expect(releases()).toEqual([next.id]);
});

test("no configuration is written while the plugin cannot be installed", async () => {
  const { service, paths } = cniScene();
  fs.writeFileSync(paths.binDir, "");
  await expect(service.offer({ mtu: 1450 })).rejects.toThrow("--cni-bin-dir");
  expect(fs.existsSync(paths.confDir)).toBe(false);
});

test.each(["0.4.0", "1.0.0"])("ptp adds, checks and deletes a pod through the plugin under %s", async (cniVersion) => {
  const { service, leases, network, paths } = cniScene();
  const [node, pod] = await Promise.all([createNetns("node"), createNetns("pod"), service.offer({ mtu: 1450 })]);
  const variables = { PATH: process.env.PATH, CNI_PATH: paths.binDir, CNI_NETNS: `/var/run/netns/${pod.name}` };
  const ptp = (command: string, prevResult?: object) =>
    execPlugin(
      ["ip", "netns", "exec", node.name, "/usr/lib/cni/ptp"],
      { ...cniVariables(command), ...variables },
      { ...network, type: "ptp", cniVersion, prevResult },
    );

  const added = await ptp("ADD");
  expect(added).toMatchObject({
    code: 0,
    output: { cniVersion, ips: [{ address: "10.40.0.20/20", gateway: "10.40.0.9" }] },
  });
  expect(await ptp("CHECK", added.output)).toEqual({ code: 0, stderr: "", output: undefined });
  expect(await ptp("DEL", added.output)).toMatchObject({ code: 0 });
  expect(leases.held.size).toBe(0);
});
