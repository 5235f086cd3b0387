import type { BerthAgentConfig } from "../agent.ts";
import type { Document } from "../document/document.ts";
import { command, port } from "../document/fields.ts";
import { check, field, section } from "../document/schema.ts";
import type { Findings } from "../findings.ts";
import { listenAddress, nftablesName, text } from "../kinds.ts";
import { readKeyPair } from "../pem.ts";
import { checkSecretFile } from "./secret-file.ts";

const pathOf = (what: string) => field({ ...text, expected: `the path of ${what}` });

const schema = section({
  listen: section({ address: field(listenAddress).default("0.0.0.0"), port: port.default(15_203) }).prefault({}),
  secretFile: pathOf("the file with the key shared with berth-ccm"),
  tls: section({ certFile: pathOf("a PEM certificate"), keyFile: pathOf("the certificate's key") }).optional(),
  stateDir: pathOf("a directory").default("/var/lib/berth-gateway"),
  nftables: section({ command: command.prefault(["nft"]), table: field(nftablesName).default("berth") }).prefault({}),
});

/** Reads berth-gateway's own YAML file. */
export async function readAgentYAML(document: Document, findings: Findings): Promise<BerthAgentConfig | undefined> {
  const file = check(document, schema, "strict", findings);
  await checkSecretFile(document, ["secretFile"], findings);
  const [cert, key] = ["certFile", "keyFile"].map((name) => {
    const path = document.text(["tls", name])?.trim();
    return path ? { place: document.place(["tls", name]), path } : undefined;
  });
  if (cert && key) await readKeyPair(cert, key, findings);
  if (file === undefined) return undefined;
  const { secretFile, ...rest } = file;
  return { origin: "berth", secret: { kind: "file", path: secretFile }, ...rest };
}
