{{- /* What the schema cannot say, or cannot explain. Every mistake is listed at once. */}}
{{- $problems := list }}
{{- with .Values }}
{{- if not .clusterID }}
  {{- $problems = append $problems "clusterID is required, and no other cluster may have the same. Use the output of: kubectl -n default get service kubernetes -o jsonpath='{.metadata.uid}'" }}
{{- end }}
{{- if and (or .podIPs.enabled .nodeAgent.enabled) (not .interfaces.enabled) }}
  {{- $problems = append $problems "podIPs and nodeAgent need interfaces.enabled=true" }}
{{- end }}
{{- if and .interfaces.enabled (eq .provider "static") }}
  {{- $problems = append $problems "interfaces need provider=openstack" }}
{{- end }}
{{- if and .monitoring.podMonitor.enabled (not .nodeAgent.enabled) }}
  {{- $problems = append $problems "monitoring.podMonitor needs nodeAgent.enabled=true" }}
{{- end }}
{{- if ne (empty .securePort.tlsSecret) (empty .securePort.serverName) }}
  {{- $problems = append $problems "securePort.tlsSecret and securePort.serverName go together; set both or neither" }}
{{- end }}
{{- if hasKey .podLabels "app.kubernetes.io/name" }}
  {{- $problems = append $problems "podLabels: the Deployment selects by app.kubernetes.io/name; remove it" }}
{{- end }}
{{- $values := dict
  "--cluster-id" "clusterID" "--cluster-name" "clusterName" "--cluster-cidr" "clusterCIDRs"
  "--cloud-provider" "provider" "--cloud-config" "cloudConfigKey" "--config" "config" "--controllers" "controllers"
  "--secure-port" "securePort.port" "--bind-address" "securePort.exposed"
  "--leader-elect" "leaderElection" "--leader-elect-resource-namespace" "leaderElection"
  "--leader-elect-resource-name" "leaderElection.leaseName" "--enable-leader-migration" "leaderElection.migration" }}
{{- range .extraArgs }}
  {{- $flag := splitList "=" . | first }}
  {{- if hasKey $values $flag }}
    {{- $problems = append $problems (printf "extraArgs: %s is the chart's to set; see the value %s" $flag (get $values $flag)) }}
  {{- end }}
{{- end }}
{{- end }}
{{- if $problems }}{{ fail (printf "\n%s" (join "\n" $problems)) }}{{ end }}
