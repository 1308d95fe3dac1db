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
    - jsonPath: .status.versions.oldest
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
            properties:
              name:
                maxLength: 253
                type: string
                x-kubernetes-validations:
                - message: is not a name; use up to 63 lower-case letters, digits
                    and inner dashes
                  rule: self.matches(r'^[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?$')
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
                    description: |-
                      The ranges that may reach the Kubernetes API. An empty list lets nobody in.
                      Narrowing it needs `loadBalancer: false` and `network.mode: private`.
                    items:
                      maxLength: 64
                      type: string
                      x-kubernetes-validations:
                      - message: must be a range such as 10.0.0.0/16; for one address
                          add /32, or /128 in IPv6
                        rule: isCIDR(self)
                      - message: has host bits set; write the range's first address,
                          or /32 for one address
                        rule: '!isCIDR(self) || cidr(self) == cidr(self).masked()'
                    maxItems: 100
                    type: array
                  audit:
                    default: true
                    description: 'Keeps a log of who did what in /var/log/lotse on
                      each API server: 500 MB at most, and no object''s content.'
                    type: boolean
                  loadBalancer:
                    default: true
                    description: |-
                      Puts a load balancer before the API servers, so that the API keeps its address
                      when they are replaced. It cannot have a firewall, so apiFrom must stay open.
                    type: boolean
                  oidc:
                    description: Lets people sign in with an OpenID Connect provider.
                      A change restarts k3s on each API server in turn.
                    properties:
                      adminGroups:
                        description: The groups, as the provider names them, whose
                          members may do anything. Others have only the roles that
                          you bind to them.
                        items:
                          maxLength: 256
                          type: string
                          x-kubernetes-validations:
                          - message: must be a group's name at the provider, on one
                              line
                            rule: self.matches(r'^[^\pC\pZ]([^\pC]*[^\pC\pZ])?$')
                        maxItems: 20
                        type: array
                      ca:
                        description: The PEM certificates of the authority that signs
                          the provider's. Empty means those that the server's system
                          trusts.
                        maxLength: 32768
                        type: string
                        x-kubernetes-validations:
                        - message: has a private key; give only the certificate
                          rule: '!(self.matches(r''PRIVATE KEY''))'
                        - message: must be the text of PEM certificates with their
                            line breaks, not a path or base64
                          rule: self.matches(r'^$|-----BEGIN CERTIFICATE-----\s*\n')
                            && true
                      clientID:
                        description: The client that the tokens must be for.
                        maxLength: 256
                        type: string
                        x-kubernetes-validations:
                        - message: must be the client's id at the provider, on one
                            line
                          rule: self.matches(r'^[^\pC\pZ]([^\pC]*[^\pC\pZ])?$')
                      groupsClaim:
                        default: groups
                        description: The claim that lists the user's groups. Each
                          gets "oidc:" in front too.
                        maxLength: 256
                        type: string
                        x-kubernetes-validations:
                        - message: must be the name of a claim, such as email or groups
                          rule: self.matches(r'^[!-~]*$')
                      issuerURL:
                        description: The provider's https address, exactly as its
                          tokens have it.
                        maxLength: 512
                        type: string
                        x-kubernetes-validations:
                        - message: must be an https address with no login, query or
                            fragment, such as https://accounts.example.com
                          rule: self.matches(r'^https://[-a-zA-Z0-9.:\[\]]+(/[-a-zA-Z0-9._~%:/+=]*)?$')
                            && isURL(self)
                        - message: must be the issuer itself; leave out /.well-known/openid-configuration
                          rule: '!(self.matches(r''/\.well-known/openid-configuration/?$''))'
                        - message: is a name of the cluster's DNS, which API servers
                            do not use; give the provider's public address
                          rule: '!(self.matches(r''^https://[^/]*\.svc(\.cluster\.local)?([:/]|$)''))'
                      usernameClaim:
                        default: email
                        description: The claim that names the user. Kubernetes sees
                          it with "oidc:" in front.
                        maxLength: 256
                        type: string
                        x-kubernetes-validations:
                        - message: must be the name of a claim, such as email or groups
                          rule: self.matches(r'^[!-~]*$')
                    required:
                    - clientID
                    - issuerURL
                    type: object
                  rules:
                    description: Firewall rules of your own. They add to the ones
                      above.
                    items:
                      description: Rule lets traffic through Hetzner's firewall, which
                        guards only a server's public side.
                      properties:
                        description:
                          description: What Hetzner's console shows beside it.
                          maxLength: 200
                          type: string
                          x-kubernetes-validations:
                          - message: must be one line of text
                            rule: self.matches(r'^[^\p{Cc}]*$')
                        direction:
                          default: in
                          description: '"in" or "out". The first rule for "out" blocks
                            all that no rule names; what the cluster itself needs
                            is added.'
                          enum:
                          - in
                          - out
                          type: string
                        nodeSet:
                          description: The one set that the rule is for. Empty means
                            all.
                          maxLength: 253
                          type: string
                          x-kubernetes-validations:
                          - message: is not a name; use up to 63 lower-case letters,
                              digits and inner dashes
                            rule: self.matches(r'^[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?$')
                        ports:
                          description: A port or a range in quotes, such as "443"
                            or "30000-32767". Only tcp and udp have it, and they need
                            it.
                          maxLength: 32
                          type: string
                          x-kubernetes-validations:
                          - message: must be one port or one rising range within 1-65535,
                              such as "443" or "30000-32767"
                            rule: self.matches(r'^[1-9][0-9]{0,4}(-[1-9][0-9]{0,4})?$')
                              && int(self.find('^[0-9]+')) <= int(self.find('[0-9]+$'))
                              && int(self.find('[0-9]+$')) <= 65535
                        protocol:
                          default: tcp
                          description: tcp, udp, icmp, esp or gre.
                          enum:
                          - tcp
                          - udp
                          - icmp
                          - esp
                          - gre
                          type: string
                        ranges:
                          description: Where the traffic comes from, or goes to. All
                            the internet is 0.0.0.0/0 and ::/0.
                          items:
                            maxLength: 64
                            type: string
                            x-kubernetes-validations:
                            - message: must be a range such as 10.0.0.0/16; for one
                                address add /32, or /128 in IPv6
                              rule: isCIDR(self)
                            - message: has host bits set; write the range's first
                                address, or /32 for one address
                              rule: '!isCIDR(self) || cidr(self) == cidr(self).masked()'
                          maxItems: 100
                          type: array
                      required:
                      - ranges
                      type: object
                      x-kubernetes-validations:
                      - fieldPath: .ranges
                        message: is empty; list the ranges, or ["0.0.0.0/0", "::/0"]
                          for all the internet
                        rule: has(self.ranges) && size(self.ranges) > 0
                      - fieldPath: .ports
                        message: is missing; give a port or a range, or "1-65535"
                          for all
                        rule: '!(has(self.protocol) && self.protocol in ["tcp", "udp"]
                          && !(has(self.ports)))'
                      - fieldPath: .ports
                        message: only tcp and udp have ports; remove it
                        rule: '!(has(self.protocol) && self.protocol in ["icmp", "esp",
                          "gre"] && has(self.ports))'
                      - fieldPath: .ports
                        message: takes in UDP port 8472, where anyone could send packets
                          to any pod; make two rules that leave it out
                        rule: '!(has(self.direction) && self.direction in ["in"] &&
                          has(self.protocol) && self.protocol in ["udp"] && has(self.ranges)
                          && self.ranges.exists(x, x in ["0.0.0.0/0"]) && has(self.ports)
                          && self.ports.matches(r''^[1-9][0-9]{0,4}(-[1-9][0-9]{0,4})?$'')
                          && int(self.ports.find(''^[0-9]+'')) <= int(self.ports.find(''[0-9]+$''))
                          && int(self.ports.find(''[0-9]+$'')) <= 65535 && int(self.ports.find(''^[0-9]+''))
                          <= 8472 && 8472 <= int(self.ports.find(''[0-9]+$'')))'
                    maxItems: 100
                    type: array
                    x-kubernetes-list-type: atomic
                  sshFrom:
                    default:
                    - 0.0.0.0/0
                    - ::/0
                    description: The ranges that may reach SSH. An empty list lets
                      nobody in.
                    items:
                      maxLength: 64
                      type: string
                      x-kubernetes-validations:
                      - message: must be a range such as 10.0.0.0/16; for one address
                          add /32, or /128 in IPv6
                        rule: isCIDR(self)
                      - message: has host bits set; write the range's first address,
                          or /32 for one address
                        rule: '!isCIDR(self) || cidr(self) == cidr(self).masked()'
                    maxItems: 100
                    type: array
                  sshKeys:
                    description: |-
                      Keys that may log in as root on every node: each a public key, or the name
                      of a key in the Hetzner project.
                    items:
                      maxLength: 4096
                      type: string
                      x-kubernetes-validations:
                      - message: must be the one line of a public key, or a key's
                          name in the Hetzner project; not a path or a private key
                        rule: '!(self.matches(r''^$|^(~|\.{1,2})?/|PRIVATE KEY|[\r\n]''))'
                    maxItems: 20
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
                    x-kubernetes-validations:
                    - message: must be 1 or more; leave it out for no ceiling
                      rule: self >= 1
                type: object
              backup:
                description: Where and how often etcd snapshots are kept.
                properties:
                  retention:
                    description: How many snapshots to keep. The default is 28.
                    format: int32
                    type: integer
                    x-kubernetes-validations:
                    - message: must be 1 or more; leave it out for the default
                      rule: self >= 1
                  s3SecretName:
                    description: The Secret in kube-system that describes the bucket.
                      Empty means no bucket.
                    maxLength: 253
                    type: string
                    x-kubernetes-validations:
                    - message: must be the name of a Secret in kube-system, without
                        the namespace
                      rule: self.matches(r'^([a-z0-9]([-.a-z0-9]*[a-z0-9])?)?$')
                  schedule:
                    description: |-
                      When to take a snapshot, as five cron fields in UTC. The default is `17 */6 * * *`,
                      which avoids the minute of k3s's own snapshot.
                    maxLength: 256
                    type: string
                    x-kubernetes-validations:
                    - message: must be five cron fields (minute, hour, day, month,
                        weekday), such as "17 */6 * * *"
                      rule: self.matches(r'^([-*?/,0-9a-zA-Z]+( +[-*?/,0-9a-zA-Z]+){4})?$')
                        && true
                type: object
              deletionProtection:
                description: Makes `lotse delete` refuse. It does not guard against
                  Hetzner's console.
                type: boolean
              ingress:
                description: 'What serves websites: an ingress controller with a lasting
                  address, and certificates.'
                properties:
                  acmeEmail:
                    description: |-
                      Adds cert-manager, and gets a certificate for each `tls` entry of an Ingress whose Secret is missing.
                      It is the contact of your account with the authority, whose terms you accept by giving it. Empty means no certificates.
                    maxLength: 254
                    type: string
                    x-kubernetes-validations:
                    - message: must be one email address, such as ops@example.com
                      rule: self.matches(r'^([-a-zA-Z0-9._%+=\x27]+@[-a-zA-Z0-9]+(\.[-a-zA-Z0-9]+)+)?$')
                  acmeServer:
                    description: The directory of that authority. Empty means Let's
                      Encrypt.
                    maxLength: 512
                    type: string
                    x-kubernetes-validations:
                    - message: must be the https address of an ACME directory; leave
                        it out for Let's Encrypt
                      rule: self.matches(r'^(https://[-a-zA-Z0-9.:\[\]]+(/[-a-zA-Z0-9._~%:/+=]*)?)?$')
                  enabled:
                    default: false
                    description: Installs Traefik behind a load balancer of its own,
                      which is billed. Turning it off gives that address up for good.
                    type: boolean
                type: object
                x-kubernetes-validations:
                - fieldPath: .acmeServer
                  message: gets no certificates without acmeEmail; add that, or remove
                    acmeServer
                  rule: '!(has(self.acmeServer) && size(self.acmeServer) > 0 && !(has(self.acmeEmail)
                    && size(self.acmeEmail) > 0))'
              maintenance:
                default: {}
                description: How the servers' systems are kept patched, in place.
                properties:
                  osUpdates:
                    default: security
                    description: Which of the distribution's updates are installed,
                      on one node first. With "none", no server is rebooted for them
                      either.
                    enum:
                    - security
                    - all
                    - none
                    type: string
                  reboot:
                    default: true
                    description: Drains and reboots a node when an update asks for
                      that.
                    type: boolean
                type: object
              network:
                default: {}
                description: How the nodes are connected. Fixed at creation, but for
                  fixedEgress. The three ranges must not overlap.
                properties:
                  encryption:
                    description: Encrypts pod traffic between nodes with WireGuard.
                      A mesh always does.
                    type: boolean
                  fixedEgress:
                    description: |-
                      Gives all that nodes with `public: false` send to the internet one floating address, which `status.egress` shows.
                      It can be changed later. Turning it off gives the address back for good.
                    type: boolean
                  imageSharing:
                    description: |-
                      "workers" fetch images of public registries from each other, through k3s's embedded mirror; or "none".
                      `lotse create` fills in "workers" on a private network, unless a set has boot.registryMirrors. Later, leaving it out keeps it as it is.
                    enum:
                    - workers
                    - none
                    type: string
                  ipRange:
                    default: 10.0.0.0/16
                    description: 'The range of the Hetzner network: a private IPv4
                      range from /8 to /24.'
                    maxLength: 64
                    type: string
                    x-kubernetes-validations:
                    - message: must be a range such as 10.0.0.0/16; for one address
                        add /32, or /128 in IPv6
                      rule: isCIDR(self)
                    - message: has host bits set; write the range's first address,
                        or /32 for one address
                      rule: '!isCIDR(self) || cidr(self) == cidr(self).masked()'
                    - message: must be an IPv4 range from /8 to /24
                      rule: (!(isCIDR(self)) || cidr(self).ip().family() == 4 && cidr(self).prefixLength()
                        >= 8 && cidr(self).prefixLength() <= 24)
                    - message: must lie in 10.0.0.0/8, 172.16.0.0/12 or 192.168.0.0/16,
                        and leave out Hetzner's gateway 172.31.1.1
                      rule: ((!(isCIDR(self)) || cidr('10.0.0.0/8').containsCIDR(self))
                        || (!(isCIDR(self)) || cidr('172.16.0.0/12').containsCIDR(self))
                        || (!(isCIDR(self)) || cidr('192.168.0.0/16').containsCIDR(self)))
                        && (!(isCIDR(self)) || !cidr(self).containsIP('172.31.1.1'))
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
                    maxLength: 64
                    type: string
                    x-kubernetes-validations:
                    - message: must be a range such as 10.0.0.0/16; for one address
                        add /32, or /128 in IPv6
                      rule: isCIDR(self)
                    - message: has host bits set; write the range's first address,
                        or /32 for one address
                      rule: '!isCIDR(self) || cidr(self) == cidr(self).masked()'
                    - message: must be an IPv4 range from /8 to /24
                      rule: (!(isCIDR(self)) || cidr(self).ip().family() == 4 && cidr(self).prefixLength()
                        >= 8 && cidr(self).prefixLength() <= 24)
                  serviceRange:
                    default: 10.43.0.0/16
                    description: The range that Services take their addresses from,
                      from /12 to /24.
                    maxLength: 64
                    type: string
                    x-kubernetes-validations:
                    - message: must be a range such as 10.0.0.0/16; for one address
                        add /32, or /128 in IPv6
                      rule: isCIDR(self)
                    - message: has host bits set; write the range's first address,
                        or /32 for one address
                      rule: '!isCIDR(self) || cidr(self) == cidr(self).masked()'
                    - message: must be an IPv4 range from /12 to /24
                      rule: (!(isCIDR(self)) || cidr(self).ip().family() == 4 && cidr(self).prefixLength()
                        >= 12 && cidr(self).prefixLength() <= 24)
                type: object
                x-kubernetes-validations:
                - message: is fixed at creation; put the old values back, or create
                    a new cluster
                  rule: '!has(self.mode) || self.mode == oldSelf.mode && [self.ipRange,
                    self.serviceRange, (has(self.podRange) ? self.podRange : self.mode
                    == ''mesh'' ? ''10.48.0.0/13'' : ''10.42.0.0/16'')] == [oldSelf.ipRange,
                    oldSelf.serviceRange, (has(oldSelf.podRange) ? oldSelf.podRange
                    : oldSelf.mode == ''mesh'' ? ''10.48.0.0/13'' : ''10.42.0.0/16'')]'
                - message: ipRange, podRange and serviceRange must not overlap, so
                    move or narrow one
                  rule: '!has(self.mode) || [self.ipRange, self.serviceRange, (has(self.podRange)
                    ? self.podRange : self.mode == ''mesh'' ? ''10.48.0.0/13'' : ''10.42.0.0/16'')].all(a,
                    !isCIDR(a) || [self.ipRange, self.serviceRange, (has(self.podRange)
                    ? self.podRange : self.mode == ''mesh'' ? ''10.48.0.0/13'' : ''10.42.0.0/16'')].exists_one(b,
                    isCIDR(b) && cidr(b).containsCIDR(a)))'
                - fieldPath: .encryption
                  message: is fixed at creation, since k3s refuses a server that differs
                    from the others in this; put the old value back, or create a new
                    cluster
                  rule: '!has(self.mode) || self.mode == ''mesh'' || self.?encryption.orValue(false)
                    == oldSelf.?encryption.orValue(false)'
                - fieldPath: .imageSharing
                  message: is fixed at creation, since k3s refuses a server that differs
                    from the others in this; put the old value back, or create a new
                    cluster
                  rule: '!has(self.imageSharing) || !has(oldSelf.imageSharing) ||
                    self.imageSharing == oldSelf.imageSharing'
              nodeSets:
                description: The groups of like nodes.
                items:
                  description: NodeSetSpec describes a group of like nodes.
                  properties:
                    annotations:
                      additionalProperties:
                        maxLength: 2048
                        type: string
                      description: Annotations for the Nodes. They change in place.
                      maxProperties: 64
                      type: object
                      x-kubernetes-validations:
                      - message: one is not a key; use up to 63 letters, digits and
                          inner -_. after an optional prefix such as example.com/
                        rule: self.all(key, !format.qualifiedName().validate(key).hasValue())
                      - message: one is reserved, since the cluster sets it itself;
                          choose another key
                        rule: self.all(key, !(key.matches(r'^(lotse\.dev/(phase|public-ip|managed|replace)$|(k3s\.io|etcd\.k3s\.cattle\.io|flannel\.alpha\.coreos\.com)/)')))
                    apiServer:
                      description: Whether the nodes serve the Kubernetes API and
                        run the agent.
                      type: boolean
                    autoscaling:
                      description: Lets pending pods decide the number of workers.
                        Give this or replicas.
                      properties:
                        external:
                          description: Leaves this set to cluster-autoscaler, through
                            the agent's externalgrpc provider.
                          type: boolean
                        max:
                          description: The most nodes.
                          format: int32
                          type: integer
                          x-kubernetes-validations:
                          - message: must be from 0 to 1000
                            rule: self >= 0 && !(self >= 1001)
                        min:
                          default: 0
                          description: The fewest nodes.
                          format: int32
                          type: integer
                          x-kubernetes-validations:
                          - message: must be from 0 to 1000
                            rule: self >= 0 && !(self >= 1001)
                        scaleDownAfter:
                          description: |-
                            Removes a node once it has been unneeded for this long. Unset, an unneeded node
                            stays until shortly before its paid hour ends.
                          maxLength: 64
                          type: string
                          x-kubernetes-validations:
                          - message: must be a duration of 0s or more in h, m or s,
                              such as 90s, 10m or 720h
                            rule: (self.matches(r'^(0|([0-9]{1,6}(\.[0-9]+)?(h|m|s|ms))+)$')
                              && duration(self) >= duration('0s'))
                        spare:
                          description: Room to keep free on the set's nodes, so that
                            a new pod starts at once and the server is bought behind
                            it.
                          properties:
                            cpu:
                              anyOf:
                              - type: integer
                              - type: string
                              description: Cores, such as 2 or 500m.
                              pattern: ^([0-9]{1,6}(\.[0-9]{1,3})?|[0-9]{1,9}m)$
                              x-kubernetes-int-or-string: true
                              x-kubernetes-validations:
                              - message: must be cores, such as 2, 0.5 or 500m
                                rule: self >= 0 && self <= 2147483647 || size(self)
                                  > 0
                            memory:
                              description: Memory, such as 4Gi or 512Mi.
                              maxLength: 32
                              type: string
                              x-kubernetes-validations:
                              - message: must be an amount in Mi or Gi, such as 512Mi
                                  or 4Gi
                                rule: self.matches(r'^(0|[0-9]{1,6}(\.[0-9]{1,3})?[MGT]i?)$')
                          type: object
                      required:
                      - max
                      type: object
                      x-kubernetes-validations:
                      - fieldPath: .min
                        message: is above max; lower min or raise max
                        rule: self.min <= self.max || self.max < 0
                      - fieldPath: .spare
                        message: is kept only by the built-in autoscaler; remove it,
                          or external
                        rule: '!(has(self.spare) && has(self.external) && self.external)'
                    baseImage:
                      description: An image for this set in place of versions.baseImage.
                        Changing it replaces the nodes.
                      maxLength: 253
                      type: string
                      x-kubernetes-validations:
                      - message: must be an image's name, such as ubuntu-24.04, or
                          a snapshot's id
                        rule: '!format.labelValue().validate(self).hasValue()'
                    boot:
                      description: |-
                        What a server does on its first boot. Changing it replaces the nodes.
                        Any pod on the node can read it, so it must hold no secret.
                      properties:
                        kubeletArgs:
                          description: Kubelet flags, as name=value.
                          items:
                            maxLength: 1024
                            type: string
                            x-kubernetes-validations:
                            - message: must be name=value with no dashes in front,
                                such as max-pods=200
                              rule: self.matches(r'^[a-z][-a-z0-9]*\+?=[^\r\n]*$')
                            - message: is reserved, since a node needs Lotse's own
                                value to join; remove it (labels and taints have their
                                own fields)
                              rule: '!(self.find(r''^[a-z]+(-[a-z]+)*'') in ["cloud-provider",
                                "provider-id", "node-ip", "hostname-override", "register-node",
                                "register-with-taints", "node-labels", "kubeconfig",
                                "bootstrap-kubeconfig", "container-runtime-endpoint",
                                "client-ca-file", "tls-cert-file", "tls-private-key-file"])'
                          maxItems: 32
                          type: array
                        packages:
                          description: System packages to install.
                          items:
                            maxLength: 128
                            type: string
                            x-kubernetes-validations:
                            - message: must be one package, such as nfs-common
                              rule: self.matches(r'^[a-zA-Z0-9][-a-zA-Z0-9+._:=~]*$')
                          maxItems: 64
                          type: array
                        postCommands:
                          description: Shell commands to run as root after k3s has
                            started. The node is in service only once they have succeeded.
                          items:
                            maxLength: 8192
                            type: string
                          maxItems: 32
                          type: array
                        preCommands:
                          description: Shell commands to run as root before k3s is
                            installed, each in a `bash -e` of its own until it succeeds.
                          items:
                            maxLength: 8192
                            type: string
                          maxItems: 32
                          type: array
                        registryMirrors:
                          additionalProperties:
                            items:
                              maxLength: 256
                              type: string
                            maxItems: 8
                            type: array
                            x-kubernetes-validations:
                            - message: each must be an http or https URL with no password
                                or query, since any pod can read user data
                              rule: '!(self.exists(x, !(x.matches(r''^https?://[^\s@?#/]+(/[^\s@?#]*)?$''))))'
                          description: Mirror URLs by registry host, such as docker.io.
                          maxProperties: 16
                          type: object
                          x-kubernetes-validations:
                          - message: one must be a registry's host, such as docker.io,
                              or "*"
                            rule: self.all(key, key.matches(r'^(\*|[a-z0-9][-.a-z0-9]*(:[0-9]+)?)$'))
                      type: object
                      x-kubernetes-validations:
                      - message: user data has room for 8192 bytes of commands; download
                          a longer script, or put it in a snapshot
                        rule: '(has(self.preCommands) ? self.preCommands.map(c, size(c)).sum()
                          : 0) + (has(self.postCommands) ? self.postCommands.map(c,
                          size(c)).sum() : 0) <= 8192'
                    driver:
                      description: Takes the machines from a node driver in place
                        of Hetzner. For workers in mesh mode.
                      properties:
                        config:
                          additionalProperties:
                            type: string
                          description: |-
                            The driver's flags by their full names. Every value is a string, and a list is
                            separated by commas. Changing them replaces the nodes.
                          type: object
                        name:
                          description: The NodeDriver's name.
                          maxLength: 253
                          type: string
                          x-kubernetes-validations:
                          - message: is not a name; use up to 63 lower-case letters,
                              digits and inner dashes
                            rule: self.matches(r'^[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?$')
                        secretName:
                          description: |-
                            The Secret in kube-system whose keys are the driver's secret flags. A changed
                            name or value is also used for the machines that exist, and replaces none.
                          maxLength: 253
                          type: string
                          x-kubernetes-validations:
                          - message: must be the name of a Secret in kube-system,
                              without the namespace
                            rule: self.matches(r'^([a-z0-9]([-.a-z0-9]*[a-z0-9])?)?$')
                      required:
                      - name
                      type: object
                    etcd:
                      description: |-
                        Whether the nodes are etcd members. The default is the value of apiServer. Each role is
                        counted across sets. The first server runs both, so a new cluster needs one set with both.
                      type: boolean
                    fallbackServerTypes:
                      description: The types to order, in turn, when serverType is
                        sold out or keeps failing in every location.
                      items:
                        maxLength: 253
                        type: string
                        x-kubernetes-validations:
                        - message: must be one lower-case name, such as cx23
                          rule: self.matches(r'^[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?$')
                      maxItems: 10
                      type: array
                      x-kubernetes-validations:
                      - message: an entry is a duplicate; list it once
                        rule: self.all(a, self.exists_one(b, a == b))
                    hostnamePrefix:
                      description: |-
                        Names the nodes in place of "<cluster>-<set>-". Trailing digits give the first
                        number and the width: web-008 gives web-008, web-009, web-010. A name that is taken is skipped.
                      maxLength: 63
                      type: string
                      x-kubernetes-validations:
                      - message: must be a letter, then up to 57 lower-case letters,
                          digits and dashes, with at most 5 digits at the end, such
                          as web-008
                        rule: self.matches(r'^([a-z]([-a-z0-9]{0,56}[-a-z])?[0-9]{0,5})?$')
                    hosts:
                      description: |-
                        Machines of your own, in place of serverType, locations and replicas. For workers in mesh mode.
                        One that is taken off the list is drained and released, and keeps its data.
                      items:
                        description: Host is a machine of your own that the agent
                          joins over SSH.
                        properties:
                          address:
                            description: The IPv4 address at which the other nodes
                              reach it. Behind NAT it is the router's.
                            maxLength: 64
                            type: string
                            x-kubernetes-validations:
                            - message: must be the IPv4 address at which other nodes
                                reach it, such as 203.0.113.9; not a name, and without
                                a port
                              rule: (isIP(self) && ip(self).family() == 4 && !ip(self).isUnspecified()
                                && !ip(self).isLinkLocalUnicast())
                          hostKey:
                            description: Its public host key, as in /etc/ssh/ssh_host_ed25519_key.pub.
                              No other is accepted.
                            maxLength: 1024
                            type: string
                            x-kubernetes-validations:
                            - message: must be the line in the host's /etc/ssh/ssh_host_ed25519_key.pub;
                                not a path, a fingerprint or a private key
                              rule: (self.contains(' AAAA') && !self.startsWith('-'))
                          name:
                            description: 'The name of its Node: lower-case letters,
                              digits and dashes. The machine''s own hostname stays.'
                            maxLength: 64
                            type: string
                            x-kubernetes-validations:
                            - message: is not a name; use up to 63 lower-case letters,
                                digits and inner dashes
                              rule: self.matches(r'^[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?$')
                          port:
                            default: 22
                            description: The port of its sshd.
                            format: int32
                            type: integer
                            x-kubernetes-validations:
                            - message: must be from 1 to 65535
                              rule: self >= 1 && !(self >= 65536)
                          user:
                            default: root
                            description: 'Who logs in: root, or a user who may use
                              sudo without a password.'
                            maxLength: 32
                            type: string
                            x-kubernetes-validations:
                            - message: must be a user's name, such as root
                              rule: self.matches(r'^[a-zA-Z_][-a-zA-Z0-9_.]*$')
                        required:
                        - address
                        - hostKey
                        - name
                        type: object
                      maxItems: 100
                      type: array
                    labels:
                      additionalProperties:
                        maxLength: 63
                        type: string
                        x-kubernetes-validations:
                        - message: is not a value; use up to 63 letters, digits and
                            inner -_.
                          rule: '!format.labelValue().validate(self).hasValue()'
                      description: Labels for the Nodes. They change in place. Keys
                        that the cluster sets itself are refused.
                      maxProperties: 64
                      type: object
                      x-kubernetes-validations:
                      - message: one is not a key; use up to 63 letters, digits and
                          inner -_. after an optional prefix such as example.com/
                        rule: self.all(key, !format.qualifiedName().validate(key).hasValue())
                      - message: one is reserved, since the cluster sets it itself;
                          choose another key
                        rule: self.all(key, !(key.matches(r'^(lotse\.dev/|(csi|instance)\.hetzner\.cloud/|node-role\.kubernetes\.io/(control-plane|etcd)$|kubernetes\.io/(hostname|os|arch)$|node\.kubernetes\.io/instance-type$|topology\.kubernetes\.io/(region|zone)$)')))
                    locations:
                      description: The Hetzner locations that the nodes are spread
                        over, such as fsn1.
                      items:
                        maxLength: 253
                        type: string
                        x-kubernetes-validations:
                        - message: must be one lower-case name, such as fsn1
                          rule: self.matches(r'^[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?$')
                      maxItems: 10
                      type: array
                      x-kubernetes-validations:
                      - message: an entry is a duplicate; list it once
                        rule: self.all(a, self.exists_one(b, a == b))
                    name:
                      description: 'The set''s name: lower-case letters, digits and
                        dashes. Its nodes are called <cluster>-<set>-<number>.'
                      maxLength: 253
                      type: string
                      x-kubernetes-validations:
                      - message: is not a name; use up to 63 lower-case letters, digits
                          and inner dashes
                        rule: self.matches(r'^[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?$')
                    public:
                      description: |-
                        Whether the nodes have public addresses. The default is true. With false, workers of a private network
                        reach the internet through an API server. Changing it replaces the nodes.
                      type: boolean
                    replicas:
                      description: The number of nodes. Give this or autoscaling.
                      format: int32
                      type: integer
                      x-kubernetes-validations:
                      - message: must be from 0 to 1000
                        rule: self >= 0 && !(self >= 1001)
                    serverType:
                      description: The Hetzner server type, such as cx23. Changing
                        it replaces the nodes.
                      maxLength: 253
                      type: string
                      x-kubernetes-validations:
                      - message: must be one lower-case name, such as cx23
                        rule: self.matches(r'^[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?$')
                    serverTypes:
                      description: |-
                        With autoscaling, in place of serverType: the types that the agent chooses from. It buys the
                        cheapest mix for the pods, and swaps nodes for cheaper ones. Taking a type out replaces its nodes.
                      items:
                        maxLength: 253
                        type: string
                        x-kubernetes-validations:
                        - message: must be one lower-case name, such as cx23
                          rule: self.matches(r'^[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?$')
                      maxItems: 20
                      type: array
                      x-kubernetes-validations:
                      - message: an entry is a duplicate; list it once
                        rule: self.all(a, self.exists_one(b, a == b))
                    sshSecretName:
                      description: The Secret in kube-system whose ssh-privatekey
                        logs in to the hosts. Keep it until they are released.
                      maxLength: 253
                      type: string
                      x-kubernetes-validations:
                      - message: must be the name of a Secret in kube-system, without
                          the namespace
                        rule: self.matches(r'^([a-z0-9]([-.a-z0-9]*[a-z0-9])?)?$')
                    taints:
                      description: |-
                        Taints for the Nodes. They change in place. Some API server must take the jobs that install the
                        add-ons, which tolerate only `CriticalAddonsOnly` and `node-role.kubernetes.io/control-plane:NoSchedule`.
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
                            maxLength: 317
                            type: string
                            x-kubernetes-validations:
                            - message: is not a key; use up to 63 letters, digits
                                and inner -_. after an optional prefix such as example.com/
                              rule: '!format.qualifiedName().validate(self).hasValue()'
                            - message: is reserved, since the cluster sets it itself;
                                choose another key
                              rule: '!(self.matches(r''^(lotse\.dev/|node\.cloudprovider\.kubernetes\.io/|.*/lotse-not-up$|node\.kubernetes\.io/(not-ready|unreachable|unschedulable|(memory|disk|pid)-pressure|network-unavailable|out-of-service)$)''))'
                          value:
                            description: The taint's value.
                            maxLength: 63
                            type: string
                            x-kubernetes-validations:
                            - message: is not a value; use up to 63 letters, digits
                                and inner -_.
                              rule: '!format.labelValue().validate(self).hasValue()'
                        required:
                        - key
                        type: object
                      maxItems: 16
                      type: array
                      x-kubernetes-validations:
                      - message: an entry is a duplicate; a Node takes each key and
                          effect once
                        rule: self.all(a, self.exists_one(b, a.key == b.key && a.effect
                          == b.effect))
                    workloads:
                      description: Whether ordinary pods may run on the nodes. The
                        default is true; false adds the taint CriticalAddonsOnly.
                      type: boolean
                  required:
                  - name
                  type: object
                  x-kubernetes-validations:
                  - fieldPath: .sshSecretName
                    message: is missing; name the Secret in kube-system whose ssh-privatekey
                      logs in to the hosts
                    rule: (has(self.sshSecretName) && size(self.sshSecretName) > 0
                      || !((has(self.hosts) && size(self.hosts) > 0 || has(self.sshSecretName)
                      && size(self.sshSecretName) > 0)))
                  - fieldPath: .hosts
                    message: your own hosts can only be workers; give the control
                      plane a serverType and locations
                    rule: '!((has(self.hosts) && size(self.hosts) > 0 || has(self.sshSecretName)
                      && size(self.sshSecretName) > 0) && (has(self.apiServer) &&
                      self.apiServer || has(self.etcd) && self.etcd))'
                  - fieldPath: .hosts
                    message: the list says which machines the set has; remove serverType,
                      fallbackServerTypes, locations, replicas, autoscaling, driver,
                      baseImage and hostnamePrefix
                    rule: '!((has(self.hosts) && size(self.hosts) > 0 || has(self.sshSecretName)
                      && size(self.sshSecretName) > 0) && (has(self.serverType) ||
                      has(self.fallbackServerTypes) || has(self.locations) || has(self.replicas)
                      || has(self.autoscaling) || has(self.driver) || has(self.baseImage)
                      || has(self.hostnamePrefix)))'
                  - message: has both replicas and autoscaling; remove one
                    rule: '!(has(self.replicas) && has(self.autoscaling))'
                  - message: needs a size; add replicas or autoscaling
                    rule: (has(self.replicas) || has(self.autoscaling) || (has(self.hosts)
                      && size(self.hosts) > 0 || has(self.sshSecretName) && size(self.sshSecretName)
                      > 0))
                  - fieldPath: .autoscaling
                    message: the control plane cannot be autoscaled; use replicas
                    rule: '!((has(self.apiServer) && self.apiServer || has(self.etcd)
                      && self.etcd) && has(self.autoscaling) && !(has(self.replicas)))'
                  - fieldPath: .serverType
                    message: is missing; name a Hetzner server type, such as cx23
                    rule: (has(self.driver) || (has(self.hosts) && size(self.hosts)
                      > 0 || has(self.sshSecretName) && size(self.sshSecretName) >
                      0) || has(self.serverTypes) && size(self.serverTypes) > 0 ||
                      has(self.serverType))
                  - fieldPath: .locations
                    message: is missing; name at least one Hetzner location, such
                      as [fsn1]
                    rule: (has(self.driver) || (has(self.hosts) && size(self.hosts)
                      > 0 || has(self.sshSecretName) && size(self.sshSecretName) >
                      0) || has(self.locations) && size(self.locations) > 0)
                  - fieldPath: .serverTypes
                    message: stands in place of serverType, fallbackServerTypes and
                      driver; remove either
                    rule: '!(has(self.serverTypes) && size(self.serverTypes) > 0 &&
                      (has(self.serverType) || has(self.fallbackServerTypes) || has(self.driver)))'
                  - fieldPath: .serverTypes
                    message: are chosen by the pods, which needs autoscaling; use
                      that in place of replicas, or name one serverType
                    rule: '!(has(self.serverTypes) && size(self.serverTypes) > 0 &&
                      !(has(self.autoscaling)))'
                  - fieldPath: .serverTypes
                    message: cluster-autoscaler takes all nodes of a set to be alike;
                      name one serverType, or remove autoscaling.external
                    rule: '!(has(self.serverTypes) && size(self.serverTypes) > 0 &&
                      has(self.autoscaling) && has(self.autoscaling.external) && self.autoscaling.external)'
                  - fieldPath: .driver
                    message: a driver supplies only workers; give the control plane
                      a serverType and locations
                    rule: '!(has(self.driver) && (has(self.apiServer) && self.apiServer
                      || has(self.etcd) && self.etcd))'
                  - fieldPath: .driver
                    message: serverType, fallbackServerTypes and locations are Hetzner's;
                      remove them, and choose the machine in driver.config
                    rule: '!(has(self.driver) && (has(self.serverType) || has(self.fallbackServerTypes)
                      || has(self.locations)))'
                  - fieldPath: .public
                    message: only workers can do without a public address, since they
                      reach the internet through the control plane; remove public
                    rule: '!(has(self.public) && !(self.public) && (has(self.apiServer)
                      && self.apiServer || has(self.etcd) && self.etcd))'
                maxItems: 50
                type: array
                x-kubernetes-list-type: atomic
                x-kubernetes-validations:
                - message: an entry is a duplicate; give each set a name of its own
                  rule: self.all(a, self.exists_one(b, a.name == b.name))
                - message: 'there is no API server; give one set apiServer: true and
                    replicas of 1 or more'
                  rule: (self.exists(x, has(x.apiServer) && x.apiServer && has(x.replicas)
                    && x.replicas >= 1) || self.exists(x, (has(x.apiServer) && x.apiServer
                    || has(x.etcd) && x.etcd) && !(has(x.replicas) && x.replicas >=
                    0)))
                - message: the replicas of the sets that run etcd (by default, those
                    with apiServer) must add up to 1, 3, 5 or 7
                  rule: '(self.exists(x, (has(x.apiServer) && x.apiServer || has(x.etcd)
                    && x.etcd) && !(has(x.replicas) && x.replicas >= 0)) || !(self.exists(x,
                    has(x.apiServer) && x.apiServer && has(x.replicas) && x.replicas
                    >= 1))) || self.map(s, s.?etcd.orValue(s.?apiServer.orValue(false))
                    ? s.replicas : 0).sum() in [1, 3, 5, 7]'
                - message: there are too many API servers; lower their replicas to
                    at most 24 in all
                  rule: 'self.map(s, s.?apiServer.orValue(false) ? s.?replicas.orValue(0)
                    : 0).sum() <= 24'
                - message: the sets list too many hosts; lower them to at most 100
                    in all
                  rule: 'self.map(s, has(s.hosts) ? size(s.hosts) : 0).sum() <= 100'
                - message: 'every API server has taints that keep k3s from installing
                    the add-ons; use workloads: false in their place, or leave one
                    set without'
                  rule: '!(self.exists(x, has(x.apiServer) && x.apiServer && has(x.replicas)
                    && x.replicas >= 1) && !(self.exists(x, has(x.apiServer) && x.apiServer
                    && has(x.replicas) && x.replicas >= 1 && !(has(x.taints) && x.taints.exists(x,
                    !((has(x.effect) && x.effect in ["PreferNoSchedule"] || has(x.key)
                    && x.key in ["CriticalAddonsOnly"] || has(x.key) && x.key in ["node-role.kubernetes.io/control-plane"]
                    && has(x.effect) && x.effect in ["NoSchedule"])))))))'
              notify:
                description: Who is told when the cluster needs a person.
                properties:
                  secretName:
                    description: |-
                      The Secret in kube-system with the keys `url`, a webhook for alerts, and `heartbeat-url`,
                      which is called each minute while the cluster is well. One of them will do. Empty means that nobody is told.
                    maxLength: 253
                    type: string
                    x-kubernetes-validations:
                    - message: must be the name of a Secret in kube-system, without
                        the namespace
                      rule: self.matches(r'^([a-z0-9]([-.a-z0-9]*[a-z0-9])?)?$')
                type: object
              paused:
                default: false
                description: |-
                  Stops every change to servers, Nodes and what surrounds them. The agent keeps
                  reporting, takes backups, and passes a new Hetzner token on.
                type: boolean
              registries:
                description: Credentials for private registries, on every node. A
                  change restarts k3s on each node in turn; pods keep running.
                items:
                  description: Registry gives every node the credentials for one registry.
                  properties:
                    host:
                      description: The registry as image names begin with it, such
                        as ghcr.io, docker.io or registry.example.com:5000.
                      maxLength: 253
                      type: string
                      x-kubernetes-validations:
                      - message: must be a host with no scheme or path, such as ghcr.io
                          or registry.example.com:5000
                        rule: self.matches(r'^[a-z0-9]([-.a-z0-9]*[a-z0-9])?(:[1-9][0-9]{0,4})?$')
                    secretName:
                      description: The Secret in kube-system, as `kubectl create secret
                        docker-registry` makes it.
                      maxLength: 253
                      type: string
                      x-kubernetes-validations:
                      - message: is missing; name a Secret in kube-system
                        rule: size(self) > 0
                      - message: must be the name of a Secret in kube-system, without
                          the namespace
                        rule: self.matches(r'^([a-z0-9]([-.a-z0-9]*[a-z0-9])?)?$')
                  required:
                  - host
                  - secretName
                  type: object
                maxItems: 16
                type: array
                x-kubernetes-list-type: atomic
                x-kubernetes-validations:
                - message: two entries are for the same registry; a node has one login
                    for each registry, so list it once
                  rule: self.all(a, self.exists_one(b, a.host == b.host)) && self.filter(a,
                    a.host in ["docker.io", "registry-1.docker.io", "index.docker.io",
                    "registry.hub.docker.com"]).size() <= 1
              repair:
                default: {}
                description: When a node is given up, and when repair stops.
                properties:
                  joinTimeout:
                    default: 10m
                    description: How long a new server has to become a Ready node
                      before it is ordered again.
                    maxLength: 64
                    type: string
                    x-kubernetes-validations:
                    - message: must be a duration of 1s or more in h, m or s, such
                        as 90s, 10m or 720h
                      rule: (self.matches(r'^(0|([0-9]{1,6}(\.[0-9]+)?(h|m|s|ms))+)$')
                        && duration(self) >= duration('1s'))
                  maxUnhealthy:
                    anyOf:
                    - type: integer
                    - type: string
                    default: 20%
                    description: |-
                      A set's running servers are not replaced, and are reset one at a time, while more than this many are NotReady:
                      a count, or a share of the set rounded up. The network is then the likelier fault.
                    x-kubernetes-int-or-string: true
                    x-kubernetes-validations:
                    - message: must be a count such as 2, or a share from 0% to 100%
                      rule: (!(type(self) == string) && self >= 0 && self <= 2147483647
                        || type(self) == string && self.matches(r'^(100|[1-9]?[0-9])%$'))
                  unhealthyAfter:
                    default: 5m
                    description: How long a node may be NotReady before it is reset,
                      and then again before it is replaced.
                    maxLength: 64
                    type: string
                    x-kubernetes-validations:
                    - message: must be a duration of 1s or more in h, m or s, such
                        as 90s, 10m or 720h
                      rule: (self.matches(r'^(0|([0-9]{1,6}(\.[0-9]+)?(h|m|s|ms))+)$')
                        && duration(self) >= duration('1s'))
                type: object
              rollout:
                default: {}
                description: How nodes that no longer fit the spec are replaced.
                properties:
                  drainTimeout:
                    default: 30m
                    description: How long a drain may take before it is reported as
                      stalled.
                    maxLength: 64
                    type: string
                    x-kubernetes-validations:
                    - message: must be a duration of 1s or more in h, m or s, such
                        as 90s, 10m or 720h
                      rule: (self.matches(r'^(0|([0-9]{1,6}(\.[0-9]+)?(h|m|s|ms))+)$')
                        && duration(self) >= duration('1s'))
                  forceDrain:
                    default: false
                    description: Removes or reboots a node after drainTimeout although
                      pods remain, whatever their budgets say.
                    type: boolean
                  maxNodeAge:
                    description: Replaces nodes older than this, such as 720h and
                      at least 24h, for a freshly patched system. Unset means never.
                    maxLength: 64
                    type: string
                    x-kubernetes-validations:
                    - message: must be 24h or more, such as 720h for 30 days; m means
                        minutes
                      rule: ((self.matches(r'^(0|([0-9]{1,6}(\.[0-9]+)?(h|m|s|ms))+)$')
                        && duration(self) >= duration('24h0m0s')) || self.matches(r'^(0|(0+(\.0+)?(h|m|s|ms))+)$'))
                  maxSurge:
                    anyOf:
                    - type: integer
                    - type: string
                    default: 25%
                    description: |-
                      How many servers a worker set may have beyond its target: a count, or a share
                      rounded up. The control plane always rolls one node at a time.
                    x-kubernetes-int-or-string: true
                    x-kubernetes-validations:
                    - message: must be a count such as 2, or a share from 0% to 100%
                      rule: (!(type(self) == string) && self >= 0 && self <= 2147483647
                        || type(self) == string && self.matches(r'^(100|[1-9]?[0-9])%$'))
                  maxUnavailable:
                    anyOf:
                    - type: integer
                    - type: string
                    default: 0
                    description: 'How many nodes a worker set may lack: a count, or
                      a share rounded down. Reboots take at least one.'
                    x-kubernetes-int-or-string: true
                    x-kubernetes-validations:
                    - message: must be a count such as 2, or a share from 0% to 100%
                      rule: (!(type(self) == string) && self >= 0 && self <= 2147483647
                        || type(self) == string && self.matches(r'^(100|[1-9]?[0-9])%$'))
                  window:
                    description: When a voluntary disruption may start. Unset means
                      at any time. Repair ignores it.
                    properties:
                      days:
                        description: 'The days on which the window opens: Mon, Tue,
                          Wed, Thu, Fri, Sat, Sun. Empty means every day.'
                        items:
                          maxLength: 16
                          type: string
                          x-kubernetes-validations:
                          - message: must be one of Mon, Tue, Wed, Thu, Fri, Sat,
                              Sun
                            rule: self in ["Mon", "Tue", "Wed", "Thu", "Fri", "Sat",
                              "Sun"]
                        maxItems: 7
                        type: array
                      hours:
                        description: The hours, such as "22:00-05:00"; an end before
                          the start is on the next day. Empty means all day.
                        maxLength: 32
                        type: string
                        x-kubernetes-validations:
                        - message: must be two times of day, such as 22:00-05:00
                          rule: self.matches(r'^(([01]?[0-9]|2[0-3]):[0-5][0-9]-([01]?[0-9]|2[0-3]):[0-5][0-9])?$')
                      timeZone:
                        description: An IANA time zone, such as Europe/Berlin. Empty
                          means UTC.
                        type: string
                    type: object
                type: object
                x-kubernetes-validations:
                - fieldPath: .maxSurge
                  message: with maxUnavailable also 0, no node could ever be replaced;
                    raise one of them
                  rule: '!(has(self.maxSurge) && (type(self.maxSurge) == int ? self.maxSurge
                    == 0 : self.maxSurge == ''0%'') && has(self.maxUnavailable) &&
                    (type(self.maxUnavailable) == int ? self.maxUnavailable == 0 :
                    self.maxUnavailable == ''0%''))'
              versions:
                default: {}
                description: The software that the nodes run.
                properties:
                  agentImage:
                    description: A registry image for the agent. Empty means the image
                      that the CLI supplied.
                    maxLength: 512
                    type: string
                    x-kubernetes-validations:
                    - message: must be an image reference such as registry.example.com/lotse:v1
                      rule: self.matches(r'^([a-zA-Z0-9][-a-zA-Z0-9._/:@]*)?$')
                  baseImage:
                    default: ubuntu-24.04
                    description: 'The Hetzner image that servers boot: a system image''s
                      name or a snapshot''s id.'
                    maxLength: 253
                    type: string
                    x-kubernetes-validations:
                    - message: must be an image's name, such as ubuntu-24.04, or a
                        snapshot's id
                      rule: '!format.labelValue().validate(self).hasValue()'
                  kubernetes:
                    description: |-
                      A k3s channel (stable, latest, v1.36) or release (v1.36.5+k3s1), from v1.34.4 on.
                      Empty means the stable release at creation, then its patches, and the next minor once it gets none.
                    maxLength: 64
                    type: string
                    x-kubernetes-validations:
                    - message: must be a k3s channel (stable, latest, v1.36) or release
                        (v1.36.5+k3s1)
                      rule: self.matches(r'^(|stable|latest|v1\.[0-9]{1,3}(\.[0-9]{1,3}(-rc[0-9]{1,3})?\+k3s[0-9]{1,3})?)$')
                    - message: is too old; use v1.34.4+k3s1 or later
                      rule: '!(self.matches(r''^v1\.(([12]?[0-9]|3[0-3])(\.|$)|34\.[0-3][-+])''))'
                type: object
            required:
            - nodeSets
            type: object
            x-kubernetes-validations:
            - fieldPath: .network.fixedEgress
              message: 'is for nodes with public: false, which a mesh cannot have;
                remove it, or create the cluster with network.mode: private'
              rule: '!(has(self.network) && has(self.network.mode) && self.network.mode
                in ["mesh"] && has(self.network) && has(self.network.fixedEgress)
                && self.network.fixedEgress)'
            - fieldPath: .network.imageSharing
              message: a mesh's nodes would have to open the mirror to the internet;
                remove it
              rule: '!(has(self.network) && has(self.network.mode) && self.network.mode
                in ["mesh"] && has(self.network) && has(self.network.imageSharing)
                && self.network.imageSharing in ["workers"])'
            - fieldPath: .access.apiFrom
              message: 'in mesh mode workers reach the API from public addresses that
                are not known beforehand; remove apiFrom, or use network.mode: private'
              rule: '!(has(self.access) && has(self.access.apiFrom) && !(self.access.apiFrom.exists(x,
                (x in ["0.0.0.0/0"] || !(isCIDR(x))))) && has(self.network) && has(self.network.mode)
                && self.network.mode in ["mesh"])'
            - fieldPath: .access.apiFrom
              message: 'a load balancer cannot have a firewall, so it would let everyone
                in; set loadBalancer: false, or remove apiFrom'
              rule: '!(has(self.access) && has(self.access.apiFrom) && !(self.access.apiFrom.exists(x,
                (x in ["0.0.0.0/0"] || !(isCIDR(x))))) && !(has(self.network) && has(self.network.mode)
                && self.network.mode in ["mesh"]) && has(self.access) && has(self.access.loadBalancer)
                && self.access.loadBalancer)'
            - fieldPath: .access.rules
              message: each nodeSet must name a set of Hetzner's servers with public
                addresses; correct it, or remove the rule
              rule: '!has(self.access.rules) || self.access.rules.all(r, !has(r.nodeSet)
                || self.nodeSets.exists(s, s.name == r.nodeSet && has(s.locations)
                && s.?public.orValue(true)))'
            - fieldPath: .access.rules
              message: 'an outbound rule of API servers also binds the nodes with
                public: false, whose gateway they are; leave nodeSet out'
              rule: '!has(self.access.rules) || !(has(self.nodeSets) && self.nodeSets.exists(x,
                has(x.public) && !(x.public))) || self.access.rules.all(r, r.direction
                != ''out'' || !has(r.nodeSet) || !self.nodeSets.exists(s, s.name ==
                r.nodeSet && s.?apiServer.orValue(false)))'
            - fieldPath: .nodeSets
              message: 'your own hosts cannot join a Hetzner network; they need a
                cluster created with network.mode: mesh'
              rule: '!(!(has(self.network) && has(self.network.mode) && self.network.mode
                in ["mesh"]) && has(self.nodeSets) && self.nodeSets.exists(x, (has(x.hosts)
                && size(x.hosts) > 0 || has(x.sshSecretName) && size(x.sshSecretName)
                > 0)))'
            - fieldPath: .nodeSets
              message: 'a driver''s machines cannot join a Hetzner network; they need
                a cluster created with network.mode: mesh'
              rule: '!(!(has(self.network) && has(self.network.mode) && self.network.mode
                in ["mesh"]) && has(self.nodeSets) && self.nodeSets.exists(x, has(x.driver)))'
            - fieldPath: .nodeSets
              message: 'a mesh connects its nodes by their public addresses; remove
                public, or create the cluster with network.mode: private'
              rule: '!(has(self.network) && has(self.network.mode) && self.network.mode
                in ["mesh"] && has(self.nodeSets) && self.nodeSets.exists(x, has(x.public)
                && !(x.public)))'
            - fieldPath: .nodeSets
              message: 'the sets could need more than the private network''s 100 places,
                with surge and any load balancer; lower the counts or rollout.maxSurge,
                or create the cluster with network.mode: mesh'
              rule: 'self.network.mode == ''mesh'' || [type(self.rollout.maxSurge)
                == string && self.rollout.maxSurge.matches(''^[0-9]{1,3}%$'') ? int(self.rollout.maxSurge.find(''[0-9]+''))
                : 0].all(share, 1 + self.nodeSets.map(s, [s.?autoscaling.max.orValue(s.?replicas.orValue(has(s.hosts)
                ? size(s.hosts) : 0))].map(n, (s.?apiServer.orValue(false) || s.?etcd.orValue(false))
                ? n : n + (type(self.rollout.maxSurge) == int ? [n, int(self.rollout.maxSurge)].min()
                : (n * share + 99) / 100))[0]).sum() <= (self.access.loadBalancer
                ? 99 : 100) - (has(self.ingress) && self.ingress.enabled ? 1 : 0))'
            - fieldPath: .nodeSets
              message: the sets add up to too many nodes; lower them to at most 1000
              rule: 'self.network.mode != ''mesh'' || self.nodeSets.map(s, s.?autoscaling.max.orValue(s.?replicas.orValue(has(s.hosts)
                ? size(s.hosts) : 0))).sum() <= 1000'
            - fieldPath: .network.podRange
              message: has too few /24s for the nodes that the sets could need with
                surge; lower the counts, or create the cluster with a wider podRange
              rule: '!has(self.network.podRange) || !isCIDR(self.network.podRange)
                || !(cidr(self.network.podRange).prefixLength() in [14, 15, 16, 17,
                18, 19, 20, 21, 22, 23, 24]) || [type(self.rollout.maxSurge) == string
                && self.rollout.maxSurge.matches(''^[0-9]{1,3}%$'') ? int(self.rollout.maxSurge.find(''[0-9]+''))
                : 0].all(share, 1 + self.nodeSets.map(s, [s.?autoscaling.max.orValue(s.?replicas.orValue(has(s.hosts)
                ? size(s.hosts) : 0))].map(n, (s.?apiServer.orValue(false) || s.?etcd.orValue(false))
                ? n : n + (type(self.rollout.maxSurge) == int ? [n, int(self.rollout.maxSurge)].min()
                : (n * share + 99) / 100))[0]).sum() <= [1, 2, 4, 8, 16, 32, 64, 128,
                256, 512, 1024][24 - cidr(self.network.podRange).prefixLength()])'
            - fieldPath: .nodeSets
              message: 'the locations are in two network zones, but a private network
                spans one zone; keep to one zone (with network.mode: mesh, only the
                control plane must)'
              rule: '[[''fsn1'', ''nbg1'', ''hel1''], [''ash''], [''hil''], [''sin'']].filter(zone,
                self.nodeSets.exists(s, (self.network.mode != ''mesh'' || (s.?apiServer.orValue(false)
                || s.?etcd.orValue(false))) && has(s.locations) && s.locations.exists(l,
                l in zone))).size() <= 1'
          status:
            default:
              observedGeneration: 0
            description: What the cluster is, and what the agent is doing about the
              difference.
            properties:
              allowed:
                description: Whom `lotse allow` has let in besides spec.access.
                properties:
                  from:
                    description: The ranges that may reach SSH and the Kubernetes
                      API.
                    items:
                      type: string
                    type: array
                  until:
                    description: When the agent ends that, unless it is paused.
                    format: date-time
                    type: string
                type: object
              apiEndpoint:
                description: The URL of the Kubernetes API from outside.
                type: string
              backup:
                description: The etcd snapshots on the nodes, and in the bucket.
                properties:
                  copied:
                    description: When that one was taken.
                    format: date-time
                    type: string
                  copies:
                    description: The nodes that hold the newest snapshot.
                    items:
                      type: string
                    type: array
                  copyFailure:
                    description: Why it is not newer, or not on more nodes.
                    type: string
                  count:
                    description: How many snapshots it holds.
                    type: integer
                  failure:
                    description: Why the latest attempt failed, until one succeeds.
                    type: string
                  location:
                    description: The bucket's folder with this cluster's snapshots.
                    type: string
                  newest:
                    description: The name of the newest there.
                    type: string
                  request:
                    description: The latest value of the annotation lotse.dev/backup
                      that has been answered.
                    type: string
                  time:
                    description: When the newest in the bucket was taken or, without
                      a bucket, the newest on the nodes.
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
                description: What the cluster's servers, addresses, load balancers
                  and volumes cost.
                properties:
                  addresses:
                    description: The part for their public addresses, and a floating
                      one.
                    type: string
                  currency:
                    description: The project's currency.
                    type: string
                  loadBalancers:
                    description: The part for the load balancers of the API and of
                      Services, also of those that are gone.
                    type: string
                  monthly:
                    description: The amount a month, as a decimal number.
                    type: string
                  servers:
                    description: The part for servers, also those that are off or
                      that no set has.
                    type: string
                  unpriced:
                    description: How many servers it leaves out because Hetzner's
                      price list lacks them, such as a node driver's machines.
                    type: integer
                  volumes:
                    description: The part for volumes that its servers have or its
                      claims have bought.
                    type: string
                type: object
              egress:
                description: How nodes without a public address reach the internet.
                properties:
                  address:
                    description: 'The address that the internet sees: the floating
                      one with network.fixedEgress, or else the gateway''s own.'
                    type: string
                  gateway:
                    description: The API server that the network's default route points
                      at.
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
              ingress:
                description: Where visitors arrive, with spec.ingress.
                properties:
                  addresses:
                    description: The addresses for DNS records. They stay until ingress
                      is turned off, or the cluster is deleted.
                    items:
                      type: string
                    type: array
                  loadBalancer:
                    description: The name of their load balancer, from before it is
                      bought until it is deleted.
                    type: string
                  waitingFor:
                    description: What keeps it from being as the spec asks.
                    type: string
                  waitingSince:
                    description: Since when something has.
                    format: date-time
                    type: string
                type: object
              ledger:
                description: The back-offs that outlast a change of leader.
                properties:
                  backoffs:
                    description: What has lately failed, and is spaced out or avoided.
                    items:
                      description: Backoff is a run of failures of one thing.
                      properties:
                        causes:
                          description: The kinds of error that it is.
                          items:
                            type: string
                          type: array
                        count:
                          description: How often in a row.
                          type: integer
                        delay:
                          description: How long after that the next try comes.
                          type: string
                        error:
                          description: The latest error.
                          type: string
                        kind:
                          description: The sort of failure, such as stock or quota.
                          type: string
                        since:
                          description: When it first did.
                          format: date-time
                          type: string
                        subject:
                          description: What has failed, such as a server type in a
                            location.
                          type: string
                        time:
                          description: When it last did.
                          format: date-time
                          type: string
                      type: object
                    type: array
                  refresh:
                    description: The value of the annotation lotse.dev/refresh that
                      they are newer than.
                    type: string
                  watched:
                    description: When a leader last vouched for the nodes' timers,
                      while any runs.
                    format: date-time
                    type: string
                type: object
              maintenance:
                description: Where the changes in place stand.
                properties:
                  canary:
                    description: The node that has taken a change first. The others
                      wait until it has stayed well.
                    properties:
                      changes:
                        description: Digests of all that it took.
                        items:
                          type: string
                        type: array
                      node:
                        description: Its name.
                        type: string
                      started:
                        description: When its k3s started, by its own clock, until
                          it has stayed well.
                        format: date-time
                        type: string
                      task:
                        description: 'What it took last: k3s, settings, updates or
                          reboot.'
                        type: string
                      until:
                        description: When it has been watched for long enough.
                        format: date-time
                        type: string
                    type: object
                  halts:
                    description: The changes that went wrong on a node, and go to
                      no other for now.
                    items:
                      description: Halt is the brake on a change that breaks nodes.
                      properties:
                        change:
                          description: A digest of the change.
                          type: string
                        reason:
                          description: What went wrong, and where.
                          type: string
                        task:
                          description: 'What has stopped: k3s, settings, updates,
                            reboot, certificates or pod-network.'
                          type: string
                        until:
                          description: When it is tried again.
                          format: date-time
                          type: string
                      type: object
                    type: array
                  proven:
                    description: The latest changes that a canary has stood.
                    items:
                      type: string
                    type: array
                  request:
                    description: The latest value of the annotation lotse.dev/maintain.
                    type: string
                  requested:
                    description: When that was first seen.
                    format: date-time
                    type: string
                type: object
              nodeSets:
                description: The sets, including any that left the spec.
                items:
                  description: NodeSetStatus is one set's nodes and how far they are
                    from its spec.
                  properties:
                    active:
                      description: How many nodes are in service.
                      type: integer
                    atMax:
                      description: True while pods stay pending that it would take
                        with a higher autoscaling.max.
                      type: boolean
                    booting:
                      description: How many nodes are on their way in.
                      type: integer
                    consolidation:
                      description: The swaps of nodes for cheaper ones, in a set with
                        serverTypes.
                      properties:
                        swaps:
                          description: The swaps whose new node is on its way. It
                            does not count toward the target until the old ones go.
                          items:
                            description: Swap is one new node in the place of dearer
                              ones.
                            properties:
                              node:
                                description: The new node.
                                type: string
                              replaces:
                                description: The nodes that go once it is in service.
                                items:
                                  type: string
                                type: array
                            type: object
                          type: array
                        undone:
                          description: What the set's pods requested when a swap came
                            to nothing. No other begins until that has changed by
                            a tenth.
                          properties:
                            memoryMiB:
                              description: Mebibytes of memory.
                              format: int64
                              type: integer
                            milliCPU:
                              description: Thousandths of a core.
                              format: int64
                              type: integer
                            pods:
                              description: The number of pods.
                              format: int64
                              type: integer
                          type: object
                        undoneAt:
                          description: The set's generation then. Until that or the
                            requests change, no node with pods is drained as unneeded
                            either.
                          type: integer
                      type: object
                    failures:
                      description: The run of nodes that failed to join, while it
                        lasts.
                      properties:
                        count:
                          description: How many nodes have failed in a row.
                          type: integer
                        reason:
                          description: Why the latest one failed.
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
                    inPlace:
                      description: The minor that its nodes move to in place, because
                        no servers could be bought.
                      type: string
                    kept:
                      description: How many dead nodes are kept for their disks.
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
                          apiAddress:
                            description: The load balancer's address in an API server's
                              certificate.
                            type: string
                          apiServer:
                            description: Whether the node serves the Kubernetes API.
                            type: boolean
                          baseImage:
                            description: The image that it booted.
                            type: string
                          bootHash:
                            description: A digest of its boot settings.
                            type: string
                          boughtFor:
                            description: A digest of the pods that the autoscaler
                              bought it for.
                            type: string
                          cloudId:
                            description: The server's id at Hetzner, or <driver>/<node>
                              for a node driver's machine, or own.host/<node>.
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
                          due:
                            description: 'What it is yet to get in place: k3s, updates,
                              reboot, certificates, or a part''s name.'
                            items:
                              type: string
                            type: array
                          etcd:
                            description: Whether the node is an etcd member.
                            type: boolean
                          intervention:
                            description: The latest reset or rejoin by the agent.
                            properties:
                              done:
                                description: Whether it has been carried out.
                                type: boolean
                              kind:
                                description: '"reset" of the server, "rejoin" after
                                  a restore, or a host''s "restart-k3s" or "reboot".'
                                type: string
                              time:
                                description: When it was decided.
                                format: date-time
                                type: string
                            type: object
                          joinEndpoint:
                            description: The server that it joins through, from when
                              it may join until it has. An API server without etcd
                              needs one at every start.
                            type: string
                          joined:
                            description: When it went into service.
                            format: date-time
                            type: string
                          kernel:
                            description: The kernel that it runs.
                            type: string
                          leavesBy:
                            description: Why it goes, or is due to be replaced.
                            type: string
                          localVolume:
                            description: A volume whose only copy may be on its disk.
                            type: string
                          location:
                            description: The server's location; before the order,
                              the one to try first.
                            type: string
                          login:
                            description: The way into a host of your own.
                            properties:
                              address:
                                description: The address that is dialled.
                                type: string
                              hostKey:
                                description: Its public host key.
                                type: string
                              port:
                                description: The port of its sshd.
                                format: int32
                                type: integer
                              secretName:
                                description: The Secret with the private key.
                                type: string
                              user:
                                description: Who logs in.
                                type: string
                            type: object
                          maintenance:
                            description: The job in place that it is at. Its phase
                              stays as it is meanwhile.
                            properties:
                              bootId:
                                description: The server's boot id before.
                                type: string
                              budgeted:
                                description: Whether a disruption budget had it postponed.
                                type: boolean
                              change:
                                description: A digest of the change.
                                type: string
                              cordons:
                                description: Whether the Node is cordoned for it.
                                type: boolean
                              need:
                                description: 'What it takes: run, restart, drain or
                                  reboot.'
                                type: string
                              reason:
                                description: The change in words, or why it is postponed.
                                type: string
                              stage:
                                description: draining, starting, running or postponed.
                                type: string
                              task:
                                description: 'What it is for: k3s, settings, updates,
                                  reboot, certificates or pod-network.'
                                type: string
                              time:
                                description: When the drain or the job began, or when
                                  it was postponed.
                                format: date-time
                                type: string
                            type: object
                          name:
                            description: The name of the server and of its Node.
                            type: string
                          nonce:
                            description: What its SSH host key is derived with. It
                              is no secret.
                            type: string
                          ordered:
                            description: Whether the agent ordered it and did not
                              adopt it, until it is in service.
                            type: boolean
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
                              of its server, or k3s is gone from its host.
                            type: boolean
                          replaces:
                            description: The node whose place it takes.
                            type: string
                          retired:
                            description: Whether it was due to be replaced when it
                              went. It then counts against the surge until its server
                              is deleted.
                            type: boolean
                          serverType:
                            description: The server's type.
                            type: string
                          since:
                            description: Its timers, for the next leader.
                            properties:
                              failing:
                                description: Its step fails.
                                format: date-time
                                type: string
                              joining:
                                description: It is free to join, and has not.
                                format: date-time
                                type: string
                              leaving:
                                description: It is on a step out that is forced in
                                  time.
                                format: date-time
                                type: string
                              unneeded:
                                description: The autoscaler could do without it.
                                format: date-time
                                type: string
                              unwell:
                                description: It is out of order.
                                format: date-time
                                type: string
                            type: object
                          spreads:
                            description: Whether it is ordered only to spread its
                              set over the locations again.
                            type: boolean
                          trouble:
                            description: 'What is wrong with it while it is in service:
                              ServerOff, NoNode, NotReady, ServerMissing or EtcdDown.
                              A dead one can be ServerMissing too, and one that a
                              restore has powered off ServerOff.'
                            type: string
                          version:
                            description: Its k3s release.
                            type: string
                          waitingFor:
                            description: What it waits for.
                            type: string
                          waits:
                            description: The kind of thing that it waits for.
                            type: string
                        type: object
                      type: array
                    outdated:
                      description: How many of the active nodes are due to be replaced.
                      type: integer
                    removal:
                      description: Whether lotse.dev/remove-nodes still counts, while
                        it names one of the set's nodes.
                      properties:
                        count:
                          description: The lowest count that the set has had since.
                          type: integer
                        idle:
                          description: Since when the count has left no node to remove.
                          format: date-time
                          type: string
                        lapsed:
                          description: Whether the names no longer count.
                          type: boolean
                        request:
                          description: A digest of the request. A new one starts afresh.
                          type: string
                      type: object
                    removed:
                      description: True if the set is no longer in the spec.
                      type: boolean
                    spreadAfter:
                      description: When a control-plane set that shares a location
                        next tries to spread out.
                      format: date-time
                      type: string
                    target:
                      description: How many nodes the set should have now.
                      type: integer
                    waitingFor:
                      description: What the set waits for.
                      type: string
                  type: object
                type: array
              nodes:
                description: Nodes that are in service and well, over wanted nodes,
                  such as 5/6.
                type: string
              notify:
                description: What has been sent to spec.notify, and what is due.
                properties:
                  alerts:
                    description: One for each reason that there has been.
                    items:
                      description: Alert follows one reason of a condition.
                      properties:
                        condition:
                          description: Stalled, Braked or Warning.
                          type: string
                        due:
                          description: Whether it has yet to be delivered.
                          type: boolean
                        findings:
                          description: How many findings that tells of.
                          type: integer
                        message:
                          description: What was wrong.
                          type: string
                        reason:
                          description: The reason, such as QuotaReached.
                          type: string
                        relapses:
                          description: How often in a row it has come back soon after
                            its end.
                          type: integer
                        since:
                          description: When it began, while it lasts.
                          format: date-time
                          type: string
                        state:
                          description: 'The latest message: "firing" or "resolved".'
                          type: string
                        stopped:
                          description: When it was last seen to stop, until that is
                            taken to be its end.
                          format: date-time
                          type: string
                        time:
                          description: When that was decided.
                          format: date-time
                          type: string
                      type: object
                    type: array
                  failure:
                    description: Why the Secret cannot be used, or why the latest
                      alert was not delivered.
                    type: string
                  heartbeat:
                    description: Whether it has a `heartbeat-url`.
                    type: boolean
                  heartbeatFailure:
                    description: Why the latest heartbeat failed.
                    type: string
                  tested:
                    description: The latest value of the annotation lotse.dev/notify-test
                      that has been answered.
                    type: string
                  webhook:
                    description: Whether the Secret has a `url`.
                    type: boolean
                type: object
              observedGeneration:
                description: The generation of the spec that this status answers.
                format: int64
                type: integer
              versions:
                description: The Kubernetes release in use, and the one aimed at.
                properties:
                  announced:
                    description: The minor that an empty versions.kubernetes is about
                      to move to.
                    type: string
                  announcedFor:
                    description: When it does.
                    format: date-time
                    type: string
                  current:
                    description: The release of the oldest control-plane node.
                    type: string
                  next:
                    description: The release that the control plane is moving to now,
                      on its way to the target.
                    type: string
                  oldest:
                    description: The oldest release that a node in service runs, workers
                      included.
                    type: string
                  target:
                    description: The release that versions.kubernetes stands for.
                    type: string
                type: object
            type: object
        required:
        - spec
        type: object
        x-kubernetes-validations:
        - fieldPath: .metadata.name
          message: is missing; give a name of lower-case letters, digits and inner
            dashes
          rule: has(self.metadata) && has(self.metadata.name)
        - fieldPath: .spec.nodeSets
          message: <cluster>-<set>-<number> is too long for a hostname; shorten the
            two names to 56 characters in all, or set a short hostnamePrefix
          rule: self.spec.nodeSets.all(s, has(s.hostnamePrefix) && size(s.hostnamePrefix)
            > 0 || size(self.metadata.name) + size(s.name) <= 56)
        - fieldPath: .spec.nodeSets
          message: two sets would give their nodes the same names; give one another
            hostnamePrefix
          rule: 'self.spec.nodeSets.all(a, !(has(a.hostnamePrefix) && size(a.hostnamePrefix)
            > 0) || self.spec.nodeSets.exists_one(b, has(b.hostnamePrefix) && size(b.hostnamePrefix)
            > 0 ? a.hostnamePrefix.find(''^.*[^0-9]'') == b.hostnamePrefix.find(''^.*[^0-9]'')
            : a.hostnamePrefix.find(''^.*[^0-9]'').endsWith(''-'' + b.name + ''-'')
            && size(a.hostnamePrefix.find(''^.*[^0-9]'')) == size(self.metadata.name)
            + size(b.name) + 2 && a.hostnamePrefix.substring(0, size(self.metadata.name))
            == self.metadata.name))'
    served: true
    storage: true
    subresources:
      status: {}
