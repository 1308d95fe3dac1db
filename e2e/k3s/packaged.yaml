# Every kubelet is the same upstream program, and cannot be told to report another version.
# This shows the release that its host downloaded, as the kubelet inside k3s would.
apiVersion: admissionregistration.k8s.io/v1beta1
kind: MutatingAdmissionPolicy
metadata:
  name: k3s-release
spec:
  reinvocationPolicy: Never
  matchConstraints:
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], operations: [CREATE, UPDATE], resources: [nodes, nodes/status]}
  matchConditions:
    - name: labelled
      expression: has(object.metadata.labels) && 'sandbox.lotse.dev/release' in object.metadata.labels
  mutations:
    - patchType: JSONPatch
      jsonPatch:
        expression: >-
          [JSONPatch{op: "add", path: "/status/nodeInfo/kubeletVersion",
          value: object.metadata.labels['sandbox.lotse.dev/release'].replace('_', '+')}]
---
apiVersion: admissionregistration.k8s.io/v1beta1
kind: MutatingAdmissionPolicyBinding
metadata:
  name: k3s-release
spec:
  policyName: k3s-release
---
# What k3s does on every node beside the kubelet needs the same view as kube-proxy.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: system:k3s-controller
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "system:node-proxier"}
subjects:
  - {apiGroup: rbac.authorization.k8s.io, kind: User, name: "system:k3s-controller"}
