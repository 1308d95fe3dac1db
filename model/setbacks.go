package model

import (
	"errors"
	"slices"
	"sync"
	"time"
)

const (
	// setbacksToMoveOn is below failuresToBrake, so that a set has tried elsewhere before its brake comes on.
	setbacksToMoveOn = 2
	// outageSpell is how long errors count as one, so that a short outage moves nothing for good.
	outageSpell = time.Minute
	// setbacksLast is how long after the latest one they are forgotten.
	setbacksLast = time.Hour
)

// setbacks remembers the offers that fail without Hetzner saying that they are sold out.
// Those are tried last, and never ruled out.
type setbacks struct {
	mu   sync.Mutex
	runs map[setbackKey]setbackRun
}

type setbackKey struct{ serverType, location string }

type setbackRun struct {
	count  int
	latest time.Time
}

func (o offer) setbackKey() setbackKey { return setbackKey{o.serverType, o.location} }

// setbackView is the setbacks as one buyer sees them in one pass.
type setbackView struct {
	*setbacks
	now time.Time
	// lasting is true while a set's brake may space its tries further apart than setbacksLast.
	lasting bool
}

// setbacksFor takes the set that orders, or nil for the load balancer.
func (p *Pass) setbacksFor(set *nodeSet) setbackView {
	return setbackView{&p.memory.setbacks, p.now, set != nil && set.Failures != nil}
}

func (v setbackView) run(o offer) setbackRun {
	if run := v.runs[o.setbackKey()]; v.lasting || v.now.Sub(run.latest) < setbacksLast {
		return run
	}
	return setbackRun{}
}

// add counts failures of an offer, unless the latest is more recent than spell.
func (v setbackView) add(o offer, count int, spell time.Duration) {
	v.mu.Lock()
	defer v.mu.Unlock()
	if v.runs == nil {
		v.runs = map[setbackKey]setbackRun{}
	}
	if run := v.run(o); v.now.Sub(run.latest) >= spell {
		v.runs[o.setbackKey()] = setbackRun{run.count + count, v.now}
	}
}

// noteError counts a request that Hetzner failed or did not answer.
func (v setbackView) noteError(o offer, err error) {
	if errors.Is(err, ErrUnavailable) {
		v.add(o, 1, outageSpell)
	}
}

func (v setbackView) forget(o offer) {
	v.mu.Lock()
	defer v.mu.Unlock()
	delete(v.runs, o.setbackKey())
}

// rounds says how often an offer has been moved on from. When all of them fail, it makes them take turns.
func (v setbackView) rounds(o offer) int {
	v.mu.Lock()
	defer v.mu.Unlock()
	return v.run(o).count / setbacksToMoveOn
}

// failingLast reorders the offers in place.
func (v setbackView) failingLast(offers []offer) []offer {
	slices.SortStableFunc(offers, func(a, b offer) int { return v.rounds(a) - v.rounds(b) })
	return offers
}
