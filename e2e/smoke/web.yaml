# The first pod writes its name to the volume. Each pod serves that page.
apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec:
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec:
      nodeSelector: {smoke: worker}
      terminationGracePeriodSeconds: 1
      containers:
        - name: web
          image: busybox:1.37
          command: [sh, -c, "[ -s /data/index.html ] || hostname >/data/index.html; sync; exec httpd -f -p 8080 -h /data"]
          readinessProbe: {httpGet: {port: 8080}, periodSeconds: 2}
          volumeMounts: [{name: data, mountPath: /data}]
      volumes: [{name: data, persistentVolumeClaim: {claimName: web}}]
---
apiVersion: v1
kind: Service
metadata: {name: web}
spec:
  type: LoadBalancer
  selector: {app: web}
  ports: [{port: 80, targetPort: 8080}]
