package view

import (
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"

	"github.com/lotse-k8s/lotse/internal/escape"
	"github.com/lotse-k8s/lotse/model"
)

// Follow shows a status that follows another, or the zero Status. A terminal is
// redrawn in place. Anything else gets the first status whole, then a line for each change.
func (s *Screen) Follow(before, after Status) error {
	switch {
	case s.isTerminal():
		return s.redraw(s.statusLines(after))
	case before.Cluster == nil:
		return s.Status(after)
	}
	var lines []string
	say := func(subject, text string) {
		lines = append(lines, after.Now.Format(time.RFC3339)+"  "+escape.Line(subject)+"  "+text)
	}
	for _, n := range nodesOf(after.Cluster) {
		old, _ := before.Cluster.Status.Node(n.Name)
		for _, change := range newPhases(old, n) {
			say(n.Name, escape.Line(string(change.Phase)+": "+change.Reason))
		}
		if n.WaitingFor != "" && !booting(n.Phase()) && (old == nil || old.WaitingFor != n.WaitingFor) {
			say(n.Name, waiting(n.WaitingFor))
		}
	}
	for _, concern := range after.concerns() {
		if !slices.Contains(before.concerns(), concern) {
			say(after.Cluster.Name, "needs attention: "+escape.Line(concern))
		}
	}
	if before.state() != after.state() {
		say(after.Cluster.Name, sentence(after.state(), readyMessage(after)))
	}
	return s.print(lines)
}

func readyMessage(st Status) string {
	ready := meta.FindStatusCondition(st.Cluster.Status.Conditions, model.ConditionReady)
	if ready == nil || st.Doubt != "" || !st.answered() {
		return ""
	}
	return escape.Line(ready.Message)
}

// newPhases goes by content, not by count, because the agent trims old entries.
func newPhases(old, n *model.NodeStatus) []model.PhaseChange {
	if old == nil {
		return n.Phases
	}
	seen := old.Current()
	for i, change := range slices.Backward(n.Phases) {
		if change.Phase == seen.Phase && change.Time.Equal(&seen.Time) {
			return n.Phases[i+1:]
		}
	}
	return n.Phases
}

func nodesOf(cluster *model.Cluster) (nodes []*model.NodeStatus) {
	for _, set := range cluster.Status.NodeSets {
		nodes = append(nodes, set.Nodes...)
	}
	return nodes
}
