# Survives the loss of a location, and patches itself at the weekend.
apiVersion: lotse.dev/v1
kind: Cluster
metadata:
  name: prod
spec:
  versions:
    kubernetes: stable
  rollout:
    maxNodeAge: 720h
    window: {days: [Sat, Sun], hours: "02:00-06:00", timeZone: Europe/Berlin}
  nodeSets:
    - name: api
      apiServer: true
      workloads: false
      replicas: 3
      serverType: cx23
      fallbackServerTypes: [cpx22]
      locations: [fsn1, nbg1, hel1]
    - name: web
      replicas: 3
      serverType: cx33
      fallbackServerTypes: [cpx32]
      locations: [fsn1, nbg1, hel1]
      labels: {tier: web}
