{{- if .Values.nodeAgent.enabled }}
{{- $agent := .Values.nodeAgent }}
{{- $scraped := .Values.monitoring.podMonitor.enabled }}
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: berth-node
  namespace: {{ quote .Release.Namespace }}
  labels: { app.kubernetes.io/name: berth-node }
spec:
  # Links keep their settings while no agent runs.
  updateStrategy:
    rollingUpdate: { maxUnavailable: 10% }
  selector:
    matchLabels: { app.kubernetes.io/name: berth-node }
  template:
    metadata:
      labels: { app.kubernetes.io/name: berth-node }
    spec:
      serviceAccountName: berth-node
      priorityClassName: system-node-critical
      hostNetwork: true
      dnsPolicy: Default
      {{- with .Values.image.pullSecrets }}
      {{- include "berth.pullSecrets" . | nindent 6 }}
      {{- end }}
      nodeSelector:
        {{- toYaml $agent.nodeSelector | nindent 8 }}
      tolerations:
        - operator: Exists
      containers:
        - name: berth-node
          image: {{ $agent.image | default (include "berth.image" .) | quote }}
          imagePullPolicy: {{ quote .Values.image.pullPolicy }}
          command: [berth-node]
          args:
            {{- $args := list "--dev-dir=/host/dev" (print "--kubelet-dir=" $agent.kubeletDir) }}
            {{- with .Values.clusterCIDRs }}{{ $args = append $args (print "--cluster-cidr=" (join "," .)) }}{{ end }}
            {{- if $scraped }}{{ $args = append $args (printf "--http-address=%s:15210" (ternary "[::]" "0.0.0.0" .Values.securePort.ipv6)) }}{{ end }}
            {{- range concat $args $agent.extraArgs }}
            - {{ include "berth.arg" . }}
            {{- end }}
          {{- if $scraped }}
          ports:
            - { name: http, containerPort: 15210 }
          {{- end }}
          env:
            - name: NODE_NAME
              valueFrom: { fieldRef: { fieldPath: spec.nodeName } }
          startupProbe:
            httpGet: { host: 127.0.0.1, port: 15210, path: /healthz }
            periodSeconds: 2
            timeoutSeconds: 5
            failureThreshold: 60
          livenessProbe:
            httpGet: { host: 127.0.0.1, port: 15210, path: /healthz }
            timeoutSeconds: 10
            failureThreshold: 6
          readinessProbe:
            httpGet: { host: 127.0.0.1, port: 15210, path: /readyz }
            timeoutSeconds: 5
          resources:
            {{- toYaml $agent.resources | nindent 12 }}
          securityContext:
            # The agent sets its links' sysctls and binds VFIO devices. No capability makes /proc/sys or /sys writable.
            privileged: true
            runAsUser: 0
            readOnlyRootFilesystem: true
          volumeMounts:
            - { name: state, mountPath: /var/lib/berth-node }
            # Only these two of the kubelet's folders: the others hold its key and every Pod's Secrets.
            - { name: device-plugins, mountPath: {{ print $agent.kubeletDir "/device-plugins" | quote }} }
            - { name: pod-resources, mountPath: {{ print $agent.kubeletDir "/pod-resources" | quote }}, readOnly: true }
            # A container's own /dev lacks the devices that appear after it has started.
            - { name: dev, mountPath: /host/dev, readOnly: true }
            {{- if .Values.podIPs.enabled }}
            # For a pool of pod addresses. The plugin runs on the host and is told these paths, so they must be the same here.
            - { name: cni-bin, mountPath: /opt/cni/bin }
            - { name: cni-conf, mountPath: /etc/cni/net.d }
            - { name: ipam-socket, mountPath: /run/berth }
            # Each pod's network namespace is a mount. Without propagation, the agent's view of these mounts would stay as
            # it was at its start.
            - { name: netns, mountPath: /var/run/netns, readOnly: true, mountPropagation: HostToContainer }
            {{- end }}
      volumes:
        - name: state
          hostPath: { path: /var/lib/berth-node, type: DirectoryOrCreate }
        - name: device-plugins
          hostPath: { path: {{ print $agent.kubeletDir "/device-plugins" | quote }}, type: Directory }
        - name: pod-resources
          hostPath: { path: {{ print $agent.kubeletDir "/pod-resources" | quote }}, type: Directory }
        - name: dev
          hostPath: { path: /dev, type: Directory }
        {{- if .Values.podIPs.enabled }}
        - name: cni-bin
          hostPath: { path: /opt/cni/bin, type: DirectoryOrCreate }
        - name: cni-conf
          hostPath: { path: /etc/cni/net.d, type: DirectoryOrCreate }
        - name: ipam-socket
          hostPath: { path: /run/berth, type: DirectoryOrCreate }
        - name: netns
          hostPath: { path: /var/run/netns, type: DirectoryOrCreate }
        {{- end }}
{{- end }}
