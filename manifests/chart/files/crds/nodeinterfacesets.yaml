# Written by `npm run generate` from pkg/apis. Do not edit.

apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: nodeinterfacesets.berth-ccm.dev
spec:
  group: berth-ccm.dev
  scope: Cluster
  names:
    kind: NodeInterfaceSet
    plural: nodeinterfacesets
    singular: nodeinterfaceset
    shortNames:
      - ifset
    categories:
      - berth
  versions:
    - name: v1alpha1
      served: true
      storage: true
      subresources:
        status: {}
      additionalPrinterColumns:
        - name: Ready
          type: string
          jsonPath: .status.conditions[?(@.type=="Ready")].status
        - name: Reason
          type: string
          jsonPath: .status.conditions[?(@.type=="Ready")].reason
        - name: Age
          type: date
          jsonPath: .metadata.creationTimestamp
        - name: Server
          type: string
          jsonPath: .spec.providerID
          priority: 1
        - name: Message
          type: string
          jsonPath: .status.conditions[?(@.type=="Ready")].message
          priority: 1
      schema:
        openAPIV3Schema:
          description: The secondary interfaces of the Node of the same name. berth writes it; to change it, edit an
            InterfacePolicy.
          type: object
          properties:
            apiVersion:
              type: string
              description: "`berth-ccm.dev/v1alpha1`."
            kind:
              type: string
              description: "`NodeInterfaceSet`."
            metadata:
              type: object
            spec:
              description: Written by the controller.
              type: object
              properties:
                clusterID:
                  type: string
                  minLength: 1
                  maxLength: 255
                  description: The cluster whose mark the ports bear. Under another ID, berth changes nothing here.
                providerID:
                  type: string
                  minLength: 1
                  maxLength: 512
                  description: The server that the ports belong to.
                interfaces:
                  default: []
                  description: The ports that exist, with all that the agent and the clean-up need.
                  x-kubernetes-list-type: map
                  x-kubernetes-list-map-keys:
                    - slot
                  maxItems: 256
                  type: array
                  items:
                    type: object
                    properties:
                      slot:
                        type: string
                        minLength: 1
                        maxLength: 255
                        description: "`<policy>/<entry>/<n>`."
                      state:
                        type: string
                        enum:
                          - Present
                          - Releasing
                        description: "`Releasing` asks the agent to undo its settings."
                      releasingSince:
                        description: When the release began.
                        type: string
                        format: date-time
                      portID:
                        type: string
                        minLength: 1
                        maxLength: 64
                        description: The port in the cloud.
                      origin:
                        type: string
                        enum:
                          - Created
                          - Adopted
                        description: An adopted port is never changed, detached or deleted.
                      networkID:
                        type: string
                        minLength: 1
                        maxLength: 64
                        description: The port's network.
                      vnicType:
                        type: string
                        enum:
                          - normal
                          - direct
                          - direct-physical
                          - macvtap
                          - vdpa
                        description: The port's `binding:vnic_type`. `direct` is an SR-IOV virtual function.
                      mac:
                        type: string
                        minLength: 1
                        maxLength: 64
                        description: The agent finds the link by this address.
                      addresses:
                        description: The port's addresses, of either family, each with its prefix length. Empty for a pool.
                        maxItems: 256
                        type: array
                        items:
                          type: string
                          minLength: 1
                          maxLength: 64
                      gateway:
                        description: The gateway of the IPv4 subnet.
                        type: string
                        minLength: 1
                        maxLength: 64
                      gateway6:
                        description: The gateway of the IPv6 subnet.
                        type: string
                        minLength: 1
                        maxLength: 64
                      mtu:
                        type: integer
                        minimum: 1
                        description: The link's MTU.
                      addressing:
                        type: string
                        enum:
                          - Static
                          - None
                        description: "`Static`: the agent gives the link the port's addresses and routes by source. `None`: it sets no address,
                          for Multus and the like."
                      device:
                        description: How the NIC is offered to pods.
                        type: object
                        properties:
                          kind:
                            type: string
                            enum:
                              - RDMA
                              - VFIO
                            description: "`RDMA` shares the link's verbs device among pods. `VFIO` binds the NIC to `vfio-pci` and gives it to one
                              pod, for DPDK."
                          resourceName:
                            type: string
                            minLength: 1
                            maxLength: 253
                            description: The extended resource that pods ask for.
                          shares:
                            type: integer
                            minimum: 1
                            description: How many containers may use the device at once.
                        required:
                          - kind
                          - resourceName
                          - shares
                      podIPs:
                        description: Makes the port the pool of pod addresses. The NodeNetworkConfig lists them.
                        type: object
                        properties:
                          mode:
                            type: string
                            enum:
                              - Dynamic
                              - Static
                            description: "`Dynamic` follows the Node's pods, and needs a network that the project owns. `Static` takes `maxIPs`
                              addresses at once and keeps them."
                          batchSize:
                            type: integer
                            minimum: 1
                            maximum: 1024
                            description: A `Dynamic` pool's size is a multiple of this.
                          minFreePercent:
                            type: integer
                            minimum: 0
                            maximum: 100
                            description: How much of a batch a `Dynamic` pool keeps free for new pods.
                          maxIPs:
                            type: integer
                            minimum: 1
                            maximum: 1024
                            description: The most addresses that a Node gets for its pods.
                          subnetID:
                            type: string
                            minLength: 1
                            maxLength: 64
                            description: The subnet of the pool.
                        required:
                          - mode
                          - batchSize
                          - minFreePercent
                          - maxIPs
                          - subnetID
                      deletionPolicy:
                        type: string
                        enum:
                          - Delete
                          - Retain
                        description: What becomes of a created port on release. `Retain` detaches it, clears berth's mark and keeps it. An
                          adopted port always stays attached.
                    required:
                      - slot
                      - state
                      - portID
                      - origin
                      - networkID
                      - vnicType
                      - mac
                      - addresses
                      - mtu
                      - addressing
                      - deletionPolicy
              required:
                - clusterID
                - providerID
            status:
              description: Written by the controller and the Node's agent.
              type: object
              properties:
                observedGeneration:
                  description: The `metadata.generation` that the controller last acted on.
                  type: integer
                  minimum: 0
                  format: int64
                ports:
                  description: The cloud's side of each slot, written by the controller.
                  x-kubernetes-list-type: map
                  x-kubernetes-list-map-keys:
                    - slot
                  maxItems: 256
                  type: array
                  items:
                    type: object
                    properties:
                      slot:
                        type: string
                        minLength: 1
                        maxLength: 255
                        description: "`<policy>/<entry>/<n>`."
                      portID:
                        description: The port, once there is one.
                        type: string
                        minLength: 1
                        maxLength: 64
                      phase:
                        type: string
                        enum:
                          - Pending
                          - Attaching
                          - Attached
                          - Detaching
                          - Failed
                        description: Where the port stands.
                      reason:
                        description: The cause, as one word for programs.
                        type: string
                        minLength: 1
                        maxLength: 128
                      message:
                        description: The cause and the fix, for people.
                        type: string
                        maxLength: 1024
                    required:
                      - slot
                      - phase
                links:
                  description: The Node's side of each slot, written by the agent.
                  x-kubernetes-list-type: map
                  x-kubernetes-list-map-keys:
                    - slot
                  maxItems: 256
                  type: array
                  items:
                    type: object
                    properties:
                      slot:
                        type: string
                        minLength: 1
                        maxLength: 255
                        description: "`<policy>/<entry>/<n>`."
                      portID:
                        type: string
                        minLength: 1
                        maxLength: 64
                        description: The report counts only while the slot has this port.
                      name:
                        description: The link's name on the Node.
                        type: string
                        minLength: 1
                        maxLength: 64
                      phase:
                        type: string
                        enum:
                          - Missing
                          - Configured
                          - Released
                          - Failed
                        description: Where the link stands. A release that waits for a pod stays `Configured`, with the reason `InUse`.
                      reason:
                        description: The cause, as one word for programs.
                        type: string
                        minLength: 1
                        maxLength: 128
                      message:
                        description: The cause and the fix, for people.
                        type: string
                        maxLength: 1024
                      pciAddress:
                        description: The device's PCI address.
                        type: string
                        minLength: 1
                        maxLength: 64
                      driver:
                        description: The kernel driver that the device is bound to.
                        type: string
                        minLength: 1
                        maxLength: 64
                      rdmaDevice:
                        description: The link's RDMA device.
                        type: string
                        minLength: 1
                        maxLength: 64
                    required:
                      - slot
                      - portID
                      - phase
                conditions:
                  description: "`Ready`: every wanted port is attached and its link is configured."
                  x-kubernetes-list-type: map
                  x-kubernetes-list-map-keys:
                    - type
                  maxItems: 8
                  type: array
                  items:
                    type: object
                    properties:
                      type:
                        type: string
                        minLength: 1
                        maxLength: 316
                        description: What the condition is about.
                      status:
                        type: string
                        enum:
                          - "True"
                          - "False"
                          - Unknown
                        description: Whether it holds.
                      reason:
                        description: The cause, as one word for programs.
                        type: string
                        minLength: 1
                        maxLength: 128
                      message:
                        description: The cause and the fix, for people.
                        type: string
                        maxLength: 32768
                      lastTransitionTime:
                        description: When `status` last changed.
                        type: string
                        format: date-time
                      observedGeneration:
                        description: The `metadata.generation` that was judged.
                        type: integer
                        minimum: 0
                        format: int64
                    required:
                      - type
                      - status
          required:
            - spec
