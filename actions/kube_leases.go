package actions

import (
	"context"
	"maps"
	"sync"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/client-go/tools/cache"
	"k8s.io/utils/ptr"

	"github.com/lotse-k8s/lotse/internal/clock"
)

// WatchLeases tells [Kube.ReadKube] which kubelets have missed a heartbeat, until ctx ends. It calls wake when that changes.
func (k *Kube) WatchLeases(ctx context.Context, wake func()) {
	beats := &heartbeats{now: time.Now}
	leases := cache.NewListWatchFromClient(k.coordination.RESTClient(), "leases", corev1.NamespaceNodeLease, fields.Everything())
	whole := func(lease any) (any, error) { return lease, nil }
	go cache.NewReflector(pagedList{source{leases, agentPages}, whole}, &coordinationv1.Lease{}, beats, 0).RunWithContext(ctx)
	defer k.quiet.Store(nil)
	for last := map[string]bool{}; clock.Sleep(ctx, time.Second) == nil; {
		if quiet := beats.quiet(); !maps.Equal(quiet, last) {
			last = quiet
			k.quiet.Store(&quiet)
			wake()
		}
	}
}

// heartbeats is a [cache.ReflectorStore] that keeps only when each Node's Lease is due.
// That goes by when a renewal was seen here, since a node's clock may be wrong.
type heartbeats struct {
	now    func() time.Time
	mu     sync.Mutex
	byNode map[string]heartbeat
}

type heartbeat struct {
	version string
	overdue time.Time
}

// hear gives a kubelet half as long again as it needs. It renews four times in its Lease's duration.
func (h *heartbeats) hear(lease *coordinationv1.Lease) heartbeat {
	if known := h.byNode[lease.Name]; known.version == lease.ResourceVersion {
		return known
	}
	interval := time.Duration(ptr.Deref(lease.Spec.LeaseDurationSeconds, 40)) * time.Second / 4
	return heartbeat{lease.ResourceVersion, h.now().Add(interval * 3 / 2)}
}

func (h *heartbeats) quiet() map[string]bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	now, quiet := h.now(), map[string]bool{}
	for node, beat := range h.byNode {
		if now.After(beat.overdue) {
			quiet[node] = true
		}
	}
	return quiet
}

// Replace comes first, and again whenever the watch has lost its place.
func (h *heartbeats) Replace(items []any, _ string) error {
	h.mu.Lock()
	defer h.mu.Unlock()
	listed := make(map[string]heartbeat, len(items))
	for _, item := range items {
		lease := item.(*coordinationv1.Lease)
		listed[lease.Name] = h.hear(lease)
	}
	h.byNode = listed
	return nil
}

func (h *heartbeats) Update(item any) error {
	h.mu.Lock()
	defer h.mu.Unlock()
	lease := item.(*coordinationv1.Lease)
	h.byNode[lease.Name] = h.hear(lease)
	return nil
}

func (h *heartbeats) Delete(item any) error {
	h.mu.Lock()
	defer h.mu.Unlock()
	delete(h.byNode, item.(*coordinationv1.Lease).Name)
	return nil
}

func (h *heartbeats) Add(item any) error { return h.Update(item) }
func (h *heartbeats) Resync() error      { return nil }
