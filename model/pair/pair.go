// Package pair keeps the pods of CoreDNS, and those of Traefik, on two nodes, and decides when a budget guards them.
//
// k3s sets no number of replicas for CoreDNS, so ours outlasts its restarts. But it spreads the pods strictly
// over all Nodes, also those that take none: a replica too many stays Pending and would hold up a
// drain, and two that start on a cluster's only Node stay there for good.
package pair

import (
	"cmp"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/klog/v2"

	"github.com/lotse-k8s/lotse/label"
	"github.com/lotse-k8s/lotse/model/ingress"
	"github.com/lotse-k8s/lotse/model/kube"
)

// Pair is a Deployment in kube-system, and the budget that we keep for it there.
type Pair struct {
	Deployment, Budget string
	// Scaled means that its number of replicas is ours to set.
	Scaled bool
}

// The pairs.
var (
	CoreDNS = Pair{Deployment: "coredns", Budget: "lotse-coredns", Scaled: true}
	Traefik = Pair{Deployment: ingress.TraefikName, Budget: ingress.TraefikName}
)

// Plan is what a pair should have now.
type Plan struct {
	Replicas int32
	// Guarded tells whether its budget should exist, and keep one pod running.
	Guarded bool
	// Evict, if set, shares a Node with all other replicas, although another Node would take it.
	Evict *kube.Pod
}

// For leaves any number of replicas but one and two alone: the operator has chosen it.
func (p Pair) For(deployment *appsv1.Deployment, known *kube.Cluster) Plan {
	placed, pending := podsOf(deployment, known)
	var open, coming bool
	hosts := map[string]bool{}
	for name, node := range known.Nodes {
		if takes(node, &deployment.Spec.Template.Spec) {
			open, hosts[name] = true, true
		}
		coming = coming || node.Ready && node.HasTaint(label.NotUpTaint)
	}
	for _, pod := range placed {
		hosts[pod.Node] = true // so that a pod's successor starts before it is drained
	}

	plan := Plan{Replicas: *deployment.Spec.Replicas}
	switch {
	case p.Scaled && plan.Replicas == 1 && len(hosts) > 1:
		plan.Replicas = 2
	case p.Scaled && plan.Replicas == 2 && len(hosts) < 2 && pending:
		plan.Replicas = 1
	case plan.Replicas == 2 && len(hosts) > 1 && len(placed) == 2 && placed[0].Node == placed[1].Node:
		plan.Evict = placed[1]
	}
	// A budget would block a drain or a reboot for good if the pod had nowhere to go, and so would a second budget.
	movable := open && (len(hosts) > 1 || coming)
	plan.Guarded = (plan.Replicas > 1 || p.Scaled && plan.Replicas > 0) && movable && !slices.ContainsFunc(known.Budgets, p.othersOver(deployment))
	return plan
}

// Owns goes by the name of the pod's ReplicaSet, which begins with the Deployment's.
func (p Pair) Owns(pod *kube.Pod) bool {
	return pod.Namespace == metav1.NamespaceSystem && strings.HasPrefix(pod.Owner+"-", p.Deployment+"-") && strings.Count(pod.Owner, "-") <= strings.Count(p.Deployment, "-")+1
}

// Guarded tells whether its budget exists.
func (p Pair) Guarded(known *kube.Cluster) bool { return slices.ContainsFunc(known.Budgets, p.isOurs) }

func (p Pair) isOurs(budget *policyv1.PodDisruptionBudget) bool {
	return budget.Namespace == metav1.NamespaceSystem && budget.Name == p.Budget
}

func (p Pair) othersOver(deployment *appsv1.Deployment) func(*policyv1.PodDisruptionBudget) bool {
	return func(budget *policyv1.PodDisruptionBudget) bool {
		return budget.Namespace == deployment.Namespace && !p.isOurs(budget) && selectorOf(budget.Spec.Selector).Matches(labels.Set(deployment.Spec.Template.Labels))
	}
}

func selectorOf(written *metav1.LabelSelector) labels.Selector {
	selector, err := metav1.LabelSelectorAsSelector(written)
	if err != nil {
		return labels.Nothing()
	}
	return selector
}

// podsOf returns the pods that have a Node and are not stopping, by name, and whether one waits for a Node.
func podsOf(deployment *appsv1.Deployment, known *kube.Cluster) (placed []*kube.Pod, pending bool) {
	selector := selectorOf(deployment.Spec.Selector)
	for _, pods := range known.Pods {
		for _, pod := range pods {
			switch {
			case pod.Namespace != deployment.Namespace || pod.Finished || !pod.Deadline.IsZero() || !selector.Matches(labels.Set(pod.Labels)):
			case pod.Node == "":
				pending = true
			default:
				placed = append(placed, pod)
			}
		}
	}
	slices.SortFunc(placed, func(a, b *kube.Pod) int { return cmp.Compare(a.Name, b.Name) })
	return placed, pending
}

// takes does not ask for room, since the pod's priority makes some.
func takes(node *kube.Node, pod *corev1.PodSpec) bool {
	repels := func(taint corev1.Taint) bool {
		return taint.Effect != corev1.TaintEffectPreferNoSchedule &&
			!slices.ContainsFunc(pod.Tolerations, func(t corev1.Toleration) bool { return t.ToleratesTaint(klog.Background(), &taint, false) })
	}
	return node.Ready && !node.Cordoned && !slices.ContainsFunc(node.Taints, repels) &&
		labels.ValidatedSetSelector(pod.NodeSelector).Matches(labels.Set(node.Labels))
}
