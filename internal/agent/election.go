package agent

import (
	"context"
	"errors"
	"log/slog"
	"time"

	"github.com/go-logr/logr"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/leaderelection"
	"k8s.io/client-go/tools/leaderelection/resourcelock"

	"github.com/lotse-k8s/lotse/internal/clock"
	"github.com/lotse-k8s/lotse/manifests"
)

// timing is the pace of an election.
type timing struct {
	// lease is how long the others wait for a silent leader. The leader stops
	// by itself after renew + giveUp, which must be less.
	lease, renew, giveUp time.Duration
	// campaign is how often the others look, give or take a factor of two.
	campaign time.Duration
	// abstain is how long an agent that stepped down leaves the Lease to others.
	abstain time.Duration
}

var usualTiming = timing{
	lease: 15 * time.Second, renew: 2 * time.Second, giveUp: 10 * time.Second,
	campaign: 400 * time.Millisecond, abstain: 10 * time.Second,
}

// election lets one agent at a time lead.
type election struct {
	timing
	// newLock returns a lock of the Lease. One is not safe for two goroutines.
	newLock func() resourcelock.Interface
	log     *slog.Logger
}

func (a *agent) election() election {
	return election{timing: usualTiming, log: a.Log, newLock: func() resourcelock.Interface {
		return watchedLock{answered: a.health.answered, Interface: &resourcelock.LeaseLock{
			LeaseMeta: metav1.ObjectMeta{Namespace: manifests.Namespace, Name: manifests.Agent},
			Client:    a.leases,
			// A node runs one agent, which holds its port. So a restarted one need not wait for itself.
			LockConfig: resourcelock.ResourceLockConfig{Identity: a.Settings.NodeName},
		}}
	}}
}

// run calls lead for each term that is won, until ctx ends. The term's context ends when the Lease is lost.
func (e election) run(ctx context.Context, lead func(context.Context) error) {
	for e.win(ctx) {
		err := e.hold(ctx, lead)
		e.release(ctx)
		switch {
		case errors.Is(err, errSteppedDown):
			e.log.Info("stepped down", "reason", err)
			_ = clock.Sleep(ctx, e.abstain)
		case ctx.Err() == nil:
			e.log.Warn("lost the Lease")
		}
	}
	e.release(ctx) // It may have been won just as ctx ended.
}

// win reports false if ctx ends first. The library would renew as often as it
// campaigns, and each renewal is a write to etcd; so holding is left to a calmer elector.
func (e election) win(ctx context.Context) bool {
	campaign, won := context.WithCancel(ctx)
	defer won()
	e.elect(campaign, e.campaign, func(context.Context) { won() })
	return ctx.Err() == nil
}

// hold returns when lead has, so that nothing acts once the Lease is released.
func (e election) hold(ctx context.Context, lead func(context.Context) error) error {
	holding, stop := context.WithCancel(ctx)
	terms, stopped := make(chan context.Context, 1), make(chan struct{})
	go func() {
		defer close(stopped)
		e.elect(holding, e.renew, func(term context.Context) { terms <- term })
	}()
	defer func() { stop(); <-stopped }()
	select {
	case term := <-terms:
		e.log.Info("leading")
		return lead(term)
	case <-time.After(e.giveUp):
		return nil
	case <-stopped:
		return nil
	}
}

func (e election) elect(ctx context.Context, every time.Duration, started func(context.Context)) {
	// Its log would show each term twice. What fails shows in /readyz.
	leaderelection.RunOrDie(logr.NewContext(ctx, logr.Discard()), leaderelection.LeaderElectionConfig{
		Lock:          e.newLock(),
		LeaseDuration: e.lease,
		RenewDeadline: e.giveUp,
		RetryPeriod:   every,
		Callbacks:     leaderelection.LeaderCallbacks{OnStartedLeading: started, OnStoppedLeading: func() {}},
	})
}

// release spares the others the wait. The library's own release would come while the term still acts.
func (e election) release(ctx context.Context) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), e.renew)
	defer cancel()
	lock := e.newLock()
	// A renewal that was cancelled may still land, and come between.
	for range 3 {
		record, _, err := lock.Get(ctx)
		if err != nil || record.HolderIdentity != lock.Identity() {
			return
		}
		record.HolderIdentity = ""
		if lock.Update(ctx, *record) == nil {
			return
		}
	}
}

// watchedLock reports how each request for the Lease went, and lets none hang.
type watchedLock struct {
	resourcelock.Interface
	answered func(error)
}

const leaseRequestLimit = 4 * time.Second

func (l watchedLock) Get(ctx context.Context) (record *resourcelock.LeaderElectionRecord, raw []byte, err error) {
	within(ctx, leaseRequestLimit, func(ctx context.Context) { record, raw, err = l.Interface.Get(ctx) })
	l.answered(err)
	return record, raw, err
}

func (l watchedLock) Update(ctx context.Context, record resourcelock.LeaderElectionRecord) (err error) {
	within(ctx, leaseRequestLimit, func(ctx context.Context) { err = l.Interface.Update(ctx, record) })
	l.answered(err)
	return err
}
