package world

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/lotse-k8s/lotse/label"
	"github.com/lotse-k8s/lotse/model"
	"github.com/lotse-k8s/lotse/model/system"
)

var (
	_ = add(subject{checkSave: (*World).checkWorkDecided, mismatch: (*World).systemMismatch})
	_ = add(subject{checkSave: (*World).checkCanaryBlamed})
	_ = add(subject{checkSave: (*World).noteUnjudged})
)

// trials is what the world has seen of changes in place, for as long as the status that records them is not lost.
type trials struct {
	// ended holds when the first node was done with each change, and failed when one broke a node.
	ended  map[string]time.Time
	failed map[string]failure
	// forgot is when the status was last lost.
	forgot time.Time
}

// excuse lets the agent go either way with a change that a node has had. A damaged status may still tell of it, or not.
func (t *trials) excuse(now time.Time) {
	for change, ended := range t.ended {
		t.ended[change] = ended.Add(-24 * time.Hour)
	}
	t.failed, t.forgot = nil, now
}

type failure struct {
	node string
	time time.Time
	// request was the value of the annotation that lifts a halt.
	request string
}

// changeOf names a change as the world sees it.
func changeOf(job system.Job) string { return fmt.Sprint(job.Task, " ", job.Change) }

const systemUpdates = "system updates"

func ofSystem(job system.Job) bool { return job.Task == "updates" || job.Task == "reboot" }

func (w *World) noteOutcome(s *server) {
	t, change := stateOf[trials](w), changeOf(s.job)
	switch {
	case s.outcome == system.Done && t.ended[change].IsZero() && !s.job.ID.After(t.forgot) && w.passedOver(s):
		t.ended = withKey(t.ended, change, time.Unix(1, 0))
	case s.outcome == system.Done && t.ended[change].IsZero():
		t.ended = withKey(t.ended, change, w.now)
	case s.outcome == system.Broken && w.watched(s):
		if ofSystem(s.job) {
			change = systemUpdates
		}
		t.failed = withKey(t.failed, change, failure{s.node, w.now, w.cluster.Annotations[label.Maintain]})
	}
}

// noteUnjudged forgets a failure whose node goes by plan before its halt. In a job, a dead node looks like one that reboots.
func (w *World) noteUnjudged(after *model.ClusterStatus) {
	if w.spec().Maintenance.OSUpdates == system.UpdatesNone {
		delete(stateOf[trials](w).failed, systemUpdates) // Whoever turns them on again asks for another try.
	}
	maps.DeleteFunc(stateOf[trials](w).failed, func(_ string, f failure) bool {
		was, n := nodeIn(&w.cluster.Status, f.node), nodeIn(after, f.node)
		return was != nil && was.InMaintenance() && inService(was) && n != nil && !inService(n) && !n.Dead
	})
}

// passedOver is true of a server that will not be the canary, once the record of its job has been lost.
func (w *World) passedOver(s *server) bool {
	canary := w.cluster.Status.Maintenance.Canary
	return !w.watched(s) || s.job.ID.Before(stateOf[restores](w).cameBack) || canary != nil && canary.Node != s.node
}

// watched reports whether the status has a server down as at a job, or as the canary.
func (w *World) watched(s *server) bool {
	n, canary := nodeIn(&w.cluster.Status, s.node), w.cluster.Status.Maintenance.Canary
	return n != nil && inService(n) && (n.Maintenance != nil || canary != nil && canary.Node == s.node)
}

func (w *World) noteCasualty(s *server) {
	if t := stateOf[trials](w); w.watched(s) && ofSystem(s.job) {
		t.failed = withKey(t.failed, systemUpdates, failure{s.node, w.now, w.cluster.Annotations[label.Maintain]})
	}
}

func (w *World) checkWrite(s *server, setup system.Setup, names []string) {
	for _, part := range w.partsOf(setup) {
		if slices.Contains(names, part.Name) && part.Need != system.Write {
			w.violate("%s is only given the files of %s", s.Name, part.Name)
		}
	}
	if !slices.Contains(setup.SSHKeys, w.identity.LoginKey) {
		w.violate("the agent locks itself out of %s", s.Name)
	}
}

// checkWorkDecided judges when a job is chosen. It may start later.
func (w *World) checkWorkDecided(after *model.ClusterStatus) {
	const overdue = 105 * 24 * time.Hour
	for _, set := range after.NodeSets {
		for _, n := range set.Nodes {
			work := n.Maintenance
			if work == nil || work.Stage != system.StageDraining && work.Stage != system.StageStarting {
				continue
			}
			old, s := nodeIn(&w.cluster.Status, n.Name), w.serverByID(n.CloudID)
			if s == nil || old != nil && old.Maintenance != nil && old.Maintenance.Stage != system.StagePostponed && old.Maintenance.Change == work.Change {
				continue
			}
			repairs := work.Task == system.TaskPodNetwork && work.Need == system.Restart
			if w.windowClosed() && !repairs && (work.Task != system.TaskCertificates || w.now.Sub(s.started) < overdue && w.wellAllAlong(s)) {
				w.violate("%s is chosen for its %s outside the window", n.Name, work.Task)
			}
			if (work.Need == system.Drain || work.Need == system.Reboot) && !w.stale() {
				w.checkNotHeld(n.Name, "is chosen for a reboot")
			}
		}
	}
}

