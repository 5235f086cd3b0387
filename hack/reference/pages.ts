import { annotationsPage } from "./annotations.ts";
import { cloudConfPage } from "./cloud-conf.ts";

const at = (name: string) => new URL(`../../docs/reference/${name}`, import.meta.url);

/** The pages of the manual that are written from the tables that the code reads. */
export const pages = () => [
  { file: at("annotations.md"), text: annotationsPage() },
  { file: at("cloud-conf.md"), text: cloudConfPage() },
];
