package maintain

import (
	"cmp"
	"slices"
	"time"

	"github.com/lotse-k8s/lotse/model/internal/disrupt"
	"github.com/lotse-k8s/lotse/model/internal/is"
	"github.com/lotse-k8s/lotse/model/internal/pass"
	"github.com/lotse-k8s/lotse/model/internal/rank"
	"github.com/lotse-k8s/lotse/model/kube"
	"github.com/lotse-k8s/lotse/model/system"
	"github.com/lotse-k8s/lotse/model/wait"
)

// round is what one pass knows of all the nodes' jobs.
type round struct {
	*pass.State
	busy pass.Nodes
	// workers counts those in service.
	workers int
	// unheard is a control-plane node that may be at a job of which the status has lost the record.
	unheard *pass.Node
	// short holds why a set can spare no node, which is dear to find out for each of them.
	short map[*pass.Set]wait.Reason
}

// Begin gives a job to each node that is due for one, and may have it now.
func Begin(p *pass.State) {
	due, busy := p.Nodes.Where(func(n *pass.Node) bool { return len(n.Chores) > 0 && !n.InMaintenance() }), p.Nodes.Where(is.InMaintenance)
	if len(due)+len(busy) == 0 {
		return
	}
	r := &round{
		State: p, busy: busy, workers: p.Nodes.Count(is.Worker, is.InService), short: map[*pass.Set]wait.Reason{},
		unheard: p.Nodes.First(is.ControlPlane, is.InService, func(n *pass.Node) bool { return n.Notes.System.Report == nil && n.Notes.System.Asking.Err == nil }),
	}
	slices.SortStableFunc(due, func(a, b *pass.Node) int { return goesSooner(p, a, b) })
	for _, n := range due {
		r.consider(n)
	}
	for _, n := range r.busy {
		prepareStart(p, n, r.busy)
	}
}

// goesSooner puts first the node that the others wait for, and then those that are missed least if they break.
func goesSooner(p *pass.State, a, b *pass.Node) int {
	return cmp.Or(
		rank.TrueFirst(isCanary(p, a), isCanary(p, b)),
		rank.TrueFirst(a.LocalVolume == "", b.LocalVolume == ""),
		rank.TrueFirst(a.IsWorker(), b.IsWorker()),
		rank.TrueFirst(!a.Self, !b.Self),
		len(p.Kube.Pods[a.Name])-len(p.Kube.Pods[b.Name]),
	)
}

// consider begins the first of a node's chores that nothing holds up.
func (r *round) consider(n *pass.Node) {
	if !n.InService() {
		return
	}
	var updatesNext bool
	goesSoon := n.Unneeded() || aboutToBeReplaced(n)
	for _, c := range n.Chores {
		if goesSoon && !mendsPodNetwork(c) {
			continue
		}
		if c.Task == system.TaskReboot && updatesNext { // One reboot will do for both.
			continue
		}
		why := r.obstacle(n, c)
		if noteRefusal(r.State, n, c, why); !why.Any() {
			r.begin(n, c)
			return
		}
		updatesNext = c.Task == system.TaskUpdates && why.Kind.Is(wait.Canary, wait.MaintenanceTurn)
		n.Held = cmp.Or(n.Held, why)
		if asked := c.Task == system.TaskRelease || c.Task == system.TaskSettings; asked && r.WindowOpen && why.Kind != wait.RebootByHand {
			n.Lags = true
		}
	}
}

// aboutToBeReplaced is false of an outdated node whose rollout stands still, which can last.
// One whose successors wait for the jobs of others does not: in a large set those would overlap until every old node has had them.
func aboutToBeReplaced(n *pass.Node) bool {
	return n.Outdated() && !n.HasLocalData() && n.Set.Nodes.Has(func(o *pass.Node) bool {
		return o.Booting() && !o.Undeliverable() || o.Going() && o.Waits != wait.Eviction || o.UpToDate() && o.Replaces == n.Name && o.CloudID != "" ||
			o.InMaintenance() && n.Set.Active > n.Set.Target
	})
}

