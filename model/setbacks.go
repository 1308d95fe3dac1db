package model

import (
	"cmp"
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
	// errors is how many of count are failed requests.
	count, errors int
	latest        time.Time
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

// update changes an offer's run, unless its latest failure is more recent than spell.
func (v setbackView) update(o offer, spell time.Duration, count, failedRequests int) {
	v.mu.Lock()
	defer v.mu.Unlock()
	if v.runs == nil {
		v.runs = map[setbackKey]setbackRun{}
	}
	if run := v.run(o); v.now.Sub(run.latest) >= spell {
		v.runs[o.setbackKey()] = setbackRun{run.count + count, run.errors + failedRequests, v.now}
	}
}

// add counts orders that Hetzner accepted and did not deliver.
func (v setbackView) add(o offer, count int) { v.update(o, 0, count, 0) }

// noteError counts a request that Hetzner failed or did not answer.
func (v setbackView) noteError(o offer, err error) {
	if errors.Is(err, ErrUnavailable) {
		v.update(o, outageSpell, 1, 1)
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

func (v setbackView) undeliveredRounds(o offer) int {
	v.mu.Lock()
	defer v.mu.Unlock()
	run := v.run(o)
	return (run.count - run.errors) / setbacksToMoveOn
}

// failingLast reorders the offers in place. Failed requests move on only to another location: they may be
// an outage of all orders, and a dearer type that is bought as it ends would stay on the bill.
func (v setbackView) failingLast(offers []offer) []offer {
	given := slices.Clone(offers)
	typeRank := func(o offer) int {
		return slices.IndexFunc(given, func(first offer) bool { return first.serverType == o.serverType })
	}
	slices.SortStableFunc(offers, func(a, b offer) int {
		return cmp.Or(v.undeliveredRounds(a)-v.undeliveredRounds(b), typeRank(a)-typeRank(b), v.rounds(a)-v.rounds(b))
	})
	return offers
}
