# Pending pods decide the number of workers, up to a monthly ceiling.
apiVersion: lotse.dev/v1
kind: Cluster
metadata:
  name: elastic
spec:
  autoscaling:
    maxMonthlyCost: 300
  nodeSets:
    - {name: api, apiServer: true, serverType: cx23, replicas: 1, locations: [fsn1, nbg1]}
    - name: web
      serverType: cx33
      fallbackServerTypes: [cpx32]
      locations: [fsn1, nbg1]
      autoscaling: {min: 1, max: 20}
    # Only pods that tolerate the taint start these, and they go after ten idle minutes.
    - name: batch
      serverType: ccx13
      locations: [fsn1]
      autoscaling: {min: 0, max: 5, scaleDownAfter: 10m}
      labels: {role: batch}
      taints: [{key: role, value: batch, effect: NoSchedule}]
