package world

import (
	"maps"
	"net/netip"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/utils/ptr"

	"github.com/lotse-k8s/lotse/model"
	"github.com/lotse-k8s/lotse/model/system"
)

var _ = add(subject{
	commands: map[string]command{
		// after an edit of a settled cluster: the agent must do exactly what `plan` says. An edit that stalls is taken back.
		"as-foretold": (*World).checkForetold,
	},
	tick: (*World).noteServers,
	checkSave: func(w *World, after *model.ClusterStatus) {
		w.noteAutoscaler(after)
		w.noteReady(after)
	},
})

// aftermath is what has really happened since a forecast. Its maps are nil at other times.
type aftermath struct {
	// servers holds all that there have been, by id.
	servers map[string]*server
	// jobs holds the needs that each node has had.
	jobs map[string][]system.Need
	// released holds the servers that only maintenance.reboot had kept from a reboot.
	released map[*server]bool
	// ready is when the edit was first answered with Ready, where `lotse apply` ends.
	ready time.Time
	chance
}

func (w *World) noteServers() {
	a := stateOf[aftermath](w)
	if a.servers == nil {
		return
	}
	a.noteLeader(w)
	for _, s := range w.servers {
		if ours(s.Labels) && s.own == nil && a.servers[s.ID] == nil {
			a.servers[s.ID] = s
			a.noteOrder(w, s)
			w.checkNotReadyYet("the order of " + s.Name)
		}
	}
}

// noteJob leaves out what the calendar or the distribution calls for, unless the edit has let it happen.
func (w *World) noteJob(s *server, task system.Task, need system.Need) {
	a := stateOf[aftermath](w)
	switch {
	case a.jobs == nil || slices.Contains(a.jobs[s.node], need):
	case task == system.TaskSettings || task == system.TaskRelease:
		a.jobs[s.node] = append(a.jobs[s.node], need)
		w.checkNotReadyYet("a job on " + s.node)
	case task == system.TaskReboot && a.released[s]:
		a.jobs[s.node] = append(a.jobs[s.node], need)
	}
}

func (w *World) releasedBy(applied *model.ClusterSpec) map[*server]bool {
	released := map[*server]bool{}
	for _, s := range w.servers {
		released[s] = !ptr.Deref(applied.Maintenance.Reboot, true) && len(kernelsIn(stateOf[upstream](w).packages[s.booted:])) > 0
	}
	return released
}

func (w *World) noteReady(after *model.ClusterStatus) {
	a := stateOf[aftermath](w)
	if a.servers != nil && a.ready.IsZero() && after.ObservedGeneration == w.cluster.Generation && meta.IsStatusConditionTrue(after.Conditions, model.ConditionReady) {
		a.ready = w.now
	}
}

// checkNotReadyYet leaves out what comes much later, such as a set's spreading, and what follows the autoscaler's thrift.
func (w *World) checkNotReadyYet(work string) {
	if a := stateOf[aftermath](w); !a.ready.IsZero() && w.now.Sub(a.ready) < 30*time.Second && !a.thrifty {
		w.violate("the edit is answered with Ready just before %s", work)
	}
}

func (w *World) checkForetold(string) error {
	if w.deleted() || w.cluster.Status.ObservedGeneration == w.cluster.Generation { // The edit was refused.
		return nil
	}
	applied := w.applied
	outlook, err := w.forecast(netip.Addr{})
	if err != nil {
		w.violate("there is no forecast: %v", err)
		return nil
	}
	a := stateOf[aftermath](w)
	*a = aftermath{servers: map[string]*server{}, jobs: map[string][]system.Need{}, released: w.releasedBy(applied), chance: w.newChance(outlook)}
	defer func() { *a = aftermath{} }()
	w.noteServers()
	had, before := maps.Clone(a.servers), w.holdings()
	if len(outlook.Problems) > 0 {
		w.awaitStall(outlook.Problems[0])
		err := w.edit(func(spec *model.ClusterSpec) error { *spec = *applied.DeepCopy(); return nil })
		w.Settle()
		return err
	}
	if w.Settle(); len(w.violations) > 0 {
		return nil
	}
	w.Run(time.Minute) // Whatever still follows counts too.
	w.Settle()
	foretold, done := deedsIn(outlook), slices.Concat(w.deedsOf(a, had), differences(before, w.holdings()))
	a.regrouped = slices.ContainsFunc(slices.Concat(foretold, done, slices.Collect(maps.Keys(before))), isFurtherGroup)
	w.compareDeeds(w.foreseeable(foretold, had), w.foreseeable(done, had))
	return nil
}

func (w *World) awaitStall(foretold string) {
	const patience = 3 * time.Hour
	for start := w.now; w.now.Sub(start) < patience && len(w.violations) == 0; {
		if w.Run(time.Minute); meta.IsStatusConditionTrue(w.cluster.Status.Conditions, model.ConditionStalled) {
			return
		}
	}
	if w.spec().Rollout.Window == nil {
		w.violate("the plan says that %q, and the cluster does not stall", foretold)
	}
}

func (w *World) compareDeeds(foretold, done []string) {
	var unforetold []string
	for _, deed := range done {
		if i := slices.Index(foretold, deed); i >= 0 {
			foretold = slices.Delete(foretold, i, i+1)
		} else {
			unforetold = append(unforetold, deed)
		}
	}
	if len(foretold)+len(unforetold) > 0 {
		w.violate("the plan is wrong: it foretold %q, which did not happen, and left out %q", sorted(foretold), sorted(unforetold))
	}
}
