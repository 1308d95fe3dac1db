apiVersion: helm.cattle.io/v1
kind: HelmChart
metadata:
  name: hcloud-cloud-controller-manager
  namespace: kube-system
spec:
  repo: https://charts.hetzner.cloud
  chart: hcloud-cloud-controller-manager
  version: 1.37.0
  targetNamespace: kube-system
  # Only a bootstrap job can run on a node that this chart has yet to initialise.
  bootstrap: true
  valuesContent: |
    # The pod holds the Hetzner token, and a kubelet cannot give itself this label.
    nodeSelector:
      node-role.kubernetes.io/control-plane: "true"
    # The pod holds its host's ports, so with one API server a new one could never start beside it.
    strategy:
      type: RollingUpdate
      rollingUpdate: {maxSurge: 0, maxUnavailable: 1}
    # On in mesh mode too: the control plane's node-ip is private, and is refused
    # unless the controller knows the network.
    networking:
      enabled: true
      clusterCIDR: 10.42.0.0/16 # per cluster
    env:
      # Flannel carries pod traffic, so the network needs no routes.
      HCLOUD_NETWORK_ROUTES_ENABLED:
        value: "false"
      HCLOUD_LOAD_BALANCERS_LOCATION:
        value: fsn1 # per cluster
      HCLOUD_LOAD_BALANCERS_USE_PRIVATE_IP:
        value: "true" # per cluster: "false" in mesh mode
