package agent

import (
	"context"
	"errors"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/client-go/tools/leaderelection/resourcelock"

	"github.com/lotse-k8s/lotse/env"
)

// candidate is an agent whose term does nothing but say that it runs.
type candidate struct {
	*running
	stepDown chan struct{}
	cutOff   atomic.Bool
}

// cutLock is a lock whose writes fail on demand.
type cutLock struct {
	resourcelock.Interface
	cut *atomic.Bool
}

func (l cutLock) Update(ctx context.Context, record resourcelock.LeaderElectionRecord) error {
	if l.cut.Load() {
		return errors.New("no route to the API")
	}
	return l.Interface.Update(ctx, record)
}

func (r *rig) testElection(t *testing.T) {
	var leader atomic.Pointer[candidate]
	stand := func(t *testing.T, node string, pace timing) *candidate {
		c := &candidate{running: r.newAgent(t, node, env.Settings{}), stepDown: make(chan struct{})}
		e := c.election()
		whole := e.newLock
		e.timing, e.newLock = pace, func() resourcelock.Interface { return cutLock{whole(), &c.cutOff} }
		c.start(t, func(ctx context.Context) {
			e.run(ctx, func(term context.Context) error {
				assert.Nil(t, leader.Swap(c), "two agents lead")
				defer leader.Store(nil)
				select {
				case <-c.stepDown:
					return errSteppedDown
				case <-term.Done():
					time.Sleep(300 * time.Millisecond) // A pass takes a moment to end.
					return term.Err()
				}
			})
		})
		return c
	}
	awaitLeader := func(t *testing.T, c *candidate) {
		t.Helper()
		require.Eventually(t, func() bool { return leader.Load() == c }, time.Minute, 10*time.Millisecond)
	}
	// Under this Lease, nobody takes over unless it is released.
	long := timing{lease: time.Hour, renew: 5 * time.Second, giveUp: time.Minute, campaign: 20 * time.Millisecond, abstain: time.Hour}

	t.Run("a clean stop and a step down hand over once the work has ended", func(t *testing.T) {
		a := stand(t, "a", long)
		awaitLeader(t, a)
		b := stand(t, "b", long)
		a.stop()
		awaitLeader(t, b)
		c := stand(t, "c", long)
		b.stepDown <- struct{}{}
		awaitLeader(t, c)
	})
	t.Run("a leader that is cut off stops before another starts", func(t *testing.T) {
		short := timing{lease: 4 * time.Second, renew: 200 * time.Millisecond, giveUp: time.Second, campaign: 50 * time.Millisecond}
		a := stand(t, "a", short)
		awaitLeader(t, a)
		a.cutOff.Store(true)
		b := stand(t, "b", long)
		awaitLeader(t, b)
	})
}

func TestTheUsualTimingKeepsItsPromises(t *testing.T) {
	longestLook := usualTiming.campaign * 22 / 10 // the library's jitter
	assert.Less(t, usualTiming.renew+usualTiming.giveUp, usualTiming.lease-time.Second, "only one agent acts")
	assert.Less(t, usualTiming.lease+2*longestLook, 18*time.Second, "after a kill")
	assert.Less(t, longestLook, time.Second, "after a clean stop")
	assert.Less(t, usualTiming.abstain+longestLook, contactLimit, "an agent that stepped down stays Ready")
}
