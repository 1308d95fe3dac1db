package observe

import (
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"reflect"
	"strings"
	"time"

	"github.com/lotse-k8s/lotse/label"
	"github.com/lotse-k8s/lotse/model"
	"github.com/lotse-k8s/lotse/model/internal/pass"
	"github.com/lotse-k8s/lotse/model/internal/retry"
	"github.com/lotse-k8s/lotse/model/system"
)

const (
	// renderEvery is for what a part takes from elsewhere than the spec, such as a Secret.
	renderEvery = 30 * time.Second
	// At rest one node is asked for its report in each pass, but none more often than each minute, or less often than each hour.
	askAtMostEvery, askAtLeastEvery = time.Minute, time.Hour
)

// ReadParts works out what each node should have, once for all that are alike.
func ReadParts(ctx context.Context, act model.Actions, p *pass.State) {
	m, wanted := p.Memory, map[pass.Kind]*pass.Wanted{}
	if m.Resources.Value == nil || p.SpecErr != nil {
		return
	}
	for _, n := range p.Nodes {
		if !n.Maintainable() {
			continue
		}
		kind := pass.KindOf(n)
		if wanted[kind] == nil {
			setup, w := pass.SetupOf(p, kind), m.Wanted[kind]
			if w == nil || p.Now.Sub(w.Time) >= renderEvery || !reflect.DeepEqual(w.Setup, setup) {
				w = &pass.Wanted{Setup: setup, Time: p.Now}
				w.Parts, w.Err = act.Parts(ctx, setup)
			}
			if wanted[kind] = w; errors.Is(w.Err, system.ErrRegistrySecret) {
				p.Report(pass.ReasonRegistrySecret, "%s; meanwhile no running node's logins change", strings.ReplaceAll(w.Err.Error(), "\n", "; "))
			} else if w.Err != nil {
				p.Report(pass.ReasonStepFailing, "set %s: %v", n.Set.Name, w.Err)
			}
		}
		n.Wanted = wanted[kind]
	}
	m.Wanted = wanted
}

// noticeRequest lifts all that maintenance waits out.
func noticeRequest(p *pass.State) {
	status := &p.Status.Maintenance
	if request := p.Cluster.Annotations[label.Maintain]; request != status.Request && request != "" {
		status.Request, status.Requested, status.Halts = request, model.Stamp(p.Now), nil
	}
}

// readSystems asks the servers what they have.
func readSystems(ctx context.Context, act model.Actions, p *pass.State) {
	if p.Founding() {
		return
	}
	noticeRequest(p)
	ReadParts(ctx, act, p)
	every := min(max(askAtMostEvery, time.Duration(len(p.Nodes))*retry.PassEvery), askAtLeastEvery)
	today := system.Lookup{
		All:   p.Spec.Maintenance.OSUpdates == system.UpdatesAll,
		Round: fmt.Sprintf("%s-%d", p.Now.UTC().Format(time.DateOnly), max(0, p.Status.Maintenance.Requested.Unix())),
	}
	findStandIns(p)
	for _, set := range p.Sets {
		for _, n := range set.Nodes {
			if n.Wanted != nil {
				inspect(ctx, act, p, n, lookupFor(p, n, today, set.Autoscaled() && !n.IsStandIn), every)
			}
		}
	}
}

// findStandIns marks the nodes that the autoscaler may have bought in the last hours for the pods of one that was rebooted, in any set.
func findStandIns(p *pass.State) {
	const keptFor, joinsWithin = 3 * time.Hour, 15 * time.Minute
	scaled := p.Nodes.Where(func(n *pass.Node) bool { return n.Set.Autoscaled() })
	for _, n := range scaled {
		report := n.Notes.System.Report
		if report == nil || !report.Job.Need.AtLeast(system.Drain) || p.Now.Sub(report.Job.ID) > keptFor {
			continue
		}
		from, until := report.Job.ID.Add(-p.Spec.Rollout.DrainTimeout.Duration), report.Job.ID.Add(joinsWithin)
		for _, o := range scaled {
			if joined := o.Joined.Time; joined.After(from) && joined.Before(until) && joined.After(n.Joined.Time) && o.InService() {
				o.IsStandIn, n.HasStandIn = true, true
			}
		}
	}
}

// lookupFor gives a new node some peace. Most of those that the autoscaler buys are gone within a day.
func lookupFor(p *pass.State, n *pass.Node, today system.Lookup, fleeting bool) system.Lookup {
	young := time.Hour
	if fleeting {
		young = 24 * time.Hour
	}
	if p.Spec.Maintenance.OSUpdates == system.UpdatesNone || p.Now.Sub(n.Joined.Time) < young && p.Status.Maintenance.Requested.Before(&n.Joined) {
		return system.Lookup{}
	}
	return today
}

func inspect(ctx context.Context, act model.Actions, p *pass.State, n *pass.Node, lookup system.Lookup, every time.Duration) {
	notes := &n.Notes.System
	if notes.Lookup != lookup {
		if notes.Lookup, notes.Awaited, notes.Next = lookup, false, p.Now; notes.Report != nil {
			notes.Report.Updates, notes.Report.Looking = system.Pending{}, lookup != system.Lookup{}
		}
	}
	if n.Kube != nil && n.Kube.BootID != n.Timers.BootID { // A boot that was not ours may have brought another kernel.
		n.Timers.BootID, notes.Next = n.Kube.BootID, p.Now
	}
	if !notes.Awaited {
		if p.Now.Before(notes.Next) {
			return
		}
		notes.Asked = p.Now
	}
	report, err := act.Inspect(ctx, n.Host(), lookup)
	switch notes.Awaited = errors.Is(err, model.ErrPending); {
	case notes.Awaited: // At rest the answer is in no hurry.
		if notes.Report == nil && notes.Asking.Err == nil || n.InMaintenance() || p.Status.Maintenance.Canary != nil {
			p.WakeIn(max(200*time.Millisecond, p.Now.Sub(notes.Asked)))
		}
	case err != nil:
		notes.Asking.Fail(err, p.Now, retry.Policy{First: retry.PassEvery, Longest: min(every, retry.Request.Longest)})
		if notes.Next = notes.Asking.Until; !n.Ready() { // That is repair's to tell.
			notes.Asking.Since, notes.Writing.Since = p.Now, p.Now
		}
	default:
		if notes.Report == nil { // A new leader asks all at once, and never again.
			every = askAtMostEvery + time.Duration(crc32.ChecksumIEEE([]byte(n.Name)))*time.Second%(every-askAtMostEvery+time.Second)
		}
		if report.Looking || !notes.Asked.After(notes.Sent) {
			every = min(every, retry.PassEvery)
		}
		notes.Report, notes.Reported, notes.Next, notes.Asking = &report, notes.Asked, notes.Asked.Add(every), retry.Backoff{}
	}
}
