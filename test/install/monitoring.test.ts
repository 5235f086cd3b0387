import { readFileSync } from "node:fs";
import { Registry } from "prom-client";
import { expect, it } from "vitest";
import { parse, stringify } from "yaml";
import { metricDefinitions } from "../../hack/reference/metrics-definitions.ts";
import { registerProcessMetrics } from "../../pkg/observability/process-metrics.ts";
import { render } from "../support/chart.ts";
import { repository } from "../support/paths.ts";
import { startCommand, tempFile } from "../support/process.ts";
import { casesOf, NOW } from "./monitoring-cases.ts";

const RULES = repository("manifests/monitoring/alerts.yaml");
const ruleFile = parse(readFileSync(RULES, "utf8"));
const alerts = ruleFile.groups.flatMap(({ rules }) => rules);
const dashboard = readFileSync(repository("manifests/monitoring/dashboard.json"), "utf8");
const queries: string[] = JSON.parse(dashboard)
  .panels.flatMap(({ targets = [] }) => targets)
  .map(({ expr }) => expr.replaceAll("$__rate_interval", "5m"));

async function promtool(...args: string[]) {
  const run = startCommand("promtool", args);
  expect((await run.exited).code, run.output).toBe(0);
  return run.output;
}

it("has alerts that each fire, and each stay quiet", async () => {
  // A file for each, or promtool would evaluate every rule in every case.
  const files = alerts.map((rule) => {
    const { alert, labels: given, annotations } = rule;
    const test = (series: object, expected: object[]) => ({
      name: `${alert} on ${JSON.stringify(series)}`,
      interval: "1m",
      input_series: Object.entries(series).map(([name, values]) => ({ series: name, values })),
      alert_rule_test: [{ eval_time: `${NOW}m`, alertname: alert, exp_alerts: expected }],
    });
    expect(casesOf(alert), `${alert} has no case`).not.toEqual([]);
    const tests = casesOf(alert).flatMap(({ fires, labels, quiet }) => {
      expect(quiet).not.toEqual([]);
      // A label that the alert lacks becomes "undefined" here, and nothing in Prometheus.
      const summary = annotations.summary.replaceAll(/\{\{ \$labels\.(\w+) \}\}/g, (_, name) => labels[name]);
      const firing = { exp_labels: { ...labels, ...given }, exp_annotations: { ...annotations, summary } };
      return [test(fires, [firing]), ...quiet.map((series) => test(series, []))];
    });
    const rules = tempFile("rule.yaml", stringify({ groups: [{ name: alert, rules: [rule] }] }));
    return tempFile("tests.yaml", stringify({ rule_files: [rules], tests }, { aliasDuplicateObjects: false }));
  });
  expect((await promtool("test", "rules", ...files)).match(/SUCCESS/g)).toHaveLength(alerts.length);
});

it("has a rule file and dashboard queries that Prometheus parses", async () => {
  const rules = queries.map((expr, index) => ({ record: `panel:${index}`, expr }));
  const file = tempFile("queries.yaml", stringify({ groups: [{ name: "dashboard", rules }] }));
  expect(await promtool("check", "rules", RULES, file)).toContain(`SUCCESS: ${queries.length} rules`);
});

/** The labels of each series that a program can serve. */
function servedSeries() {
  const runtime = new Registry();
  registerProcessMetrics(runtime, "");
  const series = new Map<string, readonly string[]>([["up", []]]);
  for (const { name, labelNames } of runtime.getMetricsAsArray()) series.set(name, labelNames);
  for (const { name, type, labels } of metricDefinitions()) {
    if (type !== "histogram") series.set(name, labels);
    else
      series
        .set(`${name}_bucket`, [...labels, "le"])
        .set(`${name}_count`, labels)
        .set(`${name}_sum`, labels);
  }
  return series;
}
const served = servedSeries();

const words = (text: string) => text.match(/\b[a-z_]\w*/gi) ?? [];
const GROUPING = /\b(?:by|without|on|ignoring) \((.*?)\)/g;

/** The metrics and labels in a query that no program has. */
function unknownIn(query: string): string[] {
  const bare = query.replaceAll(/".*?"|\[.*?\]/g, "");
  const grouped = [...bare.matchAll(GROUPING)].flatMap(([, labels]) => words(labels));
  const selectors = bare.replaceAll(GROUPING, "").replaceAll(/\b(and|or|unless)\b|\w+\s*\(/g, " ");
  return [...selectors.matchAll(/\b([a-z_]\w*)(?:\{(.*?)\})?/gi)].flatMap(([, name, matchers = ""]) => {
    const labels = served.get(name);
    if (!labels) return [name];
    return [...words(matchers), ...grouped].filter((label) => !["job", "instance", ...labels].includes(label));
  });
}

it("names only metrics and labels that exist", () => {
  expect(unknownIn('sum by (colour) (rate(workqueue_depth{size="a"}[5m])) / gone_total')).toEqual([
    "size",
    "colour",
    "gone_total",
  ]);
  for (const query of [...alerts.map(({ expr }) => expr), ...queries]) expect(unknownIn(query), query).toEqual([]);
});

it("has a runbook entry for each alert, and for nothing else", () => {
  const entries = readFileSync(repository("docs/runbook.md"), "utf8").split(/^### /m).slice(1);
  expect(entries.map((entry) => entry.split("\n")[0])).toEqual(alerts.map(({ alert }) => alert));
  for (const entry of entries) expect(entry).toMatch(/\*\*Look:\*\*[^]*berthctl[^]*\*\*Do:\*\*/);
  for (const { alert, annotations } of alerts)
    expect(annotations.runbook_url).toBe(`docs/runbook.md#${alert.toLowerCase()}`);
});

it("is shipped by the chart as it is", async () => {
  const { one } = await render({ monitoring: { rules: { enabled: true }, dashboard: { enabled: true } } });
  expect(one("PrometheusRule", "berth").spec).toEqual(ruleFile);
  expect(one("ConfigMap", "berth-dashboard").data).toEqual({ "berth.json": dashboard });
});

it("lets the chart leave out an alert, if it exists, and link to another runbook", async () => {
  const rules = { enabled: true, runbookURL: "https://wiki.example.test/berth", disabled: [alerts[0].alert] };
  const { groups } = (await render({ monitoring: { rules } })).one("PrometheusRule", "berth").spec;
  expect(groups[0].rules[0].annotations.runbook_url).toBe(`${rules.runbookURL}#${alerts[1].alert.toLowerCase()}`);
  await expect(render({ monitoring: { rules: { ...rules, disabled: ["Typo"] } } })).rejects.toThrow("Typo is no alert");
});
