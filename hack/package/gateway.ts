import { execFileSync } from "node:child_process";
import { mkdirSync, mkdtempSync, readdirSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { digestOf } from "../../pkg/nodeagent/cni/release.ts";
import { copy, EXECUTABLE, write } from "./files.ts";
import { bin, copyPrograms, version } from "./programs.ts";
import { librariesOf, nodeLicence } from "./runtime.ts";

const NAME = "berth-gateway";
const HOST_FILES = "manifests/gateway";
/** The C and C++ runtimes, which are all that a gateway host is asked for. */
const ON_EVERY_HOST = /^(ld[-.\d]|lib(c|m|dl|rt|pthread|stdc\+\+|gcc_s)\.so)/;
/** So that the same input gives the same checksum. */
const REPEATABLE = ["--sort=name", "--mtime=2000-01-01 00:00Z", "--owner=0", "--group=0", "--numeric-owner"];

const LAUNCHER = `#!/bin/sh
self=$(readlink -f -- "$0") || exit
home=\${self%/bin/*}
exec "$home/runtime/node" "$home/${bin[NAME]}" "$@"
`;

/** Writes the tarball and its checksum into `folder`, and gives the tarball's path. */
export async function writeGatewayTarball(folder: string) {
  const extra = librariesOf(process.execPath).libraries.find(({ name }) => !ON_EVERY_HOST.test(name));
  if (extra)
    throw new Error(`${process.execPath} needs ${extra.name}, which a gateway may lack; use an official build`);
  const name = `${NAME}-${version}-linux-${process.arch}.tar.gz`;
  const tarball = join(folder, name);
  mkdirSync(folder, { recursive: true });
  const stage = mkdtempSync(join(tmpdir(), "berth-package-"));
  try {
    await assemble(join(stage, NAME));
    execFileSync("tar", ["--create", "--gzip", "--force-local", ...REPEATABLE, "--file", tarball, "-C", stage, NAME]);
  } finally {
    rmSync(stage, { recursive: true });
  }
  write(`${tarball}.sha256`, `${await digestOf(tarball)}  ${name}\n`);
  return tarball;
}

async function assemble(home: string) {
  copy(nodeLicence(), join(home, "runtime/LICENSE"));
  copy(process.execPath, join(home, "runtime/node"), EXECUTABLE);
  await copyPrograms([NAME], home);
  write(join(home, "bin", NAME), LAUNCHER, EXECUTABLE);
  for (const file of readdirSync(HOST_FILES)) copy(join(HOST_FILES, file), join(home, "share", file));
}
