{{- $nodes := include "berth.eligibleNodes" . | int }}
{{- $port := .Values.securePort.port }}
{{- $controllers := list "*" }}
{{- /* By name, since a CRD that an earlier release has left would start its controller. */}}
{{- range $name, $on := dict "cloud-node" .Values.controllers.node "cloud-node-lifecycle" .Values.controllers.lifecycle "service" .Values.controllers.service "route" .Values.controllers.route "interfaces" .Values.interfaces.enabled "ippool" .Values.podIPs.enabled }}
  {{- if not $on }}{{ $controllers = append $controllers (print "-" $name) }}{{ end }}
{{- end }}
{{- $exposed := or .Values.securePort.exposed .Values.monitoring.serviceMonitor.enabled }}
{{- $annotations := deepCopy .Values.podAnnotations }}
{{- with .Values.config }}{{ $_ := set $annotations "berth-ccm.dev/config-checksum" (toYaml . | sha256sum) }}{{ end -}}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: berth-ccm
  namespace: {{ quote .Release.Namespace }}
  labels: { app.kubernetes.io/name: berth-ccm }
spec:
  replicas: {{ min .Values.replicas ($nodes | default .Values.replicas) }}
  strategy:
    rollingUpdate:
      # The port is the host's, so an old Pod has to go first.
      maxSurge: 0
      {{- if $nodes }}
      maxUnavailable: 1
      {{- else }}
      # With fewer Nodes than replicas, a rollout that kept one Pod running would never end.
      maxUnavailable: 100%
      {{- end }}
  selector:
    matchLabels: { app.kubernetes.io/name: berth-ccm }
  template:
    metadata:
      labels:
        {{- dict "app.kubernetes.io/name" "berth-ccm" | merge (deepCopy .Values.podLabels) | toYaml | nindent 8 }}
      {{- with $annotations }}
      annotations:
        {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      serviceAccountName: berth-ccm
      priorityClassName: system-cluster-critical
      # The Pod network and cluster DNS wait for initialised Nodes, so berth can rely on neither.
      hostNetwork: true
      dnsPolicy: Default
      {{- with .Values.image.pullSecrets }}
      {{- include "berth.pullSecrets" . | nindent 6 }}
      {{- end }}
      nodeSelector:
        {{- toYaml .Values.nodeSelector | nindent 8 }}
      affinity:
        podAntiAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            - topologyKey: kubernetes.io/hostname
              labelSelector:
                matchLabels: { app.kubernetes.io/name: berth-ccm }
      tolerations:
        - { key: node.cloudprovider.kubernetes.io/uninitialized, operator: Exists, effect: NoSchedule }
        - { key: node-role.kubernetes.io/control-plane, operator: Exists, effect: NoSchedule }
        - { key: node-role.kubernetes.io/master, operator: Exists, effect: NoSchedule }
        - { key: node.kubernetes.io/not-ready, operator: Exists, effect: NoSchedule }
        - { key: node.kubernetes.io/network-unavailable, operator: Exists, effect: NoSchedule }
        - { key: CriticalAddonsOnly, operator: Exists }
        {{- with .Values.extraTolerations }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        fsGroup: 65532
        seccompProfile: { type: RuntimeDefault }
      containers:
        - name: berth-ccm
          image: {{ include "berth.image" . | quote }}
          imagePullPolicy: {{ quote .Values.image.pullPolicy }}
          command: [berth-ccm]
          args:
            {{- $args := list (print "--cluster-id=" .Values.clusterID) (print "--cluster-name=" .Values.clusterName) (print "--cloud-provider=" .Values.provider) }}
            {{- if eq .Values.provider "openstack" }}{{ $args = append $args (print "--cloud-config=/etc/berth/" .Values.cloudConfigKey) }}{{ end }}
            {{- if .Values.config }}{{ $args = append $args "--config=/etc/berth/berth.yaml" }}{{ end }}
            {{- with .Values.clusterCIDRs }}{{ $args = append $args (print "--cluster-cidr=" (join "," .)) }}{{ end }}
            {{- if rest $controllers }}{{ $args = append $args (print "--controllers=" (join "," $controllers)) }}{{ end }}
            {{- $args = append $args (print "--leader-elect-resource-name=" .Values.leaderElection.leaseName) }}
            {{- if .Values.leaderElection.migration }}{{ $args = append $args "--enable-leader-migration" }}{{ end }}
            {{- $args = append $args (print "--bind-address=" (ternary (ternary "::" "0.0.0.0" .Values.securePort.ipv6) "127.0.0.1" $exposed)) }}
            {{- $args = append $args (print "--secure-port=" $port) }}
            {{- if .Values.securePort.tlsSecret }}
              {{- $args = concat $args (list "--tls-cert-file=/etc/berth-tls/tls.crt" "--tls-private-key-file=/etc/berth-tls/tls.key") }}
            {{- end }}
            {{- range concat $args .Values.extraArgs }}
            - {{ include "berth.arg" . }}
            {{- end }}
          {{- with .Values.extraEnv }}
          env:
            {{- toYaml . | nindent 12 }}
          {{- end }}
          ports:
            - { name: https, containerPort: {{ $port }} }
          # An uninitialised Node has no address for the kubelet to probe, hence the loopback host.
          startupProbe:
            httpGet: { scheme: HTTPS, host: 127.0.0.1, port: {{ $port }}, path: /healthz }
            periodSeconds: 2
            timeoutSeconds: 5
            failureThreshold: 60
          livenessProbe:
            httpGet: { scheme: HTTPS, host: 127.0.0.1, port: {{ $port }}, path: /healthz }
            timeoutSeconds: 10
            failureThreshold: 6
          readinessProbe:
            httpGet: { scheme: HTTPS, host: 127.0.0.1, port: {{ $port }}, path: /readyz }
            timeoutSeconds: 5
          resources:
            {{- toYaml .Values.resources | nindent 12 }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
          volumeMounts:
            - { name: config, mountPath: /etc/berth, readOnly: true }
            {{- if .Values.securePort.tlsSecret }}
            - { name: tls, mountPath: /etc/berth-tls, readOnly: true }
            {{- end }}
      volumes:
        - name: config
          projected:
            defaultMode: 288 # 0440
            sources:
              - secret: { name: {{ quote .Values.existingSecret }} }
              {{- if .Values.config }}
              - secret: { name: berth-ccm-config }
              {{- end }}
        {{- with .Values.securePort.tlsSecret }}
        - name: tls
          secret: { secretName: {{ quote . }}, defaultMode: 288 }
        {{- end }}
{{- if .Values.disruptionBudget.enabled }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: berth-ccm
  namespace: {{ quote .Release.Namespace }}
spec:
  # Not minAvailable, under which a lone replica's Node could never be drained.
  maxUnavailable: 1
  {{- if semverCompare ">=1.27-0" .Capabilities.KubeVersion.Version }}
  # Needs Kubernetes 1.27. Without it, a replica that keeps crashing can block a drain.
  unhealthyPodEvictionPolicy: AlwaysAllow
  {{- end }}
  selector:
    matchLabels: { app.kubernetes.io/name: berth-ccm }
{{- end }}
