import type { Flag } from "../../pkg/config/flags/kinds.ts";
import { isKeyPrefix, isNamespaceName } from "../../pkg/config/kube-names.ts";
import { defineCommand } from "./command.ts";

const serviceAccount: Flag<{ readonly namespace: string; readonly name: string }> = {
  description: "The account that berth-ccm runs as",
  placeholder: "namespace/name",
  fallback: { namespace: "kube-system", name: "berth-ccm" },
  shownFallback: "kube-system/berth-ccm",
  expected: "namespace/name",
  read(text) {
    const [, namespace = "", name = ""] = /^(.*)\/(.*)$/s.exec(text) ?? [];
    return isNamespaceName(namespace) && isKeyPrefix(name) ? { value: { namespace, name } } : undefined;
  },
};

export const doctor = defineCommand({
  name: "doctor",
  takesAnyNamespace: true,
  summary: "Check that berth can work here, and give the fix for each failure",
  flags: { "service-account": serviceAccount },
  async run(session, flags) {
    const { effective } = await import("../berth-ccm/settings.ts");
    return (await import("../../pkg/ctl/doctor/command.ts")).doctor(session, {
      account: flags["service-account"],
      securePort: Boolean(effective(flags)["secure-port"]),
      configureRoutes: flags["configure-cloud-routes"],
    });
  },
});
