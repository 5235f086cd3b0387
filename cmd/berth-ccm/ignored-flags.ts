import { ignoredSwitch, ignoredValue } from "../../pkg/config/flags/kinds.ts";

/** Other cloud controller managers take these, so a Deployment may still pass them. None has an effect. */
export const ignoredFlags = {
  address: ignoredValue,
  "allocate-node-cidrs": ignoredSwitch,
  "allow-untagged-cloud": ignoredSwitch,
  "authentication-tolerate-lookup-failure": ignoredSwitch,
  "cidr-allocator-type": ignoredValue,
  "contention-profiling": ignoredSwitch,
  "controller-start-interval": ignoredValue,
  "disable-http2-serving": ignoredSwitch,
  "external-cloud-volume-plugin": ignoredValue,
  "feature-gates": ignoredValue,
  "http2-max-streams-per-connection": ignoredValue,
  "kube-api-content-type": ignoredValue,
  "log-flush-frequency": ignoredValue,
  "min-resync-period": ignoredValue,
  "node-sync-period": ignoredValue,
  "permit-address-sharing": ignoredSwitch,
  port: ignoredValue,
  profiling: ignoredSwitch,
  "webhook-bind-address": ignoredValue,
  "webhook-cert-dir": ignoredValue,
  "webhook-secure-port": ignoredValue,
  "webhook-tls-cert-file": ignoredValue,
  "webhook-tls-private-key-file": ignoredValue,
  webhooks: ignoredValue,
};
