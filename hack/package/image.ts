import { execFileSync, spawnSync } from "node:child_process";
import { existsSync, mkdirSync, readdirSync, realpathSync } from "node:fs";
import { basename, join } from "node:path";
import { copy, EXECUTABLE, link, write } from "./files.ts";
import { bin, copyPrograms } from "./programs.ts";
import { librariesOf, nodeLicence } from "./runtime.ts";

const PROGRAMS = ["berth-ccm", "openstack-cloud-controller-manager", "berthctl", "berth-node"];
/** berth-node installs it on its host. */
const PLUGIN = "dist/cmd/berth-ipam/bundle.cjs";
const HOME = "usr/lib/berth";
/** env starts each program. The rest are berth-node's, and bash only because ldd is written in it. */
const TOOLS = ["env", "sh", "ip", "nft", "bash"];
const SCRIPTS = ["ldd"];

const SETTINGS = {
  "etc/passwd": "root:x:0:0::/:/sbin/nologin\nberth:x:65532:65532::/:/sbin/nologin\n",
  "etc/group": "root:x:0:\nberth:x:65532:\n",
  "etc/nsswitch.conf": "hosts: files dns\n",
};

/** Makes `root` the image's whole file system, from this host's Node.js and Debian packages. */
export async function assembleImage(root: string) {
  if (existsSync(root) && readdirSync(root).length > 0) throw new Error(`${root} is not empty; name a new folder`);
  const [tools, scripts, licence] = [TOOLS.map(locate), SCRIPTS.map(locate), nodeLicence()];

  for (const folder of ["usr/bin", "usr/lib", "dev", "proc", "run", "sys"]) {
    mkdirSync(join(root, folder), { recursive: true });
  }
  for (const folder of ["bin", "lib"]) link(`usr/${folder}`, join(root, folder));
  link("../run", join(root, "var/run"));
  for (const [path, text] of Object.entries(SETTINGS)) write(join(root, path), text);

  await copyPrograms(PROGRAMS, join(root, HOME));
  copy(PLUGIN, join(root, HOME, PLUGIN));
  for (const name of PROGRAMS) link(`/${HOME}/${bin[name]}`, join(root, "usr/bin", name));

  copy(process.execPath, join(root, "usr/bin/node"), EXECUTABLE);
  copy(licence, join(root, "usr/share/doc/node/LICENSE"));
  for (const path of [...tools, ...scripts]) copy(path, join(root, "usr/bin", basename(path)), EXECUTABLE);
  const libraries = [process.execPath, ...tools].flatMap((program) => copyLibraries(program, root));
  creditPackages([...tools, ...scripts, ...libraries], root);
  return root;
}

function locate(name: string) {
  const found = ["/usr/bin", "/usr/sbin", "/bin", "/sbin"].map((folder) => join(folder, name)).find(existsSync);
  if (!found) throw new Error(`the image needs the ${name} command; install Debian's iproute2 and nftables`);
  return found;
}

/** The loader goes where programs name it, and the rest where it looks by itself. Gives the sources of what was new. */
function copyLibraries(program: string, root: string) {
  const { loader, libraries } = librariesOf(program);
  return libraries.flatMap(({ name, source }) => {
    const path = join(root, name === loader ? source : `usr/lib/${name}`);
    if (existsSync(path)) return [];
    copy(source, path, EXECUTABLE);
    return [source];
  });
}

/** Adds the copyright of each Debian package that gave a file, and its record where vulnerability scanners look. */
function creditPackages(files: readonly string[], root: string) {
  // dpkg knows some of /usr's files by their older paths, and fails over each path that it does not know.
  const paths = files.map((file) => realpathSync(file)).flatMap((path) => [path, path.replace(/^\/usr/, "")]);
  const { stdout, error } = spawnSync("dpkg-query", ["--search", ...paths], { encoding: "utf8" });
  if (error) throw new Error(`the image is assembled on Debian, and needs dpkg-query (${error.message})`);
  for (const owner of new Set(stdout.match(/^\S+(?=: \/)/gm))) {
    const [name] = owner.split(":");
    const record = execFileSync("dpkg-query", ["--status", owner], { encoding: "utf8" });
    write(join(root, "var/lib/dpkg/status.d", name), record);
    copy(`/usr/share/doc/${name}/copyright`, join(root, "usr/share/doc", name, "copyright"));
  }
  const texts = readdirSync("/usr/share/common-licenses").map((name) => `/usr/share/common-licenses/${name}`);
  for (const path of ["/etc/os-release", "/etc/debian_version", ...texts]) copy(path, join(root, path));
}
