package maintain

import (
	"cmp"
	"fmt"
	"time"

	"github.com/lotse-k8s/lotse/label"
	"github.com/lotse-k8s/lotse/model"
	"github.com/lotse-k8s/lotse/model/event"
	"github.com/lotse-k8s/lotse/model/internal/disrupt"
	"github.com/lotse-k8s/lotse/model/internal/pass"
	"github.com/lotse-k8s/lotse/model/internal/retry"
	"github.com/lotse-k8s/lotse/model/internal/words"
	"github.com/lotse-k8s/lotse/model/system"
	"github.com/lotse-k8s/lotse/model/wait"
)

const (
	// startLimit is how long a node may take to accept a job, and jobLimit how long to end it while it stays well.
	startLimit = 10 * time.Minute
	jobLimit   = time.Hour
	// postponeFor is long, because each try moves pods. retryAfter is for what mostly passes by itself.
	retryAfter  = 15 * time.Minute
	postponeFor = 6 * time.Hour
)

// Follow sees each job to its end, and judges the canary. It comes before repair, which leaves a node alone until its job is given up.
func Follow(p *pass.State) {
	for _, n := range p.Nodes {
		if w := n.Maintenance; w != nil && (!n.InService() || w.Time.Time.Before(p.RestoredAt())) {
			setWork(n, nil)
		}
		if !n.InService() {
			continue
		}
		if adopt(p, n); n.Maintenance != nil {
			follow(p, n)
		}
		reportTrouble(p, n)
	}
	watchCanary(p)
	reviewHalts(p)
}

// adopt takes up a job whose record was lost.
func adopt(p *pass.State, n *pass.Node) {
	report := n.Notes.System.Report
	if n.Maintenance.Begun() || report == nil || report.Outcome != system.Running || n.Notes.System.Asking.Err != nil {
		return
	}
	if job := report.Job; p.Now.Sub(job.ID) < jobLimit && !halted(p, pass.Chore{Job: job}).Any() {
		w := &system.Work{Task: job.Task, Need: job.Need, Change: job.Change, Reason: "its " + string(job.Task), Cordons: n.Annotated(label.Cordoned)}
		w.Enter(system.StageRunning, job.ID)
		setWork(n, w)
	}
}

func follow(p *pass.State, n *pass.Node) {
	w, report := n.Maintenance, n.Notes.System.Report
	if w.Stage == system.StageStarting && report != nil && report.Job.ID.Equal(w.Time.Time) {
		w.Stage = system.StageRunning
	}
	dropped := report != nil && n.Wanted != nil && choreFor(n, w.Task, w.Change) == nil || byHand(p, w.Need)
	switch {
	case w.Stage == system.StageRunning || w.Begun() && n.Unhealthy():
		followJob(p, n)
	case dropped && (!w.Begun() || n.Notes.System.Fresh()): // The job itself may be why it is no longer due.
		setWork(n, nil)
	case w.Stage == system.StageDraining:
		followDrain(p, n)
	case w.Stage == system.StageStarting:
		if askSoon(p, n); hasLasted(p, n, w.Time.Time, startLimit) {
			postpone(p, n, "it could not be started: it waited for "+cmp.Or(n.WaitingFor, wait.Report.Of().String()))
		}
	default:
		followPostponed(p, n)
	}
}

// hasLasted leaves out time in which this leader could not act.
func hasLasted(p *pass.State, n *pass.Node, since time.Time, d time.Duration) bool {
	return p.Reached(since.Add(d)) && p.Reached(n.Notes.Idled.Add(d))
}

// askSoon has a node report often at first, when a restart may end at any moment.
func askSoon(p *pass.State, n *pass.Node) {
	notes := &n.Notes.System
	askBy(p, n, notes.Asked.Add(min(max(time.Second, p.Now.Sub(n.Maintenance.Time.Time)/10), retry.PassEvery)))
}

func askBy(p *pass.State, n *pass.Node, at time.Time) {
	if notes := &n.Notes.System; n.Wanted != nil && !notes.Awaited {
		if at.Before(notes.Next) {
			notes.Next = at
		}
		p.WakeIn(max(0, at.Sub(p.Now)))
	}
}

func followDrain(p *pass.State, n *pass.Node) {
	w, limit := n.Maintenance, p.Spec.Rollout.DrainTimeout.Duration
	switch {
	case n.Unhealthy() || halted(p, pass.Chore{Job: system.Job{Task: w.Task, Change: w.Change}}).Any() || disrupt.ObstacleMidway(p, n, model.CauseReboot).Any():
		setWork(n, nil) // The cluster needs it more.
		n.Timers.Recalled = p.Now
	case !hasLasted(p, n, w.Time.Time, limit):
	case p.Spec.Rollout.ForceDrain:
		w.Enter(system.StageStarting, p.Now)
	default:
		w.Budgeted = !pass.BudgetsOf(p).Spare(p.Kube.Pods[n.Name])
		postpone(p, n, fmt.Sprintf("after %s its drain still waited for %s, so it takes pods again", words.Brief(limit), n.WaitingFor))
	}
}

func postpone(p *pass.State, n *pass.Node, why string) {
	w := n.Maintenance
	w.Enter(system.StagePostponed, p.Now)
	w.Reason, w.Cordons = words.Shorten(why, 400), false
	setWork(n, w)
	followPostponed(p, n)
}

