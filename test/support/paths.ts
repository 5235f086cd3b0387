import { join } from "node:path";

export const repository = (...path: string[]) => join(import.meta.dirname, "../..", ...path);
