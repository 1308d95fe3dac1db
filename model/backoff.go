package model

import (
	"errors"
	"time"
)

// backoff spaces out the attempts at something that fails.
type backoff struct {
	err    error // nil once it works again
	failed time.Time
	delay  time.Duration
	until  time.Time
}

// fail doubles the delay, once a pass. It starts over only after a quiet spell,
// so that a fault which comes and goes is not retried at full speed.
func (b *backoff) fail(err error, now time.Time, first, longest time.Duration) {
	switch {
	case b.delay == 0 || now.Sub(b.failed) > 3*longest:
		b.delay = first
	case now.After(b.failed):
		b.delay = min(2*b.delay, longest)
	}
	b.err, b.failed, b.until = err, now, now.Add(b.delay)
}

func (b *backoff) holds(now time.Time) bool { return b.err != nil && now.Before(b.until) }

// How long a request that Hetzner has turned down is not repeated.
const (
	firstGateDelay   = 10 * time.Second
	longestGateDelay = 5 * time.Minute
)

// gated runs try unless it lately failed with one of the given kinds of error, and
// then repeats that error. When the delay is over, one caller tries for all.
func (p *Pass) gated(key string, try func() error, kinds ...error) error {
	if err := p.enterGate(key); err != nil {
		return err
	}
	err := try()
	p.memory.mu.Lock()
	defer p.memory.mu.Unlock()
	if !isAny(err, kinds...) {
		delete(p.memory.gates, key)
		return err
	}
	if p.memory.gates[key] == nil {
		p.memory.gates[key] = &backoff{}
	}
	first := firstGateDelay
	if isAny(err, ErrBusy, ErrNotFound) { // These mostly pass within moments.
		first = time.Second
	}
	p.memory.gates[key].fail(err, p.now, first, longestGateDelay)
	return err
}

func (p *Pass) enterGate(key string) error {
	p.memory.mu.Lock()
	defer p.memory.mu.Unlock()
	gate := p.memory.gates[key]
	if gate == nil {
		return nil
	}
	if gate.holds(p.now) {
		return gate.err
	}
	gate.until = p.now.Add(gate.delay)
	return nil
}

func isAny(err error, kinds ...error) bool {
	for _, kind := range kinds {
		if errors.Is(err, kind) {
			return true
		}
	}
	return false
}

// isCloudTrouble tells an error that is about Hetzner as a whole from one about a single request.
func isCloudTrouble(err error) bool {
	return isAny(err, ErrRateLimited, ErrUnauthorized, ErrUnavailable)
}

// failsAlone reports whether Hetzner has long failed one request while it answers others.
// That is no longer taken for an outage, which would stop all repair.
func (p *Pass) failsAlone(err error, since time.Time) bool {
	return errors.Is(err, ErrUnavailable) && p.now.Sub(since) > stuckAfter && p.memory.listed.After(since)
}

// distrustCloud stops all work that needs Hetzner, until it has answered again.
func (p *Pass) distrustCloud(err error) {
	p.memory.mu.Lock()
	defer p.memory.mu.Unlock()
	p.memory.cloud.fail(err, p.now, time.Second, 30*time.Second)
}