// checkJob judges a job that a server accepts. A deposed leader may give one that its successor has dropped.
func (w *World) checkJob(a *agent, s *server, job system.Job) {
	if !ours(s.Labels) && w.now.Sub(s.troubled) > benefitOfDoubt {
		w.violate("%s is not ours, and is given a job", s.Name)
	}
	if a != w.leader {
		return
	}
	if n := nodeIn(&w.cluster.Status, s.node); n == nil || n.Maintenance == nil || !n.Maintenance.Time.Time.Equal(job.ID) {
		w.violate("%s is given a job that is not on record", s.Name)
	}
	w.checkAsked(s, job)
	w.checkProtectionJob(s, job)
	w.checkCanary(s, job)
	if job.Need != system.Run {
		w.checkMayGoDown(s, job)
	}
}

func (w *World) checkAsked(s *server, job system.Job) {
	switch spec := w.spec().Maintenance; {
	case ofSystem(job) && spec.OSUpdates == system.UpdatesNone, job.Need == system.Reboot && !*spec.Reboot:
		w.violate("%s gets its %s, which the spec has turned off", s.Name, job.Task)
	case job.Release != "":
		upgraded := *s
		upgraded.order.Version = job.Release
		if w.checkSkew(&upgraded); minorOf(&upgraded) != minorOf(s) && job.Need != system.Drain {
			w.violate("%s changes its minor without a drain", s.Name)
		}
	}
}

func (w *World) checkCanary(s *server, job system.Job) {
	t, change := stateOf[trials](w), changeOf(job)
	failed := t.failed[change]
	if ofSystem(job) {
		failed = t.failed[systemUpdates]
	}
	// Jobs go on until a death shows.
	if since := w.now.Sub(failed.time); since > w.spec().Repair.JoinTimeout.Duration+benefitOfDoubt && since < time.Hour && failed.request == w.cluster.Annotations[label.Maintain] && w.haltStands(job) {
		w.violate("%s gets its %s, though that has broken a node", s.Name, job.Task)
	}
	first := w.findServer(func(o *server) bool {
		return o != s && changeOf(o.job) == change && o.outcome == system.Running && w.watched(o)
	})
	if ended := t.ended[change]; first != nil && ended.IsZero() && job.Change != "" && !slices.Contains(w.cluster.Status.Maintenance.Proven, job.Change) {
		w.violate("%s gets its %s while %s, which went first, is not done", s.Name, job.Task, first.Name)
	}
	// One that leaves service is no longer watched, and another takes its place.
	canary := w.findServer(func(o *server) bool {
		return o != s && changeOf(o.job) == change && o.outcome != system.Failed && w.recorded(o.node, inServicePhases...)
	})
	alone := count(w.servers, func(o *server) bool { return changeOf(o.job) == change }) == 1
	givenUp := canary != nil && t.ended[change].Sub(canary.job.ID) > w.spec().Repair.JoinTimeout.Duration
	if ofSystem(job) && canary != nil && !givenUp && alone && failed.time.IsZero() && w.now.Sub(t.ended[change]) < w.spec().Repair.UnhealthyAfter.Duration-time.Second {
		w.violate("%s gets its %s before %s has stayed well", s.Name, job.Task, canary.Name)
	}
}

// checkCanaryBlamed finds a halt for what a restore has done to the canary.
func (w *World) checkCanaryBlamed(after *model.ClusterStatus) {
	before := w.cluster.Status.Maintenance
	if c := before.Canary; c != nil && after.Maintenance.Canary == nil && len(after.Maintenance.Halts) > len(before.Halts) && w.recorded(c.Node, inServicePhases...) {
		blamed := strings.HasPrefix(after.Maintenance.Halts[len(before.Halts)].Reason, c.Node+" took the change first")
		if s := w.serverOf(c.Node); blamed && s != nil && s.job.ID.Before(stateOf[restores](w).cameBack) {
			w.violate("%s is blamed on its job for the outage of a restore", c.Node)
		}
	}
}

// haltStands is false of a change that may have been taken back and asked for again.
func (w *World) haltStands(job system.Job) bool { return job.Task != system.TaskRelease }

func (s *server) goesDown() bool {
	return s.outcome == system.Running && s.job.Need != system.Run && !s.dead
}

