# One server that is both the control plane and the only worker.
apiVersion: lotse.dev/v1
kind: Cluster
metadata:
  name: mini
spec:
  nodeSets:
    - {name: api, apiServer: true, serverType: cx23, replicas: 1, locations: [fsn1, nbg1, hel1]}
