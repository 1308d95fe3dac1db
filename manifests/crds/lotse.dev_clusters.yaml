---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.22.0
  name: clusters.lotse.dev
spec:
  group: lotse.dev
  names:
    kind: Cluster
    listKind: ClusterList
    plural: clusters
    singular: cluster
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .status.nodes
      name: Nodes
      type: string
    - jsonPath: .status.versions.current
      name: Version
      type: string
    - jsonPath: .status.backup.time
      name: Backup
      priority: 1
      type: date
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .status.conditions[?(@.type=="Ready")].message
      name: Status
      type: string
    name: v1
    schema:
      openAPIV3Schema:
        description: |-
          Cluster is a k3s cluster on Hetzner Cloud. The agent inside it makes the
          servers match the spec and reports in the status. It never writes the spec.
        properties:
          apiVersion:
            description: |-
              APIVersion defines the versioned schema of this representation of an object.
              Servers should convert recognized schemas to the latest internal value, and
              may reject unrecognized values.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#resources
            type: string
          kind:
            description: |-
              Kind is a string value representing the REST resource this object represents.
              Servers may infer this from the endpoint the client submits requests to.
              Cannot be updated.
              In CamelCase.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#types-kinds
            type: string
          metadata:
            type: object
          spec:
            description: What the cluster should be.
            properties:
              access:
                default: {}
                description: Who can reach the cluster.
                properties:
                  apiFrom:
                    default:
                    - 0.0.0.0/0
                    - ::/0
                    description: The ranges that may reach the Kubernetes API. An
                      empty list lets nobody in.
                    items:
                      type: string
                    type: array
                  loadBalancer:
                    default: true
                    description: |-
                      Puts a load balancer before the API servers, so that the API keeps its address
                      when they are replaced. It cannot have a firewall, so apiFrom must stay open.
                    type: boolean
                  sshFrom:
                    default:
                    - 0.0.0.0/0
                    - ::/0
                    description: The ranges that may reach SSH. An empty list lets
                      nobody in.
                    items:
                      type: string
                    type: array
                  sshKeys:
                    description: |-
                      Keys that may log in as root on new servers: each a public key, or the name
                      of a key in the Hetzner project.
                    items:
                      type: string
                    type: array
                type: object
              autoscaling:
                description: Limits on autoscaling across all sets.
                properties:
                  maxMonthlyCost:
                    description: |-
                      Autoscaling adds no node that would take the cluster's net monthly cost above
                      this, in the project's currency. It never blocks a repair. Unset means no ceiling.
                    format: int32
                    type: integer
                type: object
              backup:
                description: Where and how often etcd snapshots are kept.
                properties:
                  retention:
                    description: How many snapshots to keep. The default is 28.
                    format: int32
                    type: integer
                  s3SecretName:
                    description: The Secret in kube-system that describes the bucket.
                      Empty means no backups.
                    type: string
                  schedule:
                    description: When to take a snapshot, as five cron fields in UTC.
                      The default is every six hours.
                    type: string
                type: object
              network:
                default: {}
                description: How the nodes are connected. Fixed at creation.
                properties:
                  ipRange:
                    default: 10.0.0.0/16
                    description: The range of the Hetzner network.
                    type: string
                  mode:
                    default: private
                    description: |-
                      "private" puts every node on one Hetzner network, which holds 100 servers in
                      one zone. "mesh" keeps only the control plane there and runs pod traffic over
                      WireGuard on public addresses, for up to 1,000 nodes in any zone.
                    enum:
                    - private
                    - mesh
                    type: string
                  podRange:
                    description: |-
                      The range that pods take their addresses from; each node takes a /24.
                      The default is 10.42.0.0/16, or 10.48.0.0/13 in mesh mode.
                    type: string
                  serviceRange:
                    default: 10.43.0.0/16
                    description: The range that Services take their addresses from.
                    type: string
                type: object
              nodeSets:
                description: The groups of like nodes.
                items:
                  description: NodeSetSpec describes a group of like nodes.
                  properties:
                    annotations:
                      additionalProperties:
                        type: string
                      description: Annotations for the Nodes. They change in place.
                      type: object
                    apiServer:
                      description: Whether the nodes serve the Kubernetes API and
                        run the agent.
                      type: boolean
                    autoscaling:
                      description: Lets pending pods decide the number of nodes. Give
                        this or replicas.
                      properties:
                        external:
                          description: Leaves this set to cluster-autoscaler, through
                            the agent's externalgrpc provider.
                          type: boolean
                        max:
                          description: The most nodes.
                          format: int32
                          type: integer
                        min:
                          default: 0
                          description: The fewest nodes.
                          format: int32
                          type: integer
                        scaleDownAfter:
                          description: |-
                            Removes a node once it has been unneeded for this long. Unset, an unneeded node
                            stays until shortly before its paid hour ends.
                          type: string
                      required:
                      - max
                      type: object
                    baseImage:
                      description: An image for this set in place of versions.baseImage.
                        Changing it replaces the nodes.
                      type: string
                    boot:
                      description: What a server does on its first boot. Changing
                        it replaces the nodes.
                      properties:
                        kubeletArgs:
                          description: Kubelet flags, as name=value.
                          items:
                            type: string
                          type: array
                        packages:
                          description: System packages to install.
                          items:
                            type: string
                          type: array
                        postCommands:
                          description: Shell commands to run as root after k3s has
                            started.
                          items:
                            type: string
                          type: array
                        preCommands:
                          description: Shell commands to run as root before k3s starts.
                          items:
                            type: string
                          type: array
                        registryMirrors:
                          additionalProperties:
                            items:
                              type: string
                            type: array
                          description: Mirror URLs by registry host, such as docker.io.
                          type: object
                      type: object
                    driver:
                      description: Takes the machines from a node driver in place
                        of Hetzner. For workers in mesh mode.
                      properties:
                        config:
                          additionalProperties:
                            type: string
                          description: The driver's flags by name. Changing them replaces
                            the nodes.
                          type: object
                        name:
                          description: The NodeDriver's name.
                          type: string
                        secretName:
                          description: The Secret in kube-system whose keys are the
                            driver's secret flags.
                          type: string
                      required:
                      - name
                      type: object
                    etcd:
                      description: Whether the nodes are etcd members. The default
                        is the value of apiServer.
                      type: boolean
                    fallbackServerTypes:
                      description: The types to order, in turn, when serverType is
                        sold out in every location.
                      items:
                        type: string
                      type: array
                    hostnamePrefix:
                      description: |-
                        Names the nodes in place of "<cluster>-<set>-". Trailing digits give the first
                        number and the width: web-008 gives web-008, web-009, web-010.
                      type: string
                    labels:
                      additionalProperties:
                        type: string
                      description: Labels for the Nodes. They change in place.
                      type: object
                    locations:
                      description: The Hetzner locations that the nodes are spread
                        over, such as fsn1.
                      items:
                        type: string
                      type: array
                    name:
                      description: The set's name. Its nodes are called <cluster>-<set>-<number>.
                      type: string
                    replicas:
                      description: The number of nodes. Give this or autoscaling.
                      format: int32
                      type: integer
                    serverType:
                      description: The Hetzner server type, such as cx23. Changing
                        it replaces the nodes.
                      type: string
                    taints:
                      description: Taints for the Nodes. They change in place.
                      items:
                        description: Taint keeps pods that do not tolerate it off
                          a Node.
                        properties:
                          effect:
                            default: NoSchedule
                            description: What happens to pods that do not tolerate
                              it.
                            enum:
                            - NoSchedule
                            - PreferNoSchedule
                            - NoExecute
                            type: string
                          key:
                            description: The taint's key.
                            type: string
                          value:
                            description: The taint's value.
                            type: string
                        required:
                        - key
                        type: object
                      type: array
                    workloads:
                      description: Whether ordinary pods may run on the nodes. The
                        default is true.
                      type: boolean
                  required:
                  - name
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - name
                x-kubernetes-list-type: map
              paused:
                default: false
                description: Stops every change. The agent keeps observing and reporting.
                type: boolean
              repair:
                default: {}
                description: When a node is given up, and when repair stops.
                properties:
                  joinTimeout:
                    default: 10m
                    description: How long a new server has to become a Ready node
                      before it is ordered again.
                    type: string
                  maxUnhealthy:
                    anyOf:
                    - type: integer
                    - type: string
                    default: 20%
                    description: |-
                      Repair of a set's running servers stops while more than this many are NotReady:
                      a count, or a share of the set rounded up. The network is then the likelier fault.
                    x-kubernetes-int-or-string: true
                  unhealthyAfter:
                    default: 5m
                    description: How long a node may be NotReady before it is reset,
                      and then again before it is replaced.
                    type: string
                type: object
              rollout:
                default: {}
                description: How nodes that no longer fit the spec are replaced.
                properties:
                  drainTimeout:
                    default: 30m
                    description: How long a drain may take before it is reported as
                      stalled.
                    type: string
                  forceDrain:
                    default: false
                    description: Removes a node after drainTimeout although pods remain,
                      whatever their budgets say.
                    type: boolean
                  maxNodeAge:
                    description: Replaces nodes older than this, such as 720h, for
                      a freshly patched system. Unset means never.
                    type: string
                  maxSurge:
                    anyOf:
                    - type: integer
                    - type: string
                    default: 25%
                    description: |-
                      How many servers a worker set may have beyond its target: a count, or a share
                      rounded up. The control plane always rolls one node at a time.
                    x-kubernetes-int-or-string: true
                  maxUnavailable:
                    anyOf:
                    - type: integer
                    - type: string
                    default: 0
                    description: 'How many nodes a worker set may lack: a count, or
                      a share rounded down.'
                    x-kubernetes-int-or-string: true
                  window:
                    description: When a voluntary disruption may start. Unset means
                      at any time. Repair ignores it.
                    properties:
                      days:
                        description: 'The days on which the window opens: Mon, Tue,
                          Wed, Thu, Fri, Sat, Sun. Empty means every day.'
                        items:
                          type: string
                        type: array
                      hours:
                        description: The hours, such as "22:00-05:00"; an end before
                          the start is on the next day. Empty means all day.
                        type: string
                      timeZone:
                        description: An IANA time zone, such as Europe/Berlin. Empty
                          means UTC.
                        type: string
                    type: object
                type: object
              versions:
                default: {}
                description: The software that the nodes run.
                properties:
                  agentImage:
                    description: A registry image for the agent. Empty means the image
                      that the CLI supplied.
                    type: string
                  baseImage:
                    default: ubuntu-24.04
                    description: 'The Hetzner image that servers boot: a system image''s
                      name or a snapshot''s id.'
                    type: string
                  kubernetes:
                    description: |-
                      A k3s channel (stable, v1.36) or release (v1.36.5+k3s1). Empty means the
                      stable release at creation, and then that minor's patches.
                    type: string
                type: object
            required:
            - nodeSets
            type: object
          status:
            default:
              observedGeneration: 0
            description: What the cluster is, and what the agent is doing about the
              difference.
            properties:
              apiEndpoint:
                description: The URL of the Kubernetes API from outside.
                type: string
              backup:
                description: The etcd snapshots in the bucket.
                properties:
                  count:
                    description: How many snapshots it holds.
                    type: integer
                  failure:
                    description: Why the latest attempt failed, until one succeeds.
                    type: string
                  location:
                    description: The folder with this cluster's snapshots.
                    type: string
                  newest:
                    description: The name of the newest.
                    type: string
                  request:
                    description: The latest value of the annotation lotse.dev/backup
                      that has been answered.
                    type: string
                  time:
                    description: When the newest was taken.
                    format: date-time
                    type: string
                type: object
              clusterNetwork:
                description: The Hetzner network.
                properties:
                  cloudId:
                    description: The network's id at Hetzner.
                    type: string
                  ipRange:
                    description: The network's range.
                    type: string
                type: object
              conditions:
                description: Ready, Reconciling and Stalled, and narrower conditions
                  while they apply.
                items:
                  description: Condition contains details for one aspect of the current
                    state of this API Resource.
                  properties:
                    lastTransitionTime:
                      description: |-
                        lastTransitionTime is the last time the condition transitioned from one status to another.
                        This should be when the underlying condition changed.  If that is not known, then using the time when the API field changed is acceptable.
                      format: date-time
                      type: string
                    message:
                      description: |-
                        message is a human readable message indicating details about the transition.
                        This may be an empty string.
                      maxLength: 32768
                      type: string
                    observedGeneration:
                      description: |-
                        observedGeneration represents the .metadata.generation that the condition was set based upon.
                        For instance, if .metadata.generation is currently 12, but the .status.conditions[x].observedGeneration is 9, the condition is out of date
                        with respect to the current state of the instance.
                      format: int64
                      minimum: 0
                      type: integer
                    reason:
                      description: |-
                        reason contains a programmatic identifier indicating the reason for the condition's last transition.
                        Producers of specific condition types may define expected values and meanings for this field,
                        and whether the values are considered a guaranteed API.
                        The value should be a CamelCase string.
                        This field may not be empty.
                      maxLength: 1024
                      minLength: 1
                      pattern: ^[A-Za-z]([A-Za-z0-9_,:]*[A-Za-z0-9_])?$
                      type: string
                    status:
                      description: status of the condition, one of True, False, Unknown.
                      enum:
                      - "True"
                      - "False"
                      - Unknown
                      type: string
                    type:
                      description: type of condition in CamelCase or in foo.example.com/CamelCase.
                      maxLength: 316
                      pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?(([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9])$
                      type: string
                  required:
                  - lastTransitionTime
                  - message
                  - reason
                  - status
                  - type
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              cost:
                description: What the servers, their addresses and the API load balancer
                  cost.
                properties:
                  currency:
                    description: The project's currency.
                    type: string
                  monthly:
                    description: The amount a month, as a decimal number.
                    type: string
                type: object
              etcdTurn:
                description: The one node that may now join or leave etcd.
                type: string
              foreignNodes:
                description: Nodes that Lotse did not make and never touches.
                items:
                  type: string
                type: array
              nodeSets:
                description: The sets, including any that left the spec.
                items:
                  description: NodeSetStatus is one set's nodes and how far they are
                    from its spec.
                  properties:
                    active:
                      description: How many nodes are in service.
                      type: integer
                    booting:
                      description: How many nodes are on their way in.
                      type: integer
                    failures:
                      description: The run of nodes that failed to join, while it
                        lasts.
                      properties:
                        count:
                          description: How many nodes have failed in a row.
                          type: integer
                        reason:
                          description: Why it failed.
                          type: string
                        settings:
                          description: A digest of the settings that failed. Changing
                            them ends the run.
                          type: string
                        time:
                          description: When the latest one failed.
                          format: date-time
                          type: string
                      type: object
                    generation:
                      description: The number of the newest node. Numbers are not
                        used again.
                      type: integer
                    leaving:
                      description: How many nodes are on their way out.
                      type: integer
                    name:
                      description: The set's name.
                      type: string
                    nodes:
                      description: The nodes, oldest first, with the latest few that
                        were deleted.
                      items:
                        description: NodeStatus is one node, from the decision to
                          buy it until its server is gone.
                        properties:
                          apiServer:
                            description: Whether the node serves the Kubernetes API.
                            type: boolean
                          baseImage:
                            description: The image that it booted.
                            type: string
                          bootHash:
                            description: A digest of its boot settings.
                            type: string
                          cloudId:
                            description: The server's id at Hetzner, or <driver>/<name>
                              for a node driver's machine.
                            type: string
                          clusterIP:
                            description: Its address in the private network.
                            type: string
                          created:
                            description: When its server was created, which is when
                              billing began.
                            format: date-time
                            type: string
                          dead:
                            description: Whether it was given up as dead, so that
                              its pods cannot be waited for.
                            type: boolean
                          etcd:
                            description: Whether the node is an etcd member.
                            type: boolean
                          intervention:
                            description: The latest reset or k3s restart by the agent.
                            properties:
                              done:
                                description: Whether it has been carried out.
                                type: boolean
                              kind:
                                description: '"reset" of the server, or "restart"
                                  of k3s.'
                                type: string
                              time:
                                description: When it was decided.
                                format: date-time
                                type: string
                            type: object
                          joinEndpoint:
                            description: The server that it joins through, from when
                              it may join until it has.
                            type: string
                          location:
                            description: The server's location; before the order,
                              the one to try first.
                            type: string
                          name:
                            description: The name of the server and of its Node.
                            type: string
                          phases:
                            description: Its history, oldest first. The last entry
                              is the current phase.
                            items:
                              description: PhaseChange is one entry in a node's history.
                              properties:
                                phase:
                                  description: The phase that the node entered.
                                  type: string
                                reason:
                                  description: Why.
                                  type: string
                                time:
                                  description: When it did.
                                  format: date-time
                                  type: string
                              type: object
                            type: array
                          pinned:
                            description: Whether only that location will do, as when
                              pods need a volume there.
                            type: boolean
                          placementGroup:
                            description: The placement group that it is to be ordered
                              into.
                            type: string
                          publicIP:
                            description: Its public IPv4 address.
                            type: string
                          released:
                            description: Whether the cloud has accepted the deletion
                              of its server.
                            type: boolean
                          replaces:
                            description: The node whose place it takes.
                            type: string
                          serverType:
                            description: The server's type.
                            type: string
                          version:
                            description: Its k3s release.
                            type: string
                          waitingFor:
                            description: What it waits for.
                            type: string
                        type: object
                      type: array
                    outdated:
                      description: How many of the active nodes are due to be replaced.
                      type: integer
                    target:
                      description: How many nodes the set should have now.
                      type: integer
                    waitingFor:
                      description: What the set waits for.
                      type: string
                  type: object
                type: array
              nodes:
                description: Ready nodes over wanted nodes, such as 5/6.
                type: string
              observedGeneration:
                description: The generation of the spec that this status answers.
                format: int64
                type: integer
              versions:
                description: The Kubernetes release in use, and the one aimed at.
                properties:
                  current:
                    description: The release of the oldest control-plane node.
                    type: string
                  next:
                    description: The release that the control plane is moving to now,
                      on its way to the target.
                    type: string
                  target:
                    description: The release that versions.kubernetes stands for.
                    type: string
                type: object
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources:
      status: {}