func followPostponed(p *pass.State, n *pass.Node) {
	w := n.Maintenance
	until := w.Time.Add(postponeFor)
	if p.Reached(until) || p.Status.Maintenance.Requested.After(w.Time.Time) || w.Budgeted && pass.BudgetsOf(p).Spare(p.Kube.Pods[n.Name]) {
		setWork(n, nil)
	} else if c := choreFor(n, w.Task, w.Change); c != nil || n.Notes.System.Report == nil {
		p.Report(pass.ReasonMaintenanceBlocked, "%s goes without its %s for now: %s; %s", n.Name, w.Task, w.Reason, nextTry(until))
	}
}

func nextTry(at time.Time) string {
	return fmt.Sprintf("the next try is at %s, or when the Cluster's annotation %s changes", at.UTC().Format(time.RFC3339), label.Maintain)
}

// followJob gives a node that is down as long as a new server has to join.
func followJob(p *pass.State, n *pass.Node) {
	w, report, limit := n.Maintenance, n.Notes.System.Report, p.Spec.Repair.JoinTimeout.Duration
	outcome := system.Running
	if report != nil && report.Job.ID.Equal(w.Time.Time) {
		outcome = report.Outcome
	}
	if n.Healthy() && n.Notes.System.Asking.Err == nil && outcome == system.Running {
		n.Timers.Away = time.Time{}
	} else {
		n.Timers.Away = cmp.Or(n.Timers.Away, p.Now)
	}
	switch {
	case outcome == system.Failed || report != nil && report.Job.ID.After(w.Time.Time):
		setWork(n, nil)
	case outcome == system.Broken:
		giveUp(p, n, report.Message)
	case outcome == system.Done && isBack(n):
		finish(p, n)
	case n.Gone:
		giveUp(p, n, "its server is gone")
	case !n.Timers.Away.IsZero() && hasLasted(p, n, n.Timers.Away, limit):
		giveUp(p, n, "it was not back after "+words.Brief(limit))
	case hasLasted(p, n, w.Time.Time, jobLimit):
		giveUp(p, n, "that has not ended in "+words.Brief(jobLimit))
	default:
		n.Held = wait.Job.Of(w.Reason)
		askSoon(p, n)
	}
}

// isBack goes by the boot id and the release, since a Node stays Ready through a quick reboot or restart.
func isBack(n *pass.Node) bool {
	w, report := n.Maintenance, n.Notes.System.Report
	switch {
	case n.Unhealthy() || report.Started.IsZero():
		return false
	case w.Need == system.Reboot:
		return report.BootID != w.BootID && n.Kube.BootID == report.BootID
	}
	return w.Task != system.TaskRelease || w.Installs(n.Kube.Version)
}

func giveUp(p *pass.State, n *pass.Node, why string) {
	w := n.Maintenance
	halt(p, w.Task, fmt.Sprintf("%s was given %s, and %s", n.Name, w.Reason, why), w.Change)
	setWork(n, nil)
}

func finish(p *pass.State, n *pass.Node) {
	w, kind := n.Maintenance, event.Updated
	if w.Need == system.Reboot {
		kind = event.Rebooted
	} else if w.Need.AtLeast(system.Restart) {
		kind = event.Restarted
	}
	p.Event(kind, "%s has had %s", n.Name, w.Reason)
	if n.In(model.Active) && w.Task != system.TaskCertificates { // The reason of an outdated node is still needed.
		n.Become(model.Active, "it has had "+w.Reason, p.Now)
	}
	if unproven(p, w.Change) || isCanary(p, n) {
		makeCanary(p, n)
	}
	if w.Cordons {
		n.Timers.Uncordoned = p.Now
	}
	setWork(n, nil)
}

// reportTrouble tells of a node that seems well, and cannot be kept up to date.
func reportTrouble(p *pass.State, n *pass.Node) {
	const unreachableAfter, troubledAfter = 15 * time.Minute, 6 * time.Hour
	switch notes := &n.Notes.System; {
	case !n.Ready():
	case n.Lags && notes.Writing.FailingFor(p.Now) > model.StuckAfter:
		p.Report(pass.ReasonStepFailing, "%s: %v", n.Name, notes.Writing.Err)
	case notes.Asking.FailingFor(p.Now) > unreachableAfter:
		p.Report(pass.ReasonMaintenanceBlocked, "%s gets no keys, updates or new certificates, since it cannot be asked over SSH: %v", n.Name, notes.Asking.Err)
	case notes.Report != nil && notes.Report.Outcome == system.Running && !n.InMaintenance() && p.Now.Sub(notes.Report.Job.ID) > jobLimit:
		p.Report(pass.ReasonMaintenanceBlocked, "%s gets no updates or new certificates, since its last job has not ended: see `journalctl -u lotse-maintain` there, or run `lotse replace %[1]s`", n.Name)
	case notes.Report != nil && notes.Report.Trouble != "" && p.Now.Sub(notes.Report.Troubled) > troubledAfter:
		p.Report(pass.ReasonMaintenanceBlocked, "%s may be missing system updates: %s; mend that, or set maintenance.osUpdates to none", n.Name, notes.Report.Trouble)
	}
}
