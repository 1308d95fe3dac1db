package plan

import (
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/lotse-k8s/lotse/model"
	"github.com/lotse-k8s/lotse/model/event"
	"github.com/lotse-k8s/lotse/model/internal/is"
	"github.com/lotse-k8s/lotse/model/internal/nodeset"
	"github.com/lotse-k8s/lotse/model/internal/pass"
	"github.com/lotse-k8s/lotse/model/internal/words"
	"github.com/lotse-k8s/lotse/model/system"
)

// BrakeReasons returns the reason of every brake there is.
func BrakeReasons() (names []string) {
	for _, r := range pass.Reasons {
		if r.Brake {
			names = append(names, r.Name)
		}
	}
	return names
}

// deriveConditions settles all that the pass found into the conditions that kubectl wait, Flux and Argo CD read.
func deriveConditions(p *pass.State) {
	stalled, isStalled := gravest(p, model.ConditionStalled)
	work := workLeft(p)
	if work == "" {
		work = unconfirmed(p)
	}
	switch {
	case isStalled:
		setCondition(p, model.ConditionReady, false, stalled.Reason.Name, stalled.Message)
		setCondition(p, model.ConditionReconciling, false, stalled.Reason.Name, "")
		setCondition(p, model.ConditionStalled, true, stalled.Reason.Name, stalled.Message)
	case work != "":
		work = withBrake(p, work)
		setCondition(p, model.ConditionReady, false, "Progressing", work)
		setCondition(p, model.ConditionReconciling, !p.Frozen, "Progressing", work)
		setCondition(p, model.ConditionStalled, false, "Progressing", "")
	default:
		setCondition(p, model.ConditionReady, true, "Ready", atRest(p))
		setCondition(p, model.ConditionReconciling, false, "Ready", "")
		setCondition(p, model.ConditionStalled, false, "Ready", "")
	}
	for _, condition := range []string{model.ConditionBraked, model.ConditionWarning} {
		if f, found := gravest(p, condition); found {
			setCondition(p, condition, true, f.Reason.Name, f.Message)
		} else if meta.FindStatusCondition(p.Status.Conditions, condition) != nil {
			meta.RemoveStatusCondition(&p.Status.Conditions, condition)
		}
	}
}

// gravest returns the reason of a condition, with the messages of its first few findings.
func gravest(p *pass.State, condition string) (sum pass.Finding, found bool) {
	const most = 5
	findings := slices.DeleteFunc(slices.Clone(p.Findings), func(f pass.Finding) bool { return f.Reason.Condition != condition })
	if len(findings) == 0 {
		return pass.Finding{}, false
	}
	slices.SortStableFunc(findings, func(a, b pass.Finding) int {
		return slices.Index(pass.Reasons, a.Reason) - slices.Index(pass.Reasons, b.Reason)
	})
	var messages []string
	for _, f := range findings[:min(most, len(findings))] {
		messages = append(messages, words.Shorten(f.Message, 1000))
	}
	if len(findings) > most {
		messages = append(messages, fmt.Sprintf("and %d more", len(findings)-most))
	}
	return pass.Finding{Reason: findings[0].Reason, Message: strings.Join(messages, "\n")}, true
}

// workLeft says how the sets differ from the spec, or is empty.
func workLeft(p *pass.State) string {
	var parts []string
	for _, set := range p.Sets {
		var states []string
		add := func(count int, state string) {
			if count > 0 {
				states = append(states, fmt.Sprintf("%d %s", count, state))
			}
		}
		add(set.Target-set.Booting-set.Active, "missing")
		add(set.Booting-set.Nodes.Count(is.Booting, is.OnlyTries), "booting")
		add(set.Nodes.Count(is.InService, func(n *pass.Node) bool { return n.Trouble != "" && !n.InMaintenance() }), "not Ready")
		add(set.Nodes.Count(is.InMaintenance, func(n *pass.Node) bool { return n.Maintenance.Task != system.TaskUpdates || n.Trouble != "" }), "in maintenance")
		add(set.Nodes.Count(is.InService, func(n *pass.Node) bool { return n.Lags && !n.InMaintenance() }), "to change in place")
		switch {
		case set.Postponed:
		case p.Frozen || p.Blind:
			add(set.Outdated+nodeset.Unmarked(p, set), "to replace")
		default:
			add(set.Outdated, "to replace")
		}
		add(set.Active-set.Outdated-set.Target, "to remove")
		add(set.Leaving-set.Nodes.Count(is.Going, is.OnlyTries), "leaving")
		if len(states) > 0 {
			parts = append(parts, set.Name+": "+strings.Join(states, ", "))
		}
	}
	if p.Egress.Lacks != "" {
		parts = append(parts, p.Egress.Lacks)
	}
	if lacks := p.Status.Ingress.WaitingFor; lacks != "" {
		parts = append(parts, "ingress waits for "+lacks)
	}
	if len(parts) == 0 && p.Versions.Oldest != p.Versions.Next && p.WindowOpen {
		return "upgrading to " + p.Versions.Target.Name
	}
	return strings.Join(parts, "; ")
}

func setCondition(p *pass.State, condition string, holds bool, reason, message string) {
	status := metav1.ConditionFalse
	if holds {
		status = metav1.ConditionTrue
	}
	old := meta.FindStatusCondition(p.Status.Conditions, condition)
	if holds && condition != model.ConditionReconciling && (old == nil || old.Status != status || old.Reason != reason) {
		p.Publish(event.Event{Kind: model.Kind, Warning: condition != model.ConditionReady, Reason: reason, Message: message})
	}
	meta.SetStatusCondition(&p.Status.Conditions, metav1.Condition{
		Type:               condition,
		Status:             status,
		Reason:             reason,
		Message:            message,
		ObservedGeneration: p.Cluster.Generation,
		LastTransitionTime: model.Stamp(p.Now),
	})
}

// MarkStranger says in the status of a Cluster of another name why nothing happens. It reports whether the status has changed.
func MarkStranger(id model.Identity, c *model.Cluster) bool {
	if c.Name == id.Name {
		return false
	}
	refusal := metav1.Condition{
		Type: model.ConditionReady, Status: metav1.ConditionFalse, ObservedGeneration: c.Generation, Reason: pass.ReasonWrongName.Name,
		Message: fmt.Sprintf("this cluster is named %s, so the agent ignores this Cluster: set metadata.name to %[1]s, or use another kubeconfig", id.Name),
	}
	c.Status.ObservedGeneration = c.Generation
	changed := meta.SetStatusCondition(&c.Status.Conditions, refusal)
	refusal.Type, refusal.Status = model.ConditionStalled, metav1.ConditionTrue
	return meta.SetStatusCondition(&c.Status.Conditions, refusal) || changed
}
