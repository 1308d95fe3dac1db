package maintain

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/lotse-k8s/lotse/model"
	"github.com/lotse-k8s/lotse/model/internal/disrupt"
	"github.com/lotse-k8s/lotse/model/internal/pass"
	"github.com/lotse-k8s/lotse/model/system"
	"github.com/lotse-k8s/lotse/model/wait"
)

const (
	// watchK3sFor is short: what k3s cannot stand, it mostly does not start with.
	watchK3sFor = 20 * time.Second
	// mostProven bounds the status. A change that has dropped out only gets another canary.
	mostProven = 24
)

func isCanary(p *pass.State, n *pass.Node) bool {
	c := p.Status.Maintenance.Canary
	return c != nil && c.Node == n.Name
}

func unproven(p *pass.State, change string) bool {
	return change != "" && !slices.Contains(p.Status.Maintenance.Proven, change)
}

// canaryFor lets only one node at a time have a change that no other has stood.
func (r *round) canaryFor(n *pass.Node, c pass.Chore) wait.Reason {
	status := &r.Status.Maintenance
	switch {
	case !unproven(r.State, c.Change) || isCanary(r.State, n):
		return wait.None
	case status.Canary != nil:
		return wait.Canary.Of(status.Canary.Node)
	}
	if first := r.busy.First(func(o *pass.Node) bool { return unproven(r.State, o.Maintenance.Change) }); first != nil {
		return wait.Canary.Of(first.Name)
	}
	return wait.None
}

// makeCanary watches a node that has just ended a job. After a system update it has to stay well for as long as repair would wait.
func makeCanary(p *pass.State, n *pass.Node) {
	w, status, watchFor := n.Maintenance, &p.Status.Maintenance, watchK3sFor
	if !isCanary(p, n) {
		if status.Canary != nil { // The record of one of the two was lost.
			return
		}
		status.Canary = &system.Canary{Node: n.Name, Task: w.Task}
	}
	c := status.Canary
	if w.Task.OfSystem() {
		c.Task = w.Task
	}
	if c.Task.OfSystem() {
		watchFor = p.Spec.Repair.UnhealthyAfter.Duration
	}
	if w.Change != "" && !slices.Contains(c.Changes, w.Change) {
		c.Changes = append(c.Changes, w.Change)
	}
	c.Until, c.Started = model.Stamp(p.Now.Add(watchFor)), model.Stamp(n.Notes.System.Report.Started)
}

func watchCanary(p *pass.State) {
	status := &p.Status.Maintenance
	c := status.Canary
	if c == nil {
		return
	}
	switch n := p.ByName[c.Node]; {
	case n == nil || !n.InService() || cmp.Or(c.Started, c.Until).Time.Before(p.RestoredAt()): // A restore stops every k3s.
		status.Canary = nil
	case n.InMaintenance():
	case !c.Started.IsZero() && !hasStayedWell(p, n):
	case !awaitsReboot(p, n):
		status.Proven = append(slices.DeleteFunc(status.Proven, func(change string) bool { return slices.Contains(c.Changes, change) }), c.Changes...)
		status.Proven, status.Canary = status.Proven[max(0, len(status.Proven)-mostProven):], nil
	}
}

// hasStayedWell needs a report from after the watch. A k3s that keeps crashing can have a Ready Node.
func hasStayedWell(p *pass.State, n *pass.Node) bool {
	c, notes := p.Status.Maintenance.Canary, &n.Notes.System
	fail := func(what string) {
		halt(p, c.Task, fmt.Sprintf("%s took the change first, and then %s", n.Name, what), c.Changes...)
	}
	switch {
	case !n.Ready() || n.Off() || n.Gone:
		fail("did not stay Ready")
	case notes.Report != nil && !notes.Report.Started.Equal(c.Started.Time):
		fail("its k3s stopped")
	case n.Healthy() && !notes.Reported.Before(c.Until.Time):
		c.Started.Time = time.Time{}
		return true
	case hasLasted(p, n, c.Until.Time, p.Spec.Repair.JoinTimeout.Duration):
		fail("stopped answering")
	case notes.Asked.Before(c.Until.Time):
		askBy(p, n, c.Until.Time)
	}
	return false
}

// awaitsReboot keeps a new kernel off the other nodes' disks until the canary has booted it, unless nothing says when it will.
// What is in the way gets an hour to pass by itself.
func awaitsReboot(p *pass.State, n *pass.Node) bool {
	i := slices.IndexFunc(n.Chores, func(c pass.Chore) bool { return c.Task == system.TaskReboot })
	if n.Notes.System.Report == nil {
		return n.Notes.System.Asking.Err == nil
	} else if i < 0 || !p.Status.Maintenance.Canary.Task.OfSystem() || !*p.Spec.Maintenance.Reboot || n.Unneeded() || aboutToBeReplaced(n) {
		return false
	}
	if halted(p, n.Chores[i]).Any() || tooSoon(p, n, n.Chores[i]).Any() {
		return false
	}
	why := disrupt.ObstacleInPlace(p, n, model.CauseReboot)
	return !why.Any() || why.Kind == wait.MaintenanceWindow || !p.Reached(p.Status.Maintenance.Canary.Until.Add(time.Hour))
}
