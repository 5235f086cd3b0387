# Needs rbac.yaml, an image with the berth-ccm command in it, and the cloud's credentials:
#   kubectl -n kube-system create secret generic cloud-config --from-file=cloud.conf
# For a gateway, put berth.yaml and the shared secret in the same Secret and add --config=/etc/berth/berth.yaml.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: berth-ccm
  namespace: kube-system
  labels: { app.kubernetes.io/name: berth-ccm }
spec:
  replicas: 1
  # The port is the host's, so on a lone control-plane Node the old Pod has to go first.
  strategy:
    rollingUpdate: { maxSurge: 0, maxUnavailable: 1 }
  selector:
    matchLabels: { app.kubernetes.io/name: berth-ccm }
  template:
    metadata:
      labels: { app.kubernetes.io/name: berth-ccm }
    spec:
      serviceAccountName: berth-ccm
      priorityClassName: system-cluster-critical
      # The Pod network and cluster DNS wait for initialised Nodes, so berth can rely on neither.
      hostNetwork: true
      dnsPolicy: Default
      nodeSelector: { node-role.kubernetes.io/control-plane: "" }
      tolerations:
        - { key: node.cloudprovider.kubernetes.io/uninitialized, operator: Exists, effect: NoSchedule }
        - { key: node-role.kubernetes.io/control-plane, operator: Exists, effect: NoSchedule }
        - { key: node.kubernetes.io/not-ready, operator: Exists, effect: NoSchedule }
        - { key: node.kubernetes.io/network-unavailable, operator: Exists, effect: NoSchedule }
        - { key: CriticalAddonsOnly, operator: Exists }
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        fsGroup: 65532
        seccompProfile: { type: RuntimeDefault }
      containers:
        - name: berth-ccm
          image: berth-ccm:0.1.0
          command: [berth-ccm]
          args:
            - --cloud-provider=openstack
            - --cloud-config=/etc/berth/cloud.conf
            - --bind-address=127.0.0.1
          ports:
            - { name: https, containerPort: 10258 }
          # An uninitialised Node has no address for the kubelet to probe, hence the loopback host.
          startupProbe:
            httpGet: { scheme: HTTPS, host: 127.0.0.1, port: 10258, path: /healthz }
            periodSeconds: 2
            timeoutSeconds: 5
            failureThreshold: 60
          livenessProbe:
            httpGet: { scheme: HTTPS, host: 127.0.0.1, port: 10258, path: /healthz }
            timeoutSeconds: 10
            failureThreshold: 6
          resources:
            requests: { cpu: 100m, memory: 128Mi }
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
          volumeMounts:
            - { name: config, mountPath: /etc/berth, readOnly: true }
      volumes:
        - name: config
          secret: { secretName: cloud-config, defaultMode: 288 } # 0440
