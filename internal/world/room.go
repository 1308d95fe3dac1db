package world

import (
	"slices"

	"github.com/lotse-k8s/lotse/label"
	"github.com/lotse-k8s/lotse/model"
	"github.com/lotse-k8s/lotse/model/wait"
)

var _ = add(subject{
	commands: map[string]command{
		// from now on the operator follows the advice for a node whose pods would fit nowhere
		"evict-anyway": plain(func(w *World) { stateOf[evictions](w).anyway = true }),
	},
	tick:        (*World).evictAnyway,
	checkChoice: (*World).checkPodsHaveAHome,
})

type evictions struct{ anyway bool }

func (w *World) evictAnyway() {
	if !stateOf[evictions](w).anyway || stateOf[aftermath](w).servers != nil {
		return
	}
	for _, set := range w.cluster.Status.NodeSets {
		for _, n := range set.Nodes {
			if node := w.nodes[n.Name]; n.Waits == wait.Room && node != nil && node.Annotations[label.Replace] == "" {
				node.Annotations, w.kube = withKey(node.Annotations, label.Replace, "true"), nil
			}
		}
	}
}

// checkPodsHaveAHome knows one way to fit nowhere that needs no arithmetic: no set in the spec could ever take the pod.
func (w *World) checkPodsHaveAHome(_ *model.NodeSetStatus, n *model.NodeStatus) {
	if n.LeavesBy != model.CauseScaleDown && n.LeavesBy != model.CauseRollout || w.named(n.Name) || !holds(w.nodes[n.Name], readyCondition) {
		return
	}
	for _, pod := range w.podsOn(n.Name) {
		wanted := pod.Spec.NodeSelector[label.NodeSet]
		takes := func(set model.NodeSetSpec) bool {
			_, most := set.Bounds()
			return set.Name == wanted && most > 0
		}
		if wanted != "" && pod.DeletionTimestamp == nil && len(pod.OwnerReferences) > 0 && len(pod.Spec.Volumes) == 0 && !slices.ContainsFunc(w.cluster.Spec.NodeSets, takes) {
			w.violate("%s goes by plan, and its pod %s fits nowhere else", n.Name, pod.Name)
		}
	}
}