// obstacle asks the disruption table last, since that takes longest.
func (r *round) obstacle(n *pass.Node, c pass.Chore) wait.Reason {
	if why := cmp.Or(r.unfit(n, c), halted(r.State, c), tooSoon(r.State, n, c), r.canaryFor(n, c), r.turn(n, c)); why.Any() {
		return why
	}
	if why := r.short[n.Set]; why.Any() && c.Need.AtLeast(system.Drain) {
		return why
	}
	why := disrupt.ObstacleInPlace(r.State, n, causeOf(r.State, n, c.Task, c.Need))
	if why.Kind == wait.Spare {
		r.short[n.Set] = why
	}
	return why
}

func (r *round) unfit(n *pass.Node, c pass.Chore) wait.Reason {
	switch notes := &n.Notes.System; {
	case byHand(r.State, c.Need):
		return wait.RebootByHand.Of()
	case n.Unhealthy() || n.Server == nil || n.NodeDeleted() || r.MissedRestore(n):
		return wait.NodeReady.Of()
	case notes.Report == nil || notes.Asking.Err != nil || notes.Report.Outcome == system.Running:
		return wait.Report.Of()
	case c.Task == system.TaskReboot && notes.Report.Looking: // It may find a newer kernel, or the fix for this one.
		return wait.Report.Of()
	case c.Need.AtLeast(system.Drain) && !r.Reached(n.Timers.Recalled.Add(retryAfter)):
		return wait.Retry.Of("its last drain was called off")
	}
	return wait.None
}

func byHand(p *pass.State, need system.Need) bool {
	return need == system.Reboot && !*p.Spec.Maintenance.Reboot
}

// tooSoon is the brake on a job that has failed, or that was done and is due all the same.
func tooSoon(p *pass.State, n *pass.Node, c pass.Chore) wait.Reason {
	if w := n.Maintenance; w != nil && w.Task == c.Task && w.Change == c.Change {
		return wait.Postponement.Of(w.Reason)
	}
	report := n.Notes.System.Report
	if report == nil || !report.Job.ID.After(p.Status.Maintenance.Requested.Time) {
		return wait.None
	}
	rest := retryAfter
	if c.Need.AtLeast(system.Drain) {
		rest = postponeFor
	}
	if last := report.Job; last.Task != c.Task || last.Change != c.Change || last.Need != c.Need {
		// A server tells only of its latest job, so two that fail would take turns with no rest. With half of it, neither starves the other.
		if report.Outcome == system.Failed && last.Task != c.Task && downloads(last.Task) && downloads(c.Task) && !p.Reached(last.ID.Add(rest/2)) {
			return wait.Retry.Of(report.Message)
		}
		return wait.None
	}
	if c.Task == system.TaskReboot && report.Outcome == system.Done { // Something asks for one at every boot.
		rest = pass.HaltedFor
	}
	switch {
	case p.Reached(report.Job.ID.Add(rest)):
		return wait.None
	case report.Outcome == system.Failed:
		p.Report(pass.ReasonMaintenanceBlocked, "%s cannot get %s, and tries again: %s", n.Name, c.Reason, report.Message)
		return wait.Retry.Of(report.Message)
	}
	return wait.Retry.Of("it has just had " + c.Reason)
}

func downloads(task system.Task) bool {
	return task == system.TaskRelease || task == system.TaskUpdates
}

// turn lets a control-plane node go alone. Workers are drained set by set, and the table says how many at once.
// Without a drain, a quarter of them go together. Pods can count as not Ready while their kubelet restarts, so budgets count there too.
func (r *round) turn(n *pass.Node, c pass.Chore) wait.Reason {
	var waits bool
	switch {
	case n.ControlPlane() && r.unheard != nil:
		waits = true
	case len(r.busy) == 0:
	case n.ControlPlane() || r.busy.Has(is.ControlPlane):
		waits = true
	case c.Need.AtLeast(system.Drain):
		waits = r.busy.Has(func(o *pass.Node) bool { return o.Set != n.Set }) || !r.budgetsAllow(n)
	default:
		waits = 4*len(r.busy) >= r.workers || !r.budgetsAllow(n)
	}
	if waits {
		return wait.MaintenanceTurn.Of()
	}
	return wait.None
}

