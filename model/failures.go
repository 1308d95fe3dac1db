package model

import (
	"fmt"
	"time"
)

const (
	// failuresToBrake is how many nodes in a row may fail to join before their set backs off.
	failuresToBrake = 3
	backOffStep     = 2 * time.Minute
	longestBackOff  = time.Hour
	// haltedFor is long, because a rollout can wait and each try is billed.
	haltedFor = 24 * time.Hour
)

// failJoin gives up a node that is still booting.
func (p *Pass) failJoin(n *node, reason string) {
	if n.in(Creating) { // Its server never ran, which is the supplier's fault and not the set's.
		p.setbacksFor(n.set).add(n.bought(), 1)
	}
	n.failure = reason
	n.become(Delete, reason, p.now)
	p.event(eventJoinFailed, "%s failed to join: %s", n.Name, reason)
}

// countFailures extends or ends each set's run of failures by what became of its nodes in this pass.
func (p *Pass) countFailures() {
	for _, set := range p.sets {
		for _, n := range set.nodes {
			if n.justJoined() && n.Version == p.versionFor(n.Roles, true).name {
				set.Failures = nil
			}
		}
		for _, n := range set.nodes {
			if n.failure == "" || set.spec == nil {
				continue
			}
			run := JoinFailures{Count: 1, Time: stamp(p.now), Reason: n.Name + ": " + n.failure, Settings: p.settings(set)}
			if set.Failures != nil {
				run.Count += set.Failures.Count
			}
			set.Failures, n.failure = &run, ""
		}
	}
}

// justJoined is true only in the pass in which the node went into service.
func (n *node) justJoined() bool { return n.activeSinceJoining() && len(n.Phases) > n.recorded }

// settings digests all that an operator could change to make a set's nodes join.
func (p *Pass) settings(set *nodeSet) string {
	s := set.spec
	return digest(fmt.Sprint(s.serverTypes(), s.Locations, p.baseImage(s), set.bootHash, s.Roles(),
		p.versionFor(s.Roles(), true), p.spec.Repair.JoinTimeout.Duration, p.spec.Versions.AgentImage))
}

// mayTryAgain reports whether a rollout that has had failures is free to order its next node.
func (p *Pass) mayTryAgain(run *JoinFailures) bool {
	return run.Count < failuresToBrake || p.reached(run.Time.Add(haltedFor))
}

// backOff cuts down what a set would add, while its nodes fail to join: one node
// at a time, after a wait that grows with each failure.
func (p *Pass) backOff(set *nodeSet, missing, surge int) (int, int) {
	run := set.Failures
	if run != nil && (run.Settings != p.settings(set) || missing+surge == 0 && !set.nodes.has((*node).booting) && !set.nodes.has((*node).outdated)) {
		set.Failures, run = nil, nil
	}
	if run == nil || run.Count < failuresToBrake {
		return missing, surge
	}
	reason, pause := reasonJoinFailures, min(longestBackOff, time.Duration(run.Count-failuresToBrake+1)*backOffStep)
	if set.nodes.count((*node).inService) >= set.Target {
		reason, pause = reasonRolloutHalted, haltedFor
	}
	next := run.Time.Add(pause)
	p.report(reason, "set %s: %d nodes in a row failed to join, so the next try is at %s, or once the set's settings change; the latest was %s",
		set.Name, run.Count, next.Format(time.RFC3339), run.Reason)
	switch {
	case set.nodes.has((*node).booting) || !p.reached(next):
		set.waitFor("its next try after %d failures", run.Count)
		return 0, 0
	case missing > 0:
		return 1, 0
	}
	return 0, min(surge, 1)
}
