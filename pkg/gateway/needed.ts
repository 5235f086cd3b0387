import { ConfigError } from "../config/error.ts";
import { describeError } from "../observability/logger.ts";

/** For what a setting asks of the host: turns a failure into a ConfigError that states the requirement. */
export async function needed<T>(requirement: string, attempt: () => Promise<T>): Promise<T> {
  try {
    return await attempt();
  } catch (error) {
    throw new ConfigError([`${requirement} (${describeError(error)})`]);
  }
}
