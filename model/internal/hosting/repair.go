package hosting

import (
	"cmp"
	"time"

	"github.com/lotse-k8s/lotse/model"
	"github.com/lotse-k8s/lotse/model/internal/disrupt"
	"github.com/lotse-k8s/lotse/model/internal/is"
	"github.com/lotse-k8s/lotse/model/internal/pass"
	"github.com/lotse-k8s/lotse/model/internal/retry"
	"github.com/lotse-k8s/lotse/model/internal/words"
)

const (
	// relapseWithin is how long a restart or a reboot counts as the one that a host gets.
	relapseWithin = time.Hour
	// readmitEvery keeps the token and the join address of a host that has yet to join from going out of date, and starts a k3s that has stopped.
	readmitEvery = time.Hour
)

// nurse restarts k3s on a host that stays unwell, then reboots it, and then calls for a person.
func nurse(p *pass.State, n *pass.Node) {
	if i := n.Intervention; i != nil && !i.Done && (n.Healthy() || i.Time.Time.Before(p.RestoredAt())) {
		n.Intervention, n.Notes.Retry = nil, retry.Backoff{}
	}
	if n.Booting() {
		awaitJoin(p, n)
		return
	}
	patience := p.Spec.Repair.UnhealthyAfter.Duration
	if n.Healthy() || n.Maintenance.Begun() || !p.Reached(downSince(n).Add(patience)) {
		return
	}
	switch last := lastTry(n); {
	case p.MissedRestore(n): // Its rejoin restarts k3s.
		reportDown(p, n, "")
	case last == nil:
		try(p, n, model.InterventionRestart)
	case !p.Reached(last.Time.Add(patience)):
	case !last.Done:
		reportDown(p, n, "")
	case last.Kind == model.InterventionReboot:
		reportDown(p, n, ", even after a restart of k3s and a reboot")
	case !*p.Spec.Maintenance.Reboot:
		reportDown(p, n, ", even after a restart of k3s, and maintenance.reboot is false")
	case !p.Nodes.Has(is.OnHost, func(o *pass.Node) bool { return reboots(p, o) }):
		try(p, n, model.InterventionReboot)
	}
}

// downSince prefers the Node's word, which outlasts a leader.
func downSince(n *pass.Node) time.Time {
	if n.Kube != nil {
		return cmp.Or(n.Kube.Turned, n.Timers.Unwell)
	}
	return n.Timers.Unwell
}

func lastTry(n *pass.Node) *model.Intervention {
	if i := n.Intervention; i != nil && i.Kind != model.InterventionRejoin && downSince(n).Sub(i.Time.Time) < relapseWithin {
		return i
	}
	return nil
}

// reboots is true of a host that may yet come back from its reboot. They go one at a time, for their owner may run more on them.
func reboots(p *pass.State, n *pass.Node) bool {
	i := n.Intervention
	return i != nil && i.Kind == model.InterventionReboot && n.InService() && n.Unhealthy() && !p.Reached(i.Time.Add(p.Spec.Repair.UnhealthyAfter.Duration))
}

// try leaves out time in which the agent could not watch.
func try(p *pass.State, n *pass.Node, kind model.InterventionKind) {
	if p.Reached(n.Timers.Unwell.Add(p.Spec.Repair.UnhealthyAfter.Duration)) && !disrupt.Obstacle(p, n, model.CauseReset).Any() {
		n.Intervention = &model.Intervention{Kind: kind, Time: model.Stamp(p.Now)}
	}
}

func reportDown(p *pass.State, n *pass.Node, inSpiteOf string) {
	cause := "see `journalctl -u k3s-agent` there"
	if check := n.Timers.Check; check != nil {
		cause = cmp.Or(whyUnfit(p, n, check), cause)
	}
	p.Report(pass.ReasonHostDown, "host %s stays NotReady%s: %s. Mend it, or take it off the list", n.Name, inSpiteOf, cause)
}

func awaitJoin(p *pass.State, n *pass.Node) {
	limit := p.Spec.Repair.JoinTimeout.Duration
	switch err := n.Notes.Retry.Err; {
	case err != nil:
		unusable(p, n.Set, n.Name, "it has not joined: "+err.Error())
	case p.Reached(n.Created.Add(limit)) && n.Unhealthy():
		unusable(p, n.Set, n.Name, "it has not joined in "+words.Brief(limit))
	}
	if n.In(model.Joining) && n.Unhealthy() && !n.Pending(model.InterventionRestart) && !p.MissedRestore(n) && p.Reached(n.Started().Add(readmitEvery)) {
		n.Intervention = &model.Intervention{Kind: model.InterventionRestart, Time: model.Stamp(p.Now)}
	}
}