func (w *World) checkMayGoDown(s *server, job system.Job) {
	others := slices.DeleteFunc(slices.Clone(w.servers), func(o *server) bool { return o == s || !o.goesDown() || !w.watched(o) })
	if all, up := w.voters(nil); w.memberOf(s) != nil && all > 2 && w.votes(s) && up-1 <= all/2 {
		w.violate("quorum is lost while %s is down", s.Name)
	}
	if i := slices.IndexFunc(others, func(o *server) bool { return o.order.Roles.ControlPlane() }); i >= 0 && s.order.Roles.ControlPlane() {
		w.violate("%s goes down together with %s", s.Name, others[i].Name)
	}
	workers := count(w.servers, func(o *server) bool { return ours(o.Labels) && !o.order.Roles.ControlPlane() })
	if job.Need == system.Restart {
		if 4*len(others) >= max(1, workers+w.vanishedWorkers()) {
			w.violate("k3s on %s restarts together with %d others", s.Name, len(others))
		}
		return
	}
	set := s.born[label.NodeSet]
	_, most := w.bounds(set)
	if drained := count(others, func(o *server) bool { return o.job.Need != system.Restart }); drained >= max(1, share(w.spec().Rollout.MaxUnavailable, most, false))+w.surplusIn(set) {
		w.violate("%s is drained together with %d others", s.Name, drained)
	}
	if alone := len(w.servers) == 1 || len(w.nodes) == 1; !alone && !w.cluster.Spec.Rollout.ForceDrain && w.rival == nil && !w.stale() && w.hasUndrainedPods(s) {
		w.violate("%s has pods, whatever their budgets say, and goes down for its %s", s.Name, job.Task)
	}
}

// vanishedWorkers counts those whose server is gone while their Node is still Ready, so that no agent can know. Of a host none ever can.
func (w *World) vanishedWorkers() (n int) {
	for name, node := range w.nodes {
		if w.serverOf(name) == nil && (holds(node, readyCondition) || node.Spec.ProviderID == "lotse://own.host/"+name) && node.Labels[label.ControlPlane] == "" {
			n++
		}
	}
	return n
}

func (w *World) surplusIn(name string) int {
	set := w.cluster.Status.NodeSet(name)
	if set == nil {
		return 0
	}
	return max(0, count(set.Nodes, inService)-set.Target)
}

// hasUndrainedPods excuses a node that was the only one when its job was decided.
func (w *World) hasUndrainedPods(s *server) bool {
	n := nodeIn(&w.cluster.Status, s.node)
	return w.undrained(s.node) && (n.Maintenance.Cordons || w.findServer(func(o *server) bool { return o != s && w.wellAllAlong(o) && o.Created.Before(n.Maintenance.Time.Time) }) != nil)
}

// staysLastTarget is true of a node that is drained for a job, and passes requests on since no other can.
func (w *World) staysLastTarget(s *server) bool {
	other := w.findServer(func(o *server) bool {
		return o != s && w.isTarget(o) && w.recorded(o.node, inServicePhases...) && !w.watched(o)
	})
	return w.nodes[s.node].Annotations[label.Cordoned] != "" && other == nil
}

// checkLeftAlone judges a change of power or a deletion of a server that is down for a job.
func (w *World) checkLeftAlone(s *server, verb string) {
	if verb == "reset" && s.goesDown() && !s.hung && w.watched(s) && w.now.Sub(s.job.ID) < w.spec().Repair.JoinTimeout.Duration {
		w.violate("%s is reset in the middle of its %s", s.Name, s.job.Task)
	}
}

// systemMismatch finds a server that lacks something which it could have by now.
func (w *World) systemMismatch(spec *model.ClusterSpec) string {
	keys := []string{w.identity.LoginKey}
	for _, key := range spec.Access.SSHKeys {
		if words := strings.Fields(key); len(words) > 1 {
			keys = append(keys, words[0]+" "+words[1])
		}
	}
	slices.Sort(keys)
	for _, s := range w.servers {
		if ours(s.Labels) {
			if lack := w.lackOf(s, spec, w.withRegistries(withAccess(system.Setup{SSHKeys: keys, Gateway: w.gatewaySetup(s, spec), APIAddress: w.apiAddressFor(s)}, s, spec), s, spec)); lack != "" {
				return s.Name + " lacks " + lack
			}
		}
	}
	if w.cluster.Status.Maintenance.Canary != nil && !w.windowClosed() {
		return "a canary is being watched"
	}
	return ""
}

func (w *World) lackOf(s *server, spec *model.ClusterSpec, setup system.Setup) string {
	packages, updates := stateOf[upstream](w).packages, spec.Maintenance.OSUpdates != system.UpdatesNone
	for _, part := range w.partsOf(setup) {
		waits := part.Need != system.Write && w.windowClosed() || part.Need == system.Reboot && !*spec.Maintenance.Reboot
		if s.parts[part.Name] != part.Digest && !waits {
			return part.Name
		}
	}
	switch n, node := nodeIn(&w.cluster.Status, s.node), w.nodes[s.node]; {
	case s.outcome == system.Running || n.Maintenance != nil:
		return "the end of its job"
	case (node.Annotations[byHand] != "") != node.Spec.Unschedulable:
		return "the cordon that a person gave it"
	case n.Kernel == "":
		return "its kernel in the status"
	case w.windowClosed() || !updates:
	case s.installed < len(packages):
		return "updates"
	case len(kernelsIn(packages[s.booted:])) > 0 && *spec.Maintenance.Reboot:
		return "a reboot"
	}
	return ""
}
