package model

import (
	"cmp"
	"slices"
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
	etcdUnwell := p.nodes.has((*node).isEtcd, (*node).inService, (*node).unhealthy)
	for _, n := range p.nodes.where((*node).inService) {
		if p.restarting(n) {
			return
		}
		able := n.healthy() && n.server != nil && !n.awaitsRestart() && (!n.Etcd || !etcdUnwell)
		if able && !n.Created.IsZero() && (due == nil || n.started().Before(due.started())) {
			due = n
		}
	}
	if due == nil {
		return
	}
	age := p.now.Sub(due.started())
	if age >= restartEvery && p.controlPlaneAtRest() && p.spec.Rollout.Window.open(p.now) || age >= restartBy {
		due.Intervention = &Intervention{Kind: interventionRestart, Time: stamp(p.now)}
	}
}

// queueRestarts lets only one of the pending restarts go on. There are several after SSH has failed for hours.
func (p *Pass) queueRestarts() {
	waiting := p.nodes.where((*node).awaitsRestart, (*node).inService)
	if len(waiting) == 0 {
		return
	}
	turn := slices.MaxFunc(waiting, func(a, b *node) int { return a.Intervention.Time.Compare(b.Intervention.Time.Time) })
	if !p.restarting(turn) { // It has had its time, and must not keep the others waiting for good.
		turn = waiting[p.now.Unix()/int64(restartGivenUp.Seconds())%int64(len(waiting))]
	}
	settling := p.nodes.has((*node).inService, p.restarting, func(n *node) bool { return n.Intervention.Done })
	for _, n := range waiting {
		switch {
		case n != turn || settling:
			n.blocked = "its turn to restart k3s"
		case n.Etcd && p.members == nil && p.nodes.count((*node).isEtcd, (*node).exists) > 2:
			n.blocked = p.membersUnknown()
		}
		n.held = cmp.Or(n.held, n.blocked)
		if !p.restarting(n) {
			p.report(reasonStepFailing, "k3s on %s has waited for over %s to be restarted, which renews its certificates", n.Name, brief(restartGivenUp))
		}
	}
}

func (n *node) awaitsRestart() bool { return n.pending(interventionRestart) }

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
