import { existsSync, readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { tempFile } from "../../../test/support/process.ts";
import { type Clock, systemClock } from "../../runtime/clock.ts";
import { Nftables } from "./nftables.ts";

test("an nft that hangs is killed at its deadline, and the change fails", async () => {
  let expire = () => {};
  const clock: Clock = { ...systemClock, after: (_ms, callback) => ((expire = callback), () => {}) };
  const pidFile = tempFile("pid", "");
  const command = ["sh", "-c", 'echo $$ > "$0"; exec sleep 60', pidFile] as const;
  const nftables = new Nftables({ nftables: { command, table: "berth" }, masquerade: true }, clock);
  const replacing = nftables.replace({ nodes: [], services: new Map() });
  const pid = () => readFileSync(pidFile, "utf8").trim();
  await expect.poll(pid).not.toBe("");
  expire();
  await expect(replacing).rejects.toThrow("did not finish within 45 s");
  await expect.poll(() => existsSync(`/proc/${pid()}`)).toBe(false);
});
