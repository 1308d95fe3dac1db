package backup

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/lotse-k8s/lotse/label"
	"github.com/lotse-k8s/lotse/model"
	"github.com/lotse-k8s/lotse/model/internal/retry"
	"github.com/lotse-k8s/lotse/model/internal/words"
)

const (
	copyEvery = time.Hour
	// lateAfter is how long a snapshot may be overdue before that is a warning.
	lateAfter = time.Hour
	// clockSkew is how far the clocks of two leaders may differ.
	clockSkew = time.Minute
)

var (
	afterFailure = retry.Policy{First: 10 * time.Second, Longest: 10 * time.Minute}
	afterRefusal = retry.Policy{First: time.Minute, Longest: time.Hour}
	errNoSource  = errors.New("no etcd member is healthy enough to take a snapshot")
)

// CopyMemory is the work on the copies that is under way. The status is their record,
// so a new leader neither skips one nor takes a second.
type CopyMemory struct {
	taking *copyJob
	// covered holds the changes that a snapshot has been taken for.
	covered []string
	request string

	// retry spaces out snapshots that fail, and spreading those that only some of their keepers take.
	retry, spreading retry.Backoff
	refused          map[string]retry.Backoff
	// failures moves the snapshots on to another source each time, until an hour after the last.
	failures int
	failed   time.Time
	// sound is when the status last had no failure, or zero if this leader has found one there.
	sound time.Time
}

type copyJob struct {
	CopyOrder
	changes []string
	request string
}

// Copying is one pass's work on the copies that nodes keep.
type Copying struct {
	*CopyMemory
	Act     Store
	Cluster *model.Cluster
	Now     time.Time
	// Sources are the healthy etcd members, the best first.
	Sources []model.Host
	Keepers []Keeper
	// Changes names the nodes that are about to change the control plane. Each calls for a new snapshot.
	Changes []string
}

// Run makes one step, and reports in the status.
func (c Copying) Run(ctx context.Context) {
	status := &c.Cluster.Status.Backup
	c.covered = slices.DeleteFunc(c.covered, func(name string) bool { return !slices.Contains(c.Changes, name) })
	if request := c.openRequest(); request != c.request {
		c.request, c.retry.Until = request, time.Time{}
	}
	if status.CopyFailure == "" {
		c.sound = c.Now
	}
	if c.retry.Holds(c.Now) {
		return
	}
	switch err := c.step(ctx); {
	case err == nil:
		c.retry, status.CopyFailure = retry.Backoff{}, words.Shorten(c.shortfall(), 500)
	case !errors.Is(err, model.ErrPending):
		c.retry.Fail(err, c.Now, afterFailure)
		if status.CopyFailure = words.Shorten(err.Error(), 500); c.request != "" {
			status.Request = c.request
		}
	}
}

// Failing returns a failure that has outlasted the tries on other nodes, or "".
func (m *CopyMemory) Failing(status model.BackupStatus, now time.Time) string {
	if now.Sub(m.sound) < model.StuckAfter {
		return ""
	}
	return status.CopyFailure
}

// Covers returns nil once a snapshot has been taken for a node's change. Until then it gives ErrPending, or the failure.
func (c Copying) Covers(node string) error {
	switch {
	case slices.Contains(c.covered, node):
		return nil
	case c.retry.Err != nil:
		return c.retry.Err
	}
	return model.ErrPending
}

// openRequest returns a request for a snapshot that no bucket will answer.
func (c Copying) openRequest() string {
	if request := c.Cluster.Annotations[label.Backup]; c.Cluster.Spec.Backup.S3SecretName == "" && request != c.Cluster.Status.Backup.Request {
		return request
	}
	return ""
}

func (c Copying) step(ctx context.Context) error {
	if c.Now.Sub(c.failed) >= copyEvery {
		c.failures = 0
	}
	if c.taking == nil {
		source, keepers := c.route(func(k Keeper) bool { return c.refused[k.Name].Holds(c.Now) })
		switch {
		case !c.due(source, keepers):
			return nil
		case len(c.Sources) == 0:
			return errNoSource
		case len(keepers) == 0:
			return errors.New("no node is healthy enough to keep a snapshot")
		}
		c.taking = &copyJob{c.order(source, keepers), slices.Clone(c.Changes), c.request}
	}
	job := c.taking
	refusals, err := c.Act.CopySnapshot(ctx, &job.CopyOrder)
	if errors.Is(err, model.ErrPending) {
		return err
	}
	if c.taking = nil; err != nil {
		c.failures, c.failed = c.failures+1, c.Now
		return fmt.Errorf("take a snapshot on %s: %w", job.Host.Name, err)
	}
	return c.record(job, refusals)
}

