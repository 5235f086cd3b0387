import { annotationsPage } from "./annotations.ts";
import { cloudConfPage } from "./cloud-conf.ts";
import { configurationPage } from "./configuration.ts";
import { crdManifest, kinds } from "./crds.ts";
import { crdsPage } from "./crds-page.ts";
import { flagsPage } from "./flags.ts";
import { metricsPage } from "./metrics.ts";
import { performanceChart, performancePage } from "./performance.ts";

const at = (path: string) => new URL(`../../${path}`, import.meta.url);

/** The pages of the manual and the CRDs, which are written from the code's tables and schemas and from the benchmarks' results. */
export const pages = () => [
  { file: at("docs/reference/annotations.md"), text: annotationsPage() },
  { file: at("docs/reference/cloud-conf.md"), text: cloudConfPage() },
  { file: at("docs/reference/configuration.md"), text: configurationPage() },
  { file: at("docs/reference/crds.md"), text: crdsPage() },
  { file: at("docs/reference/flags.md"), text: flagsPage() },
  { file: at("docs/reference/metrics.md"), text: metricsPage() },
  { file: at("docs/performance.md"), text: performancePage(at("docs/performance.md")) },
  { file: at("docs/performance.svg"), text: performanceChart() },
  ...kinds.map((kind) => ({ file: at(`manifests/crds/${kind.resource.plural}.yaml`), text: crdManifest(kind) })),
];
