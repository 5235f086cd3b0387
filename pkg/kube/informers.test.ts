import { expect, onTestFinished, test } from "vitest";
import { testEnvironment } from "../../test/support/environment.ts";
import { KubeClient } from "./client.ts";
import { Informers } from "./informers.ts";
import { configMaps } from "./resources.ts";

/** They never run, so no cache fills and nothing is sent. */
function idleInformers(): Informers {
  const env = testEnvironment();
  const client = new KubeClient({ server: new URL("https://127.0.0.1"), credentials: async () => ({ tls: {} }) }, env);
  onTestFinished(() => client.close());
  return new Informers(client, env);
}

test("all who ask for a kind get one cache, however they ask", () => {
  const informers = idleInformers();
  const first = informers.optional(configMaps);
  expect(informers.optional(configMaps)).toBe(first);
  expect(informers.of(configMaps)).toBe(first);
});

test("an optional cache holds nobody up until someone requires it", async () => {
  const informers = idleInformers();
  const impatient = AbortSignal.abort(new Error("had to wait"));
  informers.optional(configMaps);
  await expect(informers.synced(impatient)).resolves.toBeUndefined();
  informers.of(configMaps);
  await expect(informers.synced(impatient)).rejects.toThrow("had to wait");
});
