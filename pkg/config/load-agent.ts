import type { AgentConfig } from "./agent.ts";
import { readAgentYAML } from "./berth/agent.ts";
import { isTOML, readTOML } from "./document/toml.ts";
import { readYAML } from "./document/yaml.ts";
import { Findings } from "./findings.ts";
import { readLbaasAgent } from "./lbaas/agent.ts";

/** Reads berth-gateway's file. Throws one ConfigError with every problem. */
export async function loadAgentConfig(file: string): Promise<{ config: AgentConfig; warnings: string[] }> {
  const findings = new Findings();
  const [parse, read] = isTOML(file) ? [readTOML, readLbaasAgent] : [readYAML, readAgentYAML];
  const document = await parse(file, findings);
  return findings.conclude(document && (await read(document, findings)));
}
