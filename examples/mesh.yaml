# Workers in two network zones, and room for more than 100 servers.
apiVersion: lotse.dev/v1
kind: Cluster
metadata:
  name: global
spec:
  network:
    mode: mesh
  nodeSets:
    - {name: api, apiServer: true, workloads: false, serverType: cx33, replicas: 3, locations: [fsn1, nbg1, hel1]}
    - {name: eu, serverType: cx33, autoscaling: {min: 1, max: 200}, locations: [fsn1, nbg1, hel1]}
    - {name: us, serverType: ccx13, autoscaling: {min: 1, max: 50}, locations: [ash]}
