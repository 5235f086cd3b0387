import { chmod, copyFile, mkdir, open, readdir, rename, rm, stat, utimes, writeFile } from "node:fs/promises";
import { basename, dirname, join } from "node:path";
import type { Clock } from "../../runtime/clock.ts";
import { runCommand } from "../../runtime/command.ts";
import { readIfPresent } from "../../runtime/missing.ts";
import { digestOf, ENTRY, type Release } from "./release.ts";

export const PLUGIN = "berth-ipam";
const RELEASES = `.${PLUGIN}`;
const VARIABLES = ["CNI_COMMAND", "CNI_CONTAINERID", "CNI_NETNS", "CNI_IFNAME", "CNI_ARGS"];
/** How long a replaced release stays, for the calls that have started from it. */
const GRACE_MS = 10 * 60_000;

/**
 * Each release has a folder of its own, and one rename of the launcher switches to it once it has proved to run. So a
 * call meets the whole of one release, wherever this is interrupted. Resolves to whether anything was written.
 */
export async function install(release: Release, binDir: string, clock: Clock): Promise<boolean> {
  const copied = await copyRelease(release, join(binDir, RELEASES, release.id));
  const path = join(binDir, PLUGIN);
  const [before, text] = [await readIfPresent(path), launcher(release)];
  const current = before === text && (await isExecutable(path));
  if (!current) {
    await place(path, async (draft) => {
      await writeFile(draft, text, { mode: 0o755 });
      await runCommand(["/bin/sh", "-c", 'CNI_COMMAND=VERSION exec "$0"', draft], clock);
    });
  }
  await retireOthers(join(binDir, RELEASES), release.id, before ?? "", clock.now());
  return copied || !current;
}

/**
 * The release's own loader is run by name, since the one that the binary asks for may be absent or of another libc.
 * Paths are relative, since the host may know the folder by another name than the agent does.
 */
function launcher({ id, loader }: Release): string {
  return `#!/bin/sh
# Written by berth-node, which undoes changes. Nothing of the environment but the call reaches Node.js.
case $0 in /*) self=$0 ;; *) self=./$0 ;; esac
cd "\${self%/*}/${RELEASES}/${id}" || exit
exec /usr/bin/env -i OPENSSL_CONF=/dev/null \\
${VARIABLES.map((name) => `  ${name}="\${${name}-}" \\`).join("\n")}
  ./${loader} --library-path ./lib ./node ./${ENTRY}
`;
}

/** Writes only what is missing or damaged. */
async function copyRelease({ files }: Release, folder: string): Promise<boolean> {
  let copied = false;
  for (const { name, source, digest } of files) {
    const path = join(folder, name);
    if ((await isExecutable(path)) && (await digestOf(path)) === digest) continue;
    await place(path, (draft) => copyFile(source, draft));
    copied = true;
  }
  if (copied) await flush(dirname(folder));
  return copied;
}

/** Replaces an executable by renaming, which a process that has the old one open or mapped does not notice. */
async function place(path: string, write: (draft: string) => Promise<void>): Promise<void> {
  const draft = join(dirname(path), `.${basename(path)}.new`);
  await mkdir(dirname(path), { recursive: true, mode: 0o755 });
  try {
    await write(draft);
    await chmod(draft, 0o755);
    await flush(draft);
    await rename(draft, path);
  } finally {
    await rm(draft, { force: true });
  }
  await flush(dirname(path));
}

async function flush(path: string): Promise<void> {
  const file = await open(path);
  await file.sync().finally(() => file.close());
}

const isExecutable = (path: string): Promise<boolean> =>
  stat(path).then(
    ({ mode }) => (mode & 0o100) !== 0,
    () => false,
  );

/** A folder's time of change says when the launcher stopped naming it. */
async function retireOthers(releases: string, id: string, formerLauncher: string, now: number): Promise<void> {
  for (const other of (await readdir(releases)).filter((name) => name !== id)) {
    const folder = join(releases, other);
    if (formerLauncher.includes(other)) await utimes(folder, new Date(now), new Date(now));
    else if (now - (await stat(folder)).mtimeMs > GRACE_MS) await rm(folder, { recursive: true });
  }
}
