package control

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
)

// UninitializedTaint is on a Node until the cloud controller manager has seen it.
const UninitializedTaint = "node.cloudprovider.kubernetes.io/uninitialized"

// Readiness is the status of a Node's Ready condition, or empty without one.
func Readiness(node *corev1.Node) corev1.ConditionStatus {
	for _, condition := range node.Status.Conditions {
		if condition.Type == corev1.NodeReady {
			return condition.Status
		}
	}
	return ""
}

// IsReady tells whether a Node is Ready.
func IsReady(node *corev1.Node) bool { return Readiness(node) == corev1.ConditionTrue }

// HasTaint tells whether a Node has a taint with this key.
func HasTaint(node *corev1.Node, key string) bool {
	return slices.ContainsFunc(node.Spec.Taints, func(t corev1.Taint) bool { return t.Key == key })
}
