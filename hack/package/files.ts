import { chmodSync, copyFileSync, mkdirSync, symlinkSync, writeFileSync } from "node:fs";
import { dirname } from "node:path";

// Each makes the folders that it needs, and sets the mode whatever the source's was.

export const READABLE = 0o644;
export const EXECUTABLE = 0o755;

export function copy(source: string, path: string, mode = READABLE) {
  mkdirSync(dirname(path), { recursive: true });
  copyFileSync(source, path);
  chmodSync(path, mode);
}

export function write(path: string, text: string, mode = READABLE) {
  mkdirSync(dirname(path), { recursive: true });
  writeFileSync(path, text, { mode });
}

export function link(target: string, path: string) {
  mkdirSync(dirname(path), { recursive: true });
  symlinkSync(target, path);
}
