apiVersion: lotse.dev/v1
kind: Cluster
metadata: {name: demo}
spec:
  nodeSets:
    - {name: api, apiServer: true, serverType: cx23, replicas: 3, locations: [fsn1, nbg1, hel1]}
    - {name: worker, serverType: cx33, replicas: 3, locations: [fsn1, nbg1, hel1]}
