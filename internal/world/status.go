package world

import (
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"

	"github.com/lotse-k8s/lotse/label"
	"github.com/lotse-k8s/lotse/model"
)

// The status never looks better than the cluster.

var _ = add(subject{
	views:     map[string]func(*World){"troubles": (*World).showTroubles},
	checkSave: (*World).checkClaims,
})

// checkClaims judges a status as it first answers a spec, which only the end of a pass does.
func (w *World) checkClaims(after *model.ClusterStatus) {
	ready := meta.FindStatusCondition(after.Conditions, model.ConditionReady)
	if ready == nil || ready.Status != "True" || after.ObservedGeneration != w.cluster.Generation || w.cluster.Status.ObservedGeneration == after.ObservedGeneration {
		return
	}
	if w.cluster.Spec.Paused && !strings.Contains(ready.Message, "paused") {
		w.violate("a paused cluster says only: %s", ready.Message)
	}
	spec := w.spec()
	for _, s := range w.servers {
		set := spec.NodeSet(s.born[label.NodeSet])
		if set == nil || set.Driver != nil || s.own != nil || w.stale() || w.windowClosed() || nodeIn(after, s.node) == nil || !nodeIn(after, s.node).InService() {
			continue
		}
		if !slices.Contains(set.Locations, s.Location) {
			w.violate("an edit is answered with Ready while %s is in a location that its set does not list", s.Name)
		}
	}
}

func (w *World) showTroubles() {
	for _, set := range w.cluster.Status.NodeSets {
		for _, n := range set.Nodes {
			if n.Exists() {
				w.print("%s", strings.TrimSpace(strings.Join([]string{n.Name, string(n.Phase()), string(n.Trouble)}, " ")))
			}
		}
	}
}
