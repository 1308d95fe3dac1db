package forecast

import (
	"cmp"
	"slices"

	"github.com/lotse-k8s/lotse/model"
	"github.com/lotse-k8s/lotse/model/cloud"
	"github.com/lotse-k8s/lotse/model/internal/pass"
	"github.com/lotse-k8s/lotse/model/internal/standin"
)

// journal records the servers that come and go in a rehearsal.
type journal struct {
	// passes holds the changes of each, counted from 1.
	passes [][]Change
	// released holds the pass in which a node's server was deleted. That counts once the node is gone too.
	released map[string]int
	// reasons holds why a node comes or goes, which a large cluster's status soon forgets.
	reasons map[Change]string
	// gone holds the servers that were off the bill before.
	gone map[string]bool
}

func newJournal(present *pass.State) *journal {
	j := &journal{passes: make([][]Change, 1), released: map[string]int{}, reasons: map[Change]string{}, gone: map[string]bool{}}
	for _, n := range present.Nodes.Where(func(n *pass.Node) bool { return n.CloudID != "" && n.Server == nil && !n.OnMachine() }) {
		j.gone[n.CloudID] = true
	}
	return j
}

func (j *journal) noteReasons(p *pass.State) {
	for _, n := range p.Nodes {
		if n.In(model.Create) {
			j.reasons[Change{Action: Add, Node: n.Name}] = n.Current().Reason
		} else if key := (Change{Action: Remove, Node: n.Name}); n.Going() && j.reasons[key] == "" {
			j.reasons[key] = n.WhyItGoes()
		}
	}
}

// noteChanges takes the servers that a pass has ordered, or has seen the last of.
func (j *journal) noteChanges(p *pass.State) {
	now := len(j.passes)
	j.passes = append(j.passes, nil)
	for _, n := range p.Nodes.Where(func(n *pass.Node) bool { return n.Released && n.Exists() }) {
		j.released[n.Name] = cmp.Or(j.released[n.Name], now)
	}
	for _, t := range p.Transitions {
		n := p.ByName[t.Node]
		switch {
		case t.From == model.Create && t.To.Rank() < model.Delete.Rank():
			change := j.changeOf(p, n, Add)
			change.Replaces, change.Autoscaled = n.Replaces, n.BoughtFor != ""
			j.passes[now] = append(j.passes[now], change)
		case t.To == model.Deleted && t.From != model.Create && n.CloudID != "":
			change, then := j.changeOf(p, n, Remove), cmp.Or(j.released[n.Name], now)
			change.CloudID = n.CloudID
			j.passes[then] = append(j.passes[then], change)
			delete(j.released, n.Name) // A host may join again.
		}
	}
}

func (j *journal) changeOf(p *pass.State, n *pass.Node, action string) Change {
	change := Change{Action: action, Set: n.Set.Name, Node: n.Name, ServerType: n.ServerType, Location: n.Location, Version: n.Version}
	change.Reason = j.reasons[Change{Action: action, Node: n.Name}]
	change.Monthly = p.Memory.Catalog.Value.For(n.Private()).MonthlyPrice(n.ServerType, n.Location)
	if j.gone[n.CloudID] {
		change.Monthly = cloud.Money(0)
	}
	if n.OnHost() {
		change.ServerType, change.Location, change.Monthly = OwnHost, n.PublicIP, cloud.Money(0)
	}
	return change
}

// takeServers makes one step of each pass that has changed any.
func (o *Outlook) takeServers(j *journal, world *standin.World) {
	for i, step := range slices.DeleteFunc(j.passes, func(changes []Change) bool { return len(changes) == 0 }) {
		for _, change := range step {
			change.Step, change.Reason = i+1, world.Unknown(change.Reason)
			o.Changes = append(o.Changes, change)
		}
	}
}