// route returns where the next snapshot would be taken and kept. It stays on its source only if no other node can have it.
func (c Copying) route(shunned func(Keeper) bool) (source model.Host, keepers []Keeper) {
	if len(c.Sources) > 0 {
		source = c.Sources[c.failures%len(c.Sources)]
	}
	own, location := without(c.Keepers, func(k Keeper) bool { return k.Name != source.Name }), ""
	if len(own) > 0 {
		location = own[0].Location
	}
	others := slices.DeleteFunc(slices.Clone(c.Keepers), func(k Keeper) bool { return k.Name == source.Name || shunned(k) })
	if len(others) == 0 {
		return source, own
	}
	return source, choose(others, location, c.Cluster.Status.Backup.Copies)
}

// holders are the nodes that have the newest copy and can go on keeping it.
func (c Copying) holders() []Keeper {
	return without(c.Keepers, func(k Keeper) bool { return !slices.Contains(c.Cluster.Status.Backup.Copies, k.Name) })
}

func (c Copying) due(source model.Host, keepers []Keeper) bool {
	age := c.Now.Sub(c.Cluster.Status.Backup.Copied.Time)
	uncovered := slices.ContainsFunc(c.Changes, func(name string) bool { return !slices.Contains(c.covered, name) })
	return age >= copyEvery || age < -clockSkew || uncovered || c.request != "" || c.retry.Err != nil || len(c.holders()) == 0 ||
		!c.spreading.Holds(c.Now) && c.improves(source, keepers)
}

func (c Copying) improves(source model.Host, keepers []Keeper) bool {
	offSource := func(keepers []Keeper) []Keeper {
		if len(keepers) == 1 && keepers[0].Name == source.Name {
			return nil
		}
		return keepers
	}
	return safer(offSource(keepers), offSource(c.holders()))
}

func (c Copying) order(source model.Host, keepers []Keeper) CopyOrder {
	taken := c.Now
	// Names count in seconds, and a new one must sort after the others. A time that a wrong clock gave is not carried on.
	if next := c.Cluster.Status.Backup.Copied.Add(time.Second); next.After(taken) && next.Sub(taken) <= clockSkew {
		taken = next
	}
	order := CopyOrder{Snapshot: SnapshotAt(c.Cluster.Name, taken), Host: source}
	for _, k := range keepers {
		order.Keepers = append(order.Keepers, k.Host)
	}
	return order
}

func (c Copying) record(job *copyJob, refusals map[string]error) error {
	var holders []string
	var refusal error
	for _, k := range job.Keepers {
		if refusals[k.Name] == nil {
			holders = append(holders, k.Name)
			delete(c.refused, k.Name)
		} else {
			refusal = fmt.Errorf("keep a snapshot on %s: %w", k.Name, refusals[k.Name])
			c.shun(k.Name, refusal)
		}
	}
	if len(holders) == 0 {
		return refusal
	}
	if c.covered = job.changes; refusal != nil {
		c.spreading.Fail(refusal, c.Now, afterFailure)
	}
	status := &c.Cluster.Status.Backup
	if status.Copies, status.Copied = slices.Sorted(slices.Values(holders)), model.Stamp(job.Taken); job.request != "" {
		status.Request = job.request
	}
	return nil
}

// shun leaves a node out of the next snapshots, so that one full disk or dead sshd holds up nothing.
func (c Copying) shun(name string, refusal error) {
	if c.refused == nil {
		c.refused = map[string]retry.Backoff{}
	}
	maps.DeleteFunc(c.refused, func(_ string, run retry.Backoff) bool { return c.Now.Sub(run.Until) > afterRefusal.Longest })
	run := c.refused[name]
	run.Fail(refusal, c.Now, afterRefusal)
	c.refused[name] = run
}

// shortfall names a refusal that leaves the copies less safe than they could be, or is empty.
func (c Copying) shortfall() string {
	if len(c.refused) == 0 {
		return ""
	}
	if source, best := c.route(func(Keeper) bool { return false }); c.improves(source, best) {
		for _, k := range best {
			if refusal := c.refused[k.Name].Err; refusal != nil {
				return refusal.Error()
			}
		}
	}
	return ""
}

// Overdue says which snapshots are long past their time, or is empty.
func Overdue(cluster *model.Cluster, now time.Time) string {
	status, stamp := cluster.Status.Backup, func(t time.Time) string { return t.UTC().Format("2006-01-02 15:04 UTC") }
	if !status.Copied.IsZero() && now.Sub(status.Copied.Time) > copyEvery+lateAfter {
		return "the newest snapshot on the nodes is from " + stamp(status.Copied.Time)
	}
	if status.Count == 0 {
		return ""
	}
	if next, _ := nextStroke(cluster.Spec.Backup, status.Time.Time); !next.IsZero() && now.Sub(next) > lateAfter {
		return "the newest snapshot in the bucket is from " + stamp(status.Time.Time)
	}
	return ""
}
