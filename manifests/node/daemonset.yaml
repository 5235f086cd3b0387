# Written from manifests/chart by `npm run generate:manifests`. Edit a copy.
# Needs ../crds, the other files of this folder, and an image with berth-node, iproute2, nftables and ldd in it.
# Add the pod network, as in --cluster-cidr=10.244.0.0/16, or a pod gets no answer from a secondary address of its
# own Node. To keep the agent off Nodes that no InterfacePolicy selects, add a nodeSelector, on a label that no
# policy uses: the agent must still run while a Node's interfaces are released.
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: berth-node
  namespace: "kube-system"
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
      nodeSelector:
        kubernetes.io/os: linux
      tolerations:
        - operator: Exists
      containers:
        - name: berth-node
          image: "berth-ccm:0.1.0"
          imagePullPolicy: "IfNotPresent"
          command: [berth-node]
          args:
            - "--dev-dir=/host/dev"
            - "--kubelet-dir=/var/lib/kubelet"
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
            requests:
              cpu: 10m
              memory: 96Mi
          securityContext:
            # The agent sets its links' sysctls and binds VFIO devices. No capability makes /proc/sys or /sys writable.
            privileged: true
            runAsUser: 0
            readOnlyRootFilesystem: true
          volumeMounts:
            - { name: state, mountPath: /var/lib/berth-node }
            # Only these two of the kubelet's folders: the others hold its key and every Pod's Secrets.
            - { name: device-plugins, mountPath: "/var/lib/kubelet/device-plugins" }
            - { name: pod-resources, mountPath: "/var/lib/kubelet/pod-resources", readOnly: true }
            # A container's own /dev lacks the devices that appear after it has started.
            - { name: dev, mountPath: /host/dev, readOnly: true }
            # For a pool of pod addresses. The plugin runs on the host and is told these paths, so they must be the same here.
            - { name: cni-bin, mountPath: /opt/cni/bin }
            - { name: cni-conf, mountPath: /etc/cni/net.d }
            - { name: ipam-socket, mountPath: /run/berth }
            # Each pod's network namespace is a mount. Without propagation, the agent's view of these mounts would stay as
            # it was at its start.
            - { name: netns, mountPath: /var/run/netns, readOnly: true, mountPropagation: HostToContainer }
      volumes:
        - name: state
          hostPath: { path: /var/lib/berth-node, type: DirectoryOrCreate }
        - name: device-plugins
          hostPath: { path: "/var/lib/kubelet/device-plugins", type: Directory }
        - name: pod-resources
          hostPath: { path: "/var/lib/kubelet/pod-resources", type: Directory }
        - name: dev
          hostPath: { path: /dev, type: Directory }
        - name: cni-bin
          hostPath: { path: /opt/cni/bin, type: DirectoryOrCreate }
        - name: cni-conf
          hostPath: { path: /etc/cni/net.d, type: DirectoryOrCreate }
        - name: ipam-socket
          hostPath: { path: /run/berth, type: DirectoryOrCreate }
        - name: netns
          hostPath: { path: /var/run/netns, type: DirectoryOrCreate }
