package model

import (
	"cmp"
	"time"
)

// k3s renews its certificates only when it starts in their last 120 days, so no
// node may run for that long without a restart.
const (
	restartEvery = 90 * 24 * time.Hour
	// restartBy is when a restart no longer waits for the window.
	restartBy = 105 * 24 * time.Hour
	// restartSettles is long enough for a node to show as NotReady if its restart went wrong.
	restartSettles = 2 * time.Minute
	// restartGivenUp is when a node that cannot be reached stops holding up the others.
	restartGivenUp = time.Hour
)

// renewCertificates restarts k3s on the node that has run longest, one node at a time. Pods keep running.
func (p *Pass) renewCertificates() {
	var due *node
	for _, n := range p.nodes.where((*node).inService) {
		if p.restarting(n) {
			return
		}
		if !n.Created.IsZero() && n.healthy() && n.server != nil && !n.pending(interventionRestart) && (due == nil || n.started().Before(due.started())) {
			due = n
		}
	}
	if due == nil {
		return
	}
	age := p.now.Sub(due.started())
	if age >= restartEvery && p.controlPlaneAtRest() && p.spec.Rollout.Window.open(p.now) || age >= restartBy && !p.nodes.has((*node).isEtcd, (*node).inService, (*node).unhealthy) {
		due.Intervention = &Intervention{Kind: interventionRestart, Time: stamp(p.now)}
	}
}

func (p *Pass) restarting(n *node) bool {
	i := n.Intervention
	if i == nil || i.Kind != interventionRestart {
		return false
	}
	if i.Done && n.healthy() {
		return p.now.Sub(i.Time.Time) < restartSettles
	}
	return p.now.Sub(i.Time.Time) < restartGivenUp
}

// started is the latest time at which k3s is known to have started on the node.
func (n *node) started() time.Time {
	var restarted time.Time
	if n.Intervention != nil && n.Intervention.Done {
		restarted = n.Intervention.Time.Time
	}
	return cmp.Or(restarted, n.Created.Time)
}
