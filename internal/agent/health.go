package agent

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus/promhttp"
)

const (
	// contactLimit is longer than any pause between two looks at the Lease.
	contactLimit = 20 * time.Second
	// stuckLimit is longer than the stages of a pass may take together.
	stuckLimit = 5 * time.Minute
)

// health is what the kubelet's probes are told.
type health struct {
	mu sync.Mutex
	// contact is when the Lease was last reached, and obstacle is the latest failure.
	contact  time.Time
	obstacle error
	// progress is when the loop last moved. It is zero for an agent that stands by.
	progress time.Time
}

// answered notes how a request for the Lease went.
func (h *health) answered(err error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.obstacle = err
	if err == nil {
		h.contact = time.Now()
	}
}

func (h *health) progressed() { h.setProgress(time.Now()) }
func (h *health) rest()       { h.setProgress(time.Time{}) }

func (h *health) setProgress(at time.Time) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.progress = at
}

// ready says whether this agent could lead now. Hetzner has no say in it: an
// outage there must not look like a broken agent.
func (h *health) ready(now time.Time) error {
	h.mu.Lock()
	defer h.mu.Unlock()
	switch {
	case now.Sub(h.contact) < contactLimit:
		return nil
	case h.obstacle != nil:
		return h.obstacle
	default:
		return errors.New("the Lease has not been read yet")
	}
}

// alive fails only where a restart would help.
func (h *health) alive(now time.Time) error {
	h.mu.Lock()
	defer h.mu.Unlock()
	if idle := now.Sub(h.progress); !h.progress.IsZero() && idle > stuckLimit {
		return fmt.Errorf("the loop has not moved for %s", idle.Round(time.Second))
	}
	return nil
}

// serve answers the probes and the scrapes until ctx ends.
func (a *agent) serve(ctx context.Context) error {
	mux := http.NewServeMux()
	mux.Handle("GET /healthz", probe(a.health.alive))
	mux.Handle("GET /readyz", probe(a.health.ready))
	mux.Handle("GET /metrics", promhttp.HandlerFor(a.metrics.registry, promhttp.HandlerOpts{MaxRequestsInFlight: 4}))
	server := &http.Server{Handler: mux, ReadTimeout: 10 * time.Second, WriteTimeout: 30 * time.Second, IdleTimeout: 2 * time.Minute}
	defer context.AfterFunc(ctx, func() { server.Close() })()
	if err := server.Serve(a.Listener); !errors.Is(err, http.ErrServerClosed) {
		return fmt.Errorf("serve the probes: %w", err)
	}
	return nil
}

func probe(check func(time.Time) error) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		if err := check(time.Now()); err != nil {
			http.Error(w, err.Error(), http.StatusServiceUnavailable)
			return
		}
		fmt.Fprintln(w, "ok")
	}
}
