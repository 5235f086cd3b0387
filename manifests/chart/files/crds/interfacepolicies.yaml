# Written by `npm run generate` from pkg/apis. Do not edit.

apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: interfacepolicies.berth-ccm.dev
spec:
  group: berth-ccm.dev
  scope: Cluster
  names:
    kind: InterfacePolicy
    plural: interfacepolicies
    singular: interfacepolicy
    shortNames:
      - ifpolicy
    categories:
      - berth
  versions:
    - name: v1alpha1
      served: true
      storage: true
      subresources:
        status: {}
      additionalPrinterColumns:
        - name: Valid
          type: string
          jsonPath: .status.conditions[?(@.type=="Valid")].status
        - name: Ready
          type: string
          jsonPath: .status.conditions[?(@.type=="Ready")].status
        - name: Nodes
          type: integer
          jsonPath: .status.matchedNodes
        - name: Ready-Nodes
          type: integer
          jsonPath: .status.readyNodes
        - name: Reason
          type: string
          jsonPath: .status.conditions[?(@.type=="Ready")].reason
        - name: Age
          type: date
          jsonPath: .metadata.creationTimestamp
        - name: Message
          type: string
          jsonPath: .status.conditions[?(@.type=="Ready")].message
          priority: 1
      schema:
        openAPIV3Schema:
          description: Gives the selected Nodes secondary network interfaces. Policies add up.
          x-kubernetes-validations:
            - rule: size(self.metadata.name) <= 63
              message: a policy's name has at most 63 characters, as it is part of each port's name
          type: object
          properties:
            apiVersion:
              type: string
              description: "`berth-ccm.dev/v1alpha1`."
            kind:
              type: string
              description: "`InterfacePolicy`."
            metadata:
              type: object
            spec:
              description: Which Nodes get which interfaces.
              type: object
              properties:
                nodeSelector:
                  x-kubernetes-map-type: atomic
                  x-kubernetes-preserve-unknown-fields: true
                  x-kubernetes-validations:
                    - rule: "size(dyn(self)) == (has(self.matchLabels) ? 1 : 0) + (has(self.matchExpressions) ? 1 : 0)"
                      message: takes only matchLabels and matchExpressions; put labels under matchLabels
                  description: The Nodes that get the interfaces. `{}` selects every Node.
                  type: object
                  properties:
                    matchLabels:
                      description: Labels that must all be present, with these values.
                      maxProperties: 32
                      type: object
                      additionalProperties:
                        type: string
                        maxLength: 63
                    matchExpressions:
                      description: Requirements that must all be met.
                      maxItems: 32
                      type: array
                      items:
                        x-kubernetes-validations:
                          - rule: (self.operator in ['In', 'NotIn']) == (has(self.values) && size(self.values) > 0)
                            message: In and NotIn need values; Exists and DoesNotExist take none
                        type: object
                        properties:
                          key:
                            type: string
                            minLength: 1
                            maxLength: 317
                            description: The label's key.
                          operator:
                            type: string
                            enum:
                              - In
                              - NotIn
                              - Exists
                              - DoesNotExist
                            description: How the label relates to `values`.
                          values:
                            description: At least one for `In` and `NotIn`, otherwise none.
                            maxItems: 256
                            type: array
                            items:
                              type: string
                              maxLength: 63
                        required:
                          - key
                          - operator
                interfaces:
                  x-kubernetes-list-type: map
                  x-kubernetes-list-map-keys:
                    - name
                  x-kubernetes-validations:
                    - rule: size(self.filter(entry, has(entry.podIPs))) <= 1
                      message: a Node has one pool, so only one entry may have podIPs
                  description: The NICs of each selected Node. An entry's `network`, `subnet`, `vnicType`, `source`, `device.kind` and
                    `podIPs.mode` cannot be changed.
                  maxItems: 16
                  type: array
                  items:
                    x-kubernetes-validations:
                      - rule: has(self.network) != has(self.subnet)
                        message: set exactly one of network and subnet
                      - rule: "!has(self.portSecurity) || self.portSecurity || !has(self.securityGroups) || size(self.securityGroups) == 0"
                        message: "security groups need port security; remove securityGroups or portSecurity: false"
                        fieldPath: .securityGroups
                      - rule: self.source != 'Create' || !has(self.adoptTags) || size(self.adoptTags) == 0
                        message: adoptTags has no effect with source Create; set source to Adopt or AdoptOrCreate
                        fieldPath: .adoptTags
                      - rule: "!has(self.podIPs) || has(self.subnet)"
                        message: podIPs needs a subnet; name one in place of the network
                        fieldPath: .subnet
                      - rule: "!has(self.podIPs) || self.source == 'Create'"
                        message: podIPs changes the port, so source must be Create
                        fieldPath: .source
                      - rule: "!has(self.podIPs) || self.count == 1"
                        message: a Node has one pool, so podIPs needs count 1
                        fieldPath: .count
                      - rule: "!has(self.podIPs) || !has(self.device)"
                        message: a pool's NIC cannot be a device too; give each its own entry
                        fieldPath: .device
                      - rule: "!has(self.podIPs) || self.addressing == 'Static'"
                        message: the Node routes for its pods, so podIPs needs addressing Static
                        fieldPath: .addressing
                      - rule: "has(self.network) ? has(oldSelf.network) && self.network == oldSelf.network : !has(oldSelf.network)"
                        message: network cannot be changed; to replace the NIC, give the entry a new name
                        fieldPath: .network
                      - rule: "has(self.subnet) ? has(oldSelf.subnet) && self.subnet == oldSelf.subnet : !has(oldSelf.subnet)"
                        message: subnet cannot be changed; to replace the NIC, give the entry a new name
                        fieldPath: .subnet
                      - rule: "has(self.vnicType) ? has(oldSelf.vnicType) && self.vnicType == oldSelf.vnicType : !has(oldSelf.vnicType)"
                        message: vnicType cannot be changed; to replace the NIC, give the entry a new name
                        fieldPath: .vnicType
                      - rule: "has(self.source) ? has(oldSelf.source) && self.source == oldSelf.source : !has(oldSelf.source)"
                        message: source cannot be changed; to replace the NIC, give the entry a new name
                        fieldPath: .source
                      - rule: "has(self.device) ? has(oldSelf.device) && self.device.kind == oldSelf.device.kind : !has(oldSelf.device)"
                        message: device.kind cannot be changed; to replace the NIC, give the entry a new name
                        fieldPath: .device.kind
                      - rule: "has(self.podIPs) ? has(oldSelf.podIPs) && self.podIPs.mode == oldSelf.podIPs.mode : !has(oldSelf.podIPs)"
                        message: podIPs.mode cannot be changed; to replace the NIC, give the entry a new name
                        fieldPath: .podIPs.mode
                    type: object
                    properties:
                      name:
                        type: string
                        minLength: 1
                        maxLength: 63
                        x-kubernetes-validations:
                          - rule: self.matches('^[a-z0-9]([-a-z0-9]*[a-z0-9])?$')
                            message: must be lower-case letters, digits and hyphens, and start and end with a letter or digit
                        description: "Names the entry's slots: `<policy>/<name>/<n>`, from 0. A new name replaces the NICs."
                      count:
                        default: 1
                        description: How many such NICs each Node gets.
                        type: integer
                        minimum: 1
                        maximum: 16
                      network:
                        description: The network of the ports. Set this or `subnet`.
                        x-kubernetes-validations:
                          - rule: has(self.id) != has(self.name)
                            message: set exactly one of id and name
                        type: object
                        properties:
                          id:
                            description: Its ID in the cloud.
                            type: string
                            minLength: 1
                            maxLength: 64
                          name:
                            description: Its name in the cloud. No match, or several, makes the policy invalid.
                            type: string
                            minLength: 1
                            maxLength: 255
                      subnet:
                        description: The subnet that gives each port its address. Set this or `network`.
                        x-kubernetes-validations:
                          - rule: has(self.id) != has(self.name)
                            message: set exactly one of id and name
                        type: object
                        properties:
                          id:
                            description: Its ID in the cloud.
                            type: string
                            minLength: 1
                            maxLength: 64
                          name:
                            description: Its name in the cloud. No match, or several, makes the policy invalid.
                            type: string
                            minLength: 1
                            maxLength: 255
                      securityGroups:
                        description: Kept in sync on created ports. The project's default group if unset.
                        maxItems: 16
                        type: array
                        items:
                          x-kubernetes-validations:
                            - rule: has(self.id) != has(self.name)
                              message: set exactly one of id and name
                          type: object
                          properties:
                            id:
                              description: Its ID in the cloud.
                              type: string
                              minLength: 1
                              maxLength: 64
                            name:
                              description: Its name in the cloud. No match, or several, makes the policy invalid.
                              type: string
                              minLength: 1
                              maxLength: 255
                      portSecurity:
                        description: Whether the cloud filters the ports' traffic; as the network does if unset. `false` excludes
                          `securityGroups`.
                        type: boolean
                      vnicType:
                        default: normal
                        type: string
                        enum:
                          - normal
                          - direct
                          - direct-physical
                          - macvtap
                          - vdpa
                        description: The port's `binding:vnic_type`. `direct` is an SR-IOV virtual function.
                      source:
                        default: Create
                        description: Whether to create ports, to use those that the server already has, or to create only what it lacks.
                        type: string
                        enum:
                          - Create
                          - Adopt
                          - AdoptOrCreate
                      adoptTags:
                        description: Only a port with all of these tags is adopted.
                        maxItems: 16
                        type: array
                        items:
                          type: string
                          minLength: 1
                          maxLength: 255
                      mtu:
                        description: The link's MTU; the network's if unset. More than the network's makes the policy invalid.
                        type: integer
                        minimum: 68
                        maximum: 65535
                      addressing:
                        default: Static
                        type: string
                        enum:
                          - Static
                          - None
                        description: "`Static`: the agent gives the link the port's addresses and routes by source. `None`: it sets no address,
                          for Multus and the like."
                      device:
                        description: Offers each NIC to pods through the kubelet.
                        x-kubernetes-validations:
                          - rule: self.kind != 'VFIO' || !has(self.shares) || self.shares == 1
                            message: a VFIO device cannot be shared; remove shares, or raise count for more devices
                            fieldPath: .shares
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
                            x-kubernetes-validations:
                              - rule: self.matches('^[a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*/[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$')
                                message: must be a domain, a slash and a name of at most 63 characters, such as example.com/rdma
                              - rule: "!self.contains('kubernetes.io/') && !self.startsWith('requests.')"
                                message: Kubernetes reserves kubernetes.io/ and the prefix requests.; use a domain of your own
                            description: The extended resource that pods ask for, such as `berth-ccm.dev/rdma`.
                          shares:
                            description: "How many containers may use each device at once: 200 for RDMA if unset, always 1 for VFIO."
                            type: integer
                            minimum: 1
                            maximum: 1000
                        required:
                          - kind
                          - resourceName
                      podIPs:
                        description: Gives the Node's pods addresses of this NIC's subnet, which must be IPv4.
                        x-kubernetes-validations:
                          - rule: oldSelf.mode != 'Static' || self.maxIPs == oldSelf.maxIPs
                            message: a Static pool is never resized; to replace it, give the entry a new name
                            fieldPath: .maxIPs
                        type: object
                        properties:
                          mode:
                            default: Dynamic
                            type: string
                            enum:
                              - Dynamic
                              - Static
                            description: "`Dynamic` follows the Node's pods, and needs a network that the project owns. `Static` takes `maxIPs`
                              addresses at once and keeps them."
                          batchSize:
                            default: 16
                            type: integer
                            minimum: 1
                            maximum: 1024
                            description: A `Dynamic` pool's size is a multiple of this.
                          minFreePercent:
                            default: 50
                            type: integer
                            minimum: 0
                            maximum: 100
                            description: How much of a batch a `Dynamic` pool keeps free for new pods.
                          maxIPs:
                            default: 250
                            type: integer
                            minimum: 1
                            maximum: 1024
                            description: The most addresses that a Node gets for its pods.
                      deletionPolicy:
                        default: Delete
                        type: string
                        enum:
                          - Delete
                          - Retain
                        description: What becomes of a created port on release. `Retain` detaches it, clears berth's mark and keeps it. An
                          adopted port always stays attached.
                    required:
                      - name
              required:
                - nodeSelector
                - interfaces
            status:
              description: Written by the controller.
              type: object
              properties:
                observedGeneration:
                  description: The `metadata.generation` that the controller last acted on.
                  type: integer
                  minimum: 0
                  format: int64
                matchedNodes:
                  description: How many Nodes the selector matches.
                  type: integer
                  minimum: 0
                readyNodes:
                  description: How many of them have all of this policy's interfaces ready.
                  type: integer
                  minimum: 0
                conditions:
                  description: "`Valid`: the policy fits the cloud; while it does not, nothing changes on Nodes. `Ready`: every matched
                    Node is ready."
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
