import { expect, test } from "vitest";
import { readLibraries } from "./release.ts";

test.each([
  [
    "glibc",
    "\tlinux-vdso.so.1 (0x00007fb43dc4a000)\n\tlibc.so.6 => /lib/libc-2.31.so (0x00007fb43d71e000)\n\t/lib64/ld-linux-x86-64.so.2 (0x00007fb43dc4c000)\n",
    "ld-linux-x86-64.so.2",
    { "libc.so.6": "/lib/libc-2.31.so", "ld-linux-x86-64.so.2": "/lib64/ld-linux-x86-64.so.2" },
  ],
  [
    "musl",
    "\t/lib/ld-musl-aarch64.so.1 (0xffff9c5a0000)\n\tlibgcc_s.so.1 => /usr/lib/libgcc_s.so.1 (0xffff96000000)\n",
    "ld-musl-aarch64.so.1",
    { "ld-musl-aarch64.so.1": "/lib/ld-musl-aarch64.so.1", "libgcc_s.so.1": "/usr/lib/libgcc_s.so.1" },
  ],
])("finds the loader and the libraries of %s", (_, listing, loader, sources) => {
  const libraries = Object.entries(sources).map(([name, source]) => ({ name, source }));
  expect(readLibraries(listing)).toEqual({ loader, libraries });
});

test("refuses a binary without a loader", () => {
  expect(() => readLibraries("\tstatically linked\n")).toThrow("dynamically linked");
});
