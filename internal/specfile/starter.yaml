# Check and price this file with `lotse plan -f FILE`, and build it with `lotse create -f FILE`.
# What is commented out is optional.
apiVersion: lotse.dev/v1
kind: Cluster
metadata:
  name: NAME
spec:
  nodeSets:
    - name: api
      apiServer: true                # runs the Kubernetes API, etcd and the agent
      replicas: 1                    # 3 survive the loss of one
      serverType: cx23
      fallbackServerTypes: [cpx22]   # ordered when cx23 is sold out
      locations: [fsn1, nbg1, hel1]
    - name: worker
      replicas: 2                    # or autoscaling: {min: 0, max: 10}
      serverType: cx23
      fallbackServerTypes: [cpx22]
      locations: [fsn1, nbg1, hel1]
      # labels: {tier: web}
      # taints: [{key: tier, value: web, effect: NoSchedule}]

  # versions:
  #   kubernetes: stable             # unset, it stays on the minor that it starts with
  #   baseImage: ubuntu-24.04

  # access:
  #   sshKeys: [laptop]              # a key's name in the Hetzner project, or a public key
  #   sshFrom: [198.51.100.7/32]     # unset, it is everyone
  #   apiFrom: [198.51.100.7/32]     # needs loadBalancer: false
  #   loadBalancer: false

  # network:                         # fixed at creation
  #   mode: private                  # mesh for more than 100 servers, or several zones
  #   ipRange: 10.0.0.0/16

  # rollout:
  #   maxSurge: 25%
  #   window: {days: [Sat, Sun], hours: "02:00-06:00", timeZone: Europe/Berlin}
