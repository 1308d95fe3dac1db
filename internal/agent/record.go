package agent

import (
	"context"
	"reflect"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/resourceversion"

	"github.com/lotse-k8s/lotse/internal/clusters"
	"github.com/lotse-k8s/lotse/model"
)

// requestLimit ends the agent's own requests to the Kubernetes API.
const requestLimit = 15 * time.Second

// record reads our Cluster and writes its status. The loop alone calls it, but for
// noteVersion and last.
type record struct {
	api    *clusters.Client
	name   string
	writes prometheus.Counter
	// stored is the Cluster as the API last had it. It is replaced, never changed.
	stored atomic.Pointer[model.Cluster]
	// writeTime is what saving has cost since the last rest.
	writeTime time.Duration

	// newest is the latest version that the watch has seen, and announced says that there is one.
	newest    atomic.Pointer[string]
	announced chan struct{}
	// strangers says that there is a Cluster of another name.
	strangers chan struct{}
}

func newRecord(api *clusters.Client, name string, writes prometheus.Counter) *record {
	return &record{api: api, name: name, writes: writes, announced: make(chan struct{}, 1), strangers: make(chan struct{}, 1)}
}

// last returns the Cluster as last read or written, or nil. The caller must not change it.
func (r *record) last() *model.Cluster { return r.stored.Load() }

// read returns the Cluster as it is now, for the caller to change. It always asks
// the API server, but fetches the whole object only if someone else has written it.
func (r *record) read(ctx context.Context) (*model.Cluster, error) {
	ctx, cancel := context.WithTimeout(ctx, requestLimit)
	defer cancel()
	if stored := r.last(); stored != nil {
		if version, err := r.api.Version(ctx, r.name); err == nil && version == stored.ResourceVersion {
			return stored.DeepCopy(), nil
		}
	}
	cluster, err := r.api.Get(ctx, r.name)
	r.stored.Store(cluster)
	return cluster.DeepCopy(), err
}

// savePlan writes the status if it has changed. It gives a conflict if the Cluster has.
func (r *record) savePlan(ctx context.Context, cluster *model.Cluster) error {
	if sameStatus(cluster, r.last()) {
		return ctx.Err()
	}
	return r.write(ctx, cluster, r.last())
}

// saveOutcome is savePlan for what has been done already. That stays true when the
// spec is edited meanwhile, so it gives way only to someone else's status.
func (r *record) saveOutcome(ctx context.Context, cluster *model.Cluster) error {
	before := r.last()
	err := r.savePlan(ctx, cluster)
	if !apierrors.IsConflict(err) {
		return err
	}
	edited, readErr := r.read(ctx)
	if readErr != nil || edited.UID != before.UID || !sameStatus(edited, before) {
		return err
	}
	err = r.write(ctx, cluster, edited)
	// Our write is now the newest version, but the edit under it has yet to get its pass.
	r.stored.Store(nil)
	return err
}

// write saves the status of cluster on top of base, which is what the API is thought to have.
func (r *record) write(ctx context.Context, cluster, base *model.Cluster) error {
	ctx, cancel := context.WithTimeout(ctx, stageLimit) // A large status takes a busy API server long.
	defer cancel()
	started := time.Now()
	next := *base
	next.Status = *cluster.Status.DeepCopy()
	err := r.api.SaveStatus(ctx, &next)
	r.writeTime += time.Since(started)
	if err == nil {
		r.stored.Store(&next)
		r.writes.Inc()
	}
	return err
}

func (r *record) takeWriteTime() time.Duration {
	defer func() { r.writeTime = 0 }()
	return r.writeTime
}

// sameStatus asks the quick, strict question first. The other equates what JSON would.
func sameStatus(a, b *model.Cluster) bool {
	return reflect.DeepEqual(&a.Status, &b.Status) || equality.Semantic.DeepEqual(&a.Status, &b.Status)
}

func (r *record) noteVersion(name, version string) {
	if name != r.name {
		signal(r.strangers)
		return
	}
	r.newest.Store(&version)
	signal(r.announced)
}

// outdated reports whether the watch has seen a version that no pass has.
func (r *record) outdated() bool {
	stored, newest := r.last(), r.newest.Load()
	if stored == nil || newest == nil {
		return true
	}
	order, err := resourceversion.CompareResourceVersion(*newest, stored.ResourceVersion)
	return err != nil || order > 0
}
