package pass

import (
	"time"

	"github.com/lotse-k8s/lotse/model"
	"github.com/lotse-k8s/lotse/model/cloud"
	"github.com/lotse-k8s/lotse/model/driver"
	"github.com/lotse-k8s/lotse/model/internal/release"
	"github.com/lotse-k8s/lotse/model/internal/retry"
	"github.com/lotse-k8s/lotse/model/ownhost"
)

// Memory is what one pass leaves to the next: what the cloud last said, and
// timers. Losing it costs a few requests: package ledger keeps the brakes in the status.
// Only one pass at a time may use it.
type Memory struct {
	Identity model.Identity
	Runner   model.Runner

	Began      time.Time // the first pass
	Generation int64     // of the spec last seen
	Refresh    string    // the value of the Refresh annotation last seen
	Edited     time.Time // when either changed

	Catalog     Reading[*cloud.Catalog]
	Images      string // those that the catalog was asked for
	Resources   Reading[*cloud.Resources]
	Volumes     Reading[[]cloud.Volume] // the cluster's own
	Channels    Reading[map[string]string]
	Release     Reading[string] // the pinned release that was last checked
	Listed      time.Time       // when the servers were last listed
	Sighted     time.Time       // when a pass last could read Hetzner, or the first one began
	ListAgain   bool            // whether a decision waits for a newer list
	LooksPaid   time.Time       // up to when the requests that quiet Leases earn are spent
	Polled      time.Time       // when etcd's members were last read
	TargetsRead time.Time
	Addressed   time.Time // when no load balancer was last seen to lack its address
	Timers      map[string]*Timers
	Drivers     *driver.Report // nil where they cannot be seen
	Restore     restoreMemory

	// Counted is how many of each Kubernetes had when the bill last took them in.
	Counted     struct{ Services, Volumes int }
	ServiceWait ServiceWait
	Egress      EgressMemory
	Wanted      map[Kind]*Wanted
	Dialled     Reading[[]string] // the ports that Secrets and settings name

	Servers map[string]*cloud.Server // ours, by id
	Lost    map[string]Loss          // by id
	// Cloud is the back-off of Hetzner as a whole, and Backoffs holds those of single requests.
	Cloud    retry.Backoff
	Backoffs retry.Book

	derived  *derived
	releases map[string]release.Release // by name
}

func NewMemory(identity model.Identity, runner model.Runner) *Memory {
	return &Memory{Identity: identity, Runner: runner, Timers: map[string]*Timers{}, Servers: map[string]*cloud.Server{}, Lost: map[string]Loss{}, releases: map[string]release.Release{}}
}

// Reading is an answer from outside, and when it came.
type Reading[T any] struct {
	Value T
	Time  time.Time
	Err   error // of the latest attempt
}

func (r *Reading[T]) OlderThan(age time.Duration, now time.Time) bool {
	return r.Time.IsZero() || now.Sub(r.Time) >= age
}

// Expire makes the next pass read it again.
func (r *Reading[T]) Expire() { r.Time = time.Time{} }

// Loss is what a direct look said of a server that is no longer listed.
type Loss struct {
	// Disowned means that it exists without our label. Otherwise it is gone.
	Disowned bool
	Time     time.Time
}

// Timers are what is remembered of one node.
type Timers struct {
	model.Notes
	// Unwell is since when it has been out of order, not counting time under a brake.
	Unwell time.Time
	// Braked is since when it has been so under a brake.
	Braked time.Time
	// Quiet is since when its Lease has been so while its Node is Ready, and Looked when its server was last asked for because of that.
	Quiet, Looked time.Time
	// BootID is its Node's, when that was last seen.
	BootID string
	// Silent is when it last failed to answer while it was the gateway.
	Silent time.Time
	// Wired is when it last said that its pod network was well.
	Wired time.Time
	// Unneeded is since when the autoscaler could do without it.
	Unneeded time.Time
	// Searched is when it last looked for a cheaper node in its place.
	Searched time.Time
	// Awaited is the change that the cloud should soon show of it, since AwaitedSince.
	Awaited      News
	AwaitedSince time.Time
	// Away is since when it has been down for a job, and Recalled is when a drain for one was last called off.
	Away, Recalled time.Time
	// Cordoned is since when it has been in service with the cordon of a drain.
	Cordoned time.Time
	// Uncordoned is when a job for which it was drained has ended.
	Uncordoned time.Time
	Refusal    Refusal
	// Check is what a host last said of itself, while that is in doubt.
	Check *ownhost.Check
}

// News is something that a list of the servers may tell of one.
type News int

// restoreMemory is what a restore has done to the old cluster, so that it can be undone.
type restoreMemory struct {
	// OldControlPlane holds the id of each server that any list has shown as part of it.
	OldControlPlane []string
	PoweredOff      []string
	LabelsBefore    map[string]string
	// Installed is the id of the founder's server, once that lacks only its hand-over.
	Installed string
}
