package plan

import (
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/lotse-k8s/lotse/model"
	"github.com/lotse-k8s/lotse/model/internal/infra"
	"github.com/lotse-k8s/lotse/model/internal/nodeset"
	"github.com/lotse-k8s/lotse/model/internal/pass"
	"github.com/lotse-k8s/lotse/model/internal/words"
)

// Ready's message is the one line that `kubectl get cluster` shows, so it must not look better than the other conditions.

// unconfirmed keeps a cluster from turning Ready, or from answering an edit with Ready, while Hetzner cannot be read,
// or before the planners have seen what follows from this pass. Whoever waits for Ready would leave too soon.
func unconfirmed(p *pass.State) string {
	switch was := meta.FindStatusCondition(p.Status.Conditions, model.ConditionReady); {
	case was != nil && was.Status == metav1.ConditionTrue && was.ObservedGeneration == p.Cluster.Generation:
	case p.Blind:
		return "whether the servers match the spec is not known"
	case p.Frozen || p.Founding():
	case p.GathersPods:
		return "pods are pending, and may call for more nodes"
	case infra.APIAddressChanges(p) && !hasFound(p, pass.ReasonResourceFailed): // That may last, and its warning says more.
		return "the API's address is changing"
	case slices.ContainsFunc(p.Sets, func(set *pass.Set) bool { return nodeset.Unmarked(p, set) > 0 }):
		return "nodes are about to be replaced"
	}
	return ""
}

// withBrake puts what holds the work back before it.
func withBrake(p *pass.State, work string) string {
	if p.Spec.Paused {
		return "paused; " + work
	}
	if brake, on := gravest(p, model.ConditionBraked); on {
		return "held back (" + brake.Reason.Name + "); " + work
	}
	return work
}

// atRest is the message of a cluster that is Ready.
func atRest(p *pass.State) string {
	message := "all nodes are Ready"
	if brake, on := gravest(p, model.ConditionBraked); p.Spec.Paused {
		message = "paused: nothing is changed or repaired"
	} else if on {
		message = "held back (" + brake.Reason.Name + "): " + words.Shorten(strings.ReplaceAll(brake.Message, "\n", "; "), 200)
	}
	if i := slices.IndexFunc(p.Sets, func(set *pass.Set) bool { return set.Postponed || set.AtMax }); i >= 0 {
		message += fmt.Sprintf("; set %s waits for %s", p.Sets[i].Name, p.Sets[i].Waiting)
	}
	var warnings []string
	for _, r := range pass.Reasons {
		if r.Condition == model.ConditionWarning && hasFound(p, r) {
			warnings = append(warnings, r.Name)
		}
	}
	if len(warnings) > 0 {
		message += "; warning: " + strings.Join(warnings, ", ")
	}
	return message
}

func hasFound(p *pass.State, reason pass.Reason) bool {
	return slices.ContainsFunc(p.Findings, func(f pass.Finding) bool { return f.Reason == reason })
}
