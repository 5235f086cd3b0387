# Written from manifests/chart by `npm run generate:manifests`. Edit a copy.
# Fill in --cluster-id and the image. With one control-plane Node, set replicas to 1.
# Before Kubernetes 1.27, remove unhealthyPodEvictionPolicy.
# Needs rbac.yaml and the cloud's credentials:
#   kubectl -n kube-system create secret generic cloud-config --from-file=cloud.conf
# For a gateway, put berth.yaml and the shared secret in the same Secret and add --config=/etc/berth/berth.yaml.
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: berth-ccm
  namespace: "kube-system"
spec:
  # Not minAvailable, under which a lone replica's Node could never be drained.
  maxUnavailable: 1
  # Needs Kubernetes 1.27. Without it, a replica that keeps crashing can block a drain.
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: { app.kubernetes.io/name: berth-ccm }
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: berth-ccm
  namespace: "kube-system"
  labels: { app.kubernetes.io/name: berth-ccm }
spec:
  replicas: 2
  strategy:
    rollingUpdate:
      # The port is the host's, so an old Pod has to go first.
      maxSurge: 0
      # With fewer Nodes than replicas, a rollout that kept one Pod running would never end.
      maxUnavailable: 100%
  selector:
    matchLabels: { app.kubernetes.io/name: berth-ccm }
  template:
    metadata:
      labels:
        app.kubernetes.io/name: berth-ccm
    spec:
      serviceAccountName: berth-ccm
      priorityClassName: system-cluster-critical
      # The Pod network and cluster DNS wait for initialised Nodes, so berth can rely on neither.
      hostNetwork: true
      dnsPolicy: Default
      nodeSelector:
        node-role.kubernetes.io/control-plane: ""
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
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        fsGroup: 65532
        seccompProfile: { type: RuntimeDefault }
      containers:
        - name: berth-ccm
          image: "berth-ccm:0.1.0"
          imagePullPolicy: "IfNotPresent"
          command: [berth-ccm]
          args:
            - "--cluster-id=<the output of: kubectl -n default get service kubernetes -o jsonpath={.metadata.uid}>"
            - "--cluster-name=kubernetes"
            - "--cloud-provider=openstack"
            - "--cloud-config=/etc/berth/cloud.conf"
            - "--leader-elect-resource-name=cloud-controller-manager"
            - "--bind-address=127.0.0.1"
            - "--secure-port=10258"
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
          readinessProbe:
            httpGet: { scheme: HTTPS, host: 127.0.0.1, port: 10258, path: /readyz }
            timeoutSeconds: 5
          resources:
            requests:
              cpu: 100m
              memory: 128Mi
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
          volumeMounts:
            - { name: config, mountPath: /etc/berth, readOnly: true }
      volumes:
        - name: config
          projected:
            defaultMode: 288 # 0440
            sources:
              - secret: { name: "cloud-config" }
