# Written by `npm run generate` from pkg/apis. Do not edit.

apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: nodenetworkconfigs.berth-ccm.dev
spec:
  group: berth-ccm.dev
  scope: Cluster
  names:
    kind: NodeNetworkConfig
    plural: nodenetworkconfigs
    singular: nodenetworkconfig
    shortNames:
      - nnc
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
        - name: Requested
          type: integer
          jsonPath: .spec.requestedIPCount
        - name: Assigned
          type: integer
          jsonPath: .status.assignedIPCount
        - name: Reason
          type: string
          jsonPath: .status.conditions[?(@.type=="Ready")].reason
        - name: Age
          type: date
          jsonPath: .metadata.creationTimestamp
        - name: Subnet
          type: string
          jsonPath: .status.subnet.cidr
          priority: 1
        - name: Port
          type: string
          jsonPath: .status.portID
          priority: 1
        - name: Message
          type: string
          jsonPath: .status.conditions[?(@.type=="Ready")].message
          priority: 1
      schema:
        openAPIV3Schema:
          description: The pool of pod addresses of the Node of the same name. berth writes it; to change it, edit `podIPs` in an
            InterfacePolicy.
          type: object
          properties:
            apiVersion:
              type: string
              description: "`berth-ccm.dev/v1alpha1`."
            kind:
              type: string
              description: "`NodeNetworkConfig`."
            metadata:
              type: object
            spec:
              description: Written by the Node's agent.
              type: object
              properties:
                requestedIPCount:
                  default: 0
                  description: How many addresses the pool should have. The policy's `maxIPs` caps it. A lower count removes none.
                  type: integer
                  minimum: 0
                releasedIPs:
                  default: []
                  description: The addresses to take off the port. The agent leases none of them, and no other is ever removed.
                  maxItems: 4096
                  type: array
                  items:
                    type: string
                    maxLength: 15
                    format: ipv4
            status:
              description: Written by the controller.
              type: object
              properties:
                observedGeneration:
                  description: The `metadata.generation` that the controller last acted on.
                  type: integer
                  minimum: 0
                  format: int64
                portID:
                  description: The port that `ips` belong to. A new port voids all earlier addresses.
                  type: string
                  minLength: 1
                  maxLength: 64
                subnet:
                  description: The subnet of the pool.
                  type: object
                  properties:
                    cidr:
                      type: string
                      minLength: 1
                      maxLength: 64
                      description: The subnet's range.
                    gateway:
                      description: The subnet's gateway, if it has one.
                      type: string
                      minLength: 1
                      maxLength: 64
                  required:
                    - cidr
                hostIP:
                  description: The Node's own address on the port, and its pods' gateway. Never leased.
                  type: string
                  minLength: 1
                  maxLength: 64
                scaler:
                  description: The `podIPs` of the policy's entry.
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
                  required:
                    - mode
                    - batchSize
                    - minFreePercent
                    - maxIPs
                ips:
                  description: The port's addresses for pods, sorted.
                  maxItems: 4096
                  type: array
                  items:
                    type: string
                    maxLength: 15
                    format: ipv4
                assignedIPCount:
                  description: How many `ips` there are.
                  type: integer
                  minimum: 0
                conditions:
                  description: "`Ready`: the port has the addresses that were asked for. `SubnetExhausted`: the subnet is short of
                    addresses, so the pool keeps only one spare."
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
