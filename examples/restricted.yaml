# Only one range reaches SSH and the API: put yours in its place. A load balancer
# cannot have a firewall, so there is none, and the API's address is a server's.
apiVersion: lotse.dev/v1
kind: Cluster
metadata:
  name: office
spec:
  access:
    loadBalancer: false
    sshFrom: [198.51.100.0/24]
    apiFrom: [198.51.100.0/24]
  nodeSets:
    - {name: api, apiServer: true, serverType: cx23, replicas: 3, locations: [fsn1, nbg1, hel1]}
    - name: storage
      hostnamePrefix: store-01
      replicas: 2
      serverType: cx33
      locations: [fsn1]
      boot:
        packages: [nfs-common, open-iscsi]
        preCommands: [systemctl enable --now iscsid]
        kubeletArgs: [max-pods=60]
        registryMirrors:
          docker.io: [https://mirror.example.com]