// budgetsAllow reports whether each budget that a node shares with the busy ones can spare the pods on them all.
func (r *round) budgetsAllow(n *pass.Node) bool {
	var down []*kube.Pod
	for _, o := range r.busy {
		down = append(down, r.Kube.Pods[o.Name]...)
	}
	return pass.BudgetsOf(r.State).SpareBesides(r.Kube.Pods[n.Name], down)
}

func (r *round) begin(n *pass.Node, c pass.Chore) {
	w := &system.Work{Task: c.Task, Need: c.Need, Change: c.Change, Reason: c.Reason, BootID: n.Notes.System.Report.BootID}
	if w.Cordons = c.Need.AtLeast(system.Drain) && !disrupt.Alone(r.State, n); w.Cordons {
		w.Enter(system.StageDraining, r.Now)
	} else {
		w.Enter(system.StageStarting, r.Now)
	}
	setWork(n, w)
	n.Held, r.busy = wait.None, append(r.busy, n)
}

// setWork also forgets what was noted of the work before.
func setWork(n *pass.Node, w *system.Work) {
	n.Maintenance, n.Timers.Away = w, time.Time{}
	if n.InService() {
		n.Notes.Untargeted, n.Notes.Target = false, wait.None
	}
}

// prepareStart tells the step which job to give, or what it has to wait for at the last moment.
func prepareStart(p *pass.State, n *pass.Node, busy pass.Nodes) {
	w := n.Maintenance
	c := choreFor(n, w.Task, w.Change)
	if w.Stage != system.StageStarting || c == nil || byHand(p, w.Need) || n.Notes.System.Report == nil || n.Unhealthy() {
		return
	}
	stops := w.Need.AtLeast(system.Restart)
	switch why := disrupt.ObstacleMidway(p, n, causeOf(p, n, w.Task, w.Need)); {
	case why.Any():
		n.Held = why
	case busy.Has(func(o *pass.Node) bool { return wentFirst(p, o, n) }):
		n.Held = wait.MaintenanceTurn.Of()
	case w.Need == system.Reboot && disrupt.ObstacleToReboot(p, n).Any():
		n.Held = disrupt.ObstacleToReboot(p, n)
	case stops && n.Self && p.AgentBesides(n): // Otherwise nobody would lead until its Lease has expired.
		n.Held, p.StepDown = wait.OtherLeader.Of(), true
	case stops && n.MayBeMember() && p.Members == nil:
		n.Held = p.MembersUnknown()
	default:
		n.Job = new(c.Job)
		n.Job.ID, n.Job.Wary = w.Time.Time, w.Task == system.TaskRelease && isIndispensable(p, n)
	}
}

// wentFirst is true of a job that would have kept the node from being chosen. Its record was lost, and it has told of itself only since.
func wentFirst(p *pass.State, other, n *pass.Node) bool {
	w := other.Maintenance
	return w != nil && w.Stage == system.StageRunning && (n.ControlPlane() || other.ControlPlane() || unproven(p, w.Change) && unproven(p, n.Maintenance.Change))
}

// isIndispensable is true of a node without which there is no API, and so no agent to repair it.
func isIndispensable(p *pass.State, n *pass.Node) bool {
	return n.APIServer && p.Nodes.Count(is.APIServer, is.InService) == 1 || n.Etcd && p.Nodes.Count(is.Etcd, is.InService) < 3
}

// noteRefusal reports a drain that has long been kept from beginning by what only a person can change.
func noteRefusal(p *pass.State, n *pass.Node, c pass.Chore, why wait.Reason) {
	refusal := &n.Timers.Refusal
	switch {
	case !c.Need.AtLeast(system.Drain):
		return
	case why.Kind.Is(wait.Budget, wait.DoNotDisrupt):
		refusal.Why, refusal.Since = why, cmp.Or(refusal.Since, p.Now)
	case why.Kind != wait.MaintenanceWindow:
		*refusal = pass.Refusal{}
	}
	patience := p.Spec.Rollout.DrainTimeout.Duration
	if refusal.Why.Kind == wait.DoNotDisrupt {
		patience = 7 * 24 * time.Hour
	}
	if refusal.Why.Any() && p.Reached(refusal.Since.Add(patience)) {
		p.Report(pass.ReasonMaintenanceBlocked, "%s goes without %s, since it cannot be drained: it waits for %s", n.Name, c.Reason, refusal.Why)
	}
}
