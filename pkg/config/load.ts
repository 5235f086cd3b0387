import { readManagerYAML } from "./berth/manager.ts";
import { readCloudConf } from "./cloud/cloud-conf.ts";
import { type Cloud, openStackConfig, readCloud } from "./cloud/openstack.ts";
import type { Config } from "./config.ts";
import { Document } from "./document/document.ts";
import { isTOML, readTOML } from "./document/toml.ts";
import { readYAML } from "./document/yaml.ts";
import { Findings } from "./findings.ts";
import { hasLbaasLogin, readLbaasController, readLbaasLogin } from "./lbaas/controller.ts";

export interface ConfigFiles {
  /** cloud.conf. */
  readonly cloudConfigFile?: string | undefined;
  /** berth.yaml, or a ch-k8s-lbaas controller's TOML. */
  readonly configFile?: string | undefined;
}

/** Reads berth-ccm's files, and those that they name. Throws one ConfigError with every problem. */
export async function loadConfig(
  { cloudConfigFile, configFile }: ConfigFiles,
  env: NodeJS.ProcessEnv,
): Promise<{ config: Config; warnings: string[] }> {
  const findings = new Findings();
  let cloud: Cloud | undefined;
  let own: Omit<Config, "openstack"> | undefined;

  if (configFile && isTOML(configFile)) {
    const document = await readTOML(configFile, findings);
    own = document && readLbaasController(document, findings);
    // The ports that this file's controller made belong to this file's project, so its login comes first.
    if (cloudConfigFile && !(document && hasLbaasLogin(document)))
      cloud = await readCloud(cloudConfigFile, env, findings);
    else if (document) {
      if (cloudConfigFile)
        findings.warn(cloudConfigFile, `is not read, since ${configFile} has a login; drop --cloud-config`);
      cloud = { auth: await readLbaasLogin(document, findings), conf: readCloudConf(configFile, "", findings) };
    }
  } else {
    cloud = cloudConfigFile ? await readCloud(cloudConfigFile, env, findings) : undefined;
    const document = configFile ? await readYAML(configFile, findings) : new Document("berth.yaml", {});
    // A failed template leaves an empty file, and with it goes the gateway.
    if (document && document.at([]) === undefined) findings.warn(document.file, "is empty, so every default applies");
    own = document && (await readManagerYAML(document, cloud, findings));
  }

  const openstack = cloud?.auth && cloud.conf && openStackConfig(cloud.auth, cloud.conf, env);
  return findings.conclude(own && { ...own, openstack });
}
