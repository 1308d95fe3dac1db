package plan

import (
	"errors"
	"fmt"
	"maps"

	"github.com/lotse-k8s/lotse/label"
	"github.com/lotse-k8s/lotse/model"
	"github.com/lotse-k8s/lotse/model/driver"
	"github.com/lotse-k8s/lotse/model/event"
	"github.com/lotse-k8s/lotse/model/internal/autoscale"
	"github.com/lotse-k8s/lotse/model/internal/infra"
	"github.com/lotse-k8s/lotse/model/internal/is"
	"github.com/lotse-k8s/lotse/model/internal/nodeset"
	"github.com/lotse-k8s/lotse/model/internal/observe"
	"github.com/lotse-k8s/lotse/model/internal/pass"
	"github.com/lotse-k8s/lotse/model/internal/release"
	"github.com/lotse-k8s/lotse/model/internal/repair"
	"github.com/lotse-k8s/lotse/model/internal/retry"
	"github.com/lotse-k8s/lotse/model/internal/words"
	"github.com/lotse-k8s/lotse/model/wait"
)

// conclude sums up the status, derives the conditions and trims the history.
func conclude(p *pass.State) {
	nodeset.CountFailures(p)
	for _, n := range p.Nodes {
		noteTransitions(p, n)
		if n.Exists() && !p.Frozen && !n.OnlyTries() && (!n.InSwap() || !n.Undeliverable()) {
			reportStuck(p, n)
		}
	}
	repair.ReportKept(p)
	autoscale.ReportAtMax(p)
	reportCloud(p)
	reportMachines(p)
	summarize(p)
	deriveConditions(p)
	// Not before: the save after Plan would pair the new generation with the old Ready.
	p.Status.ObservedGeneration = p.Cluster.Generation
	trim(p.Status)
	scheduleNext(p)
	maps.DeleteFunc(p.Memory.Timers, func(name string, _ *pass.Timers) bool { return p.ByName[name] == nil || !p.ByName[name].Exists() })
}

func reportStuck(p *pass.State, n *pass.Node) {
	overdue := n.In(model.Draining) && p.Reached(n.Current().Time.Add(p.Spec.Rollout.DrainTimeout.Duration))
	switch err := n.Notes.Retry.Err; {
	case n.OnHost() && (n.Booting() || n.AwaitsRevival()): // Its planner tells.
	case overdue && p.Spec.Rollout.ForceDrain: // It is forced in time.
	case overdue:
		p.Report(pass.ReasonDrainBlocked, "%s has been draining for over %s and waits for %s; nothing is forced unless rollout.forceDrain is true",
			n.Name, words.Brief(p.Spec.Rollout.DrainTimeout.Duration), n.WaitingFor)
	case n.In(model.Joining) && n.Healthy() && n.Kube.HasTaint(label.UninitializedTaint) && p.Now.Sub(n.Kube.Created) > p.Spec.Repair.JoinTimeout.Duration:
		p.Report(pass.ReasonStepFailing, "Hetzner's cloud controller manager does not initialize new Nodes; see its log in kube-system")
	case n.Self && n.In(model.Joining) && n.Waits == wait.Boot && !p.AgentBesides(n) && p.Reached(n.Notes.Joining.Add(p.Spec.Repair.JoinTimeout.Duration)):
		p.Report(pass.ReasonStepFailing, "%s runs the only agent, and waits for %s; it is replaced once the set's boot settings change", n.Name, n.WaitingFor)
	case n.In(model.Joining) && n.Self && n.Kube != nil && !p.AgentBesides(n) && n.Waits == wait.VolumeDriver && p.Now.Sub(n.Kube.Created) > p.Spec.Repair.JoinTimeout.Duration:
		p.Report(pass.ReasonStepFailing, "%s waits for %s, and no other agent could replace it; see that pod's events in kube-system, or add API servers", n.Name, n.WaitingFor)
	case err == nil || model.IsCloudTrouble(err):
	case errors.Is(err, model.ErrQuota) && p.Memory.Runner.Founding == model.FoundAgain:
		p.Report(pass.ReasonQuota, "set %s: %v; a restore needs room for one more server, so ask Hetzner for a higher limit, or delete a server that you can spare", n.Set.Name, err)
	case errors.Is(err, model.ErrQuota):
		p.Report(pass.ReasonQuota, "set %s: %v; ask Hetzner for a higher limit, or lower the counts", n.Set.Name, err)
	case errors.Is(err, model.ErrSoldOut) && n.Set.Spec.Mixed():
		p.Report(pass.ReasonSoldOut, "set %s: %v; the orders are repeated, and more locations or serverTypes would help", n.Set.Name, err)
	case errors.Is(err, model.ErrSoldOut):
		p.Report(pass.ReasonSoldOut, "set %s: %v; the orders are repeated, and more locations or fallbackServerTypes would help", n.Set.Name, err)
	case errors.Is(err, model.ErrRefused) && n.Set.Spec != nil && n.Set.Spec.Driver != nil:
		p.Report(pass.ReasonDriverUnusable, "set %s: %v", n.Set.Name, err)
	case errors.Is(err, model.ErrRefused):
		p.Report(pass.ReasonStepFailing, "set %s: %v", n.Set.Name, err)
	case n.Notes.Retry.FailingFor(p.Now) > model.StuckAfter && (!n.In(model.Installing, model.Joining) || p.Memory.Restore.Installed != ""):
		p.Report(pass.ReasonStepFailing, "%s: %v", n.Name, err)
	}
}

func reportCloud(p *pass.State) {
	const consequence = "nothing is bought, cordoned or deleted meanwhile"
	switch err := p.Memory.Cloud.Err; {
	case err == nil:
	case errors.Is(err, model.ErrUnauthorized):
		p.Report(pass.ReasonTokenRefused, "%v; put a read-write token into Secret kube-system/hcloud; %s", err, consequence)
	case errors.Is(err, model.ErrRateLimited):
		p.Report(pass.ReasonRateLimited, "Hetzner's request budget is spent, and work resumes as it refills; %s", consequence)
	default:
		p.Report(pass.ReasonCloudUnavailable, "%v; %s", err, consequence)
	}
}

func summarize(p *pass.State) {
	var ready, wanted int
	for _, set := range p.Sets {
		set.Tally()
		wanted += set.Target
		for _, n := range set.Nodes {
			if n.Trouble = ""; n.InService() {
				n.Trouble = n.Diagnose(p.Blind)
			} else if n.Gone && n.Dead && n.Exists() {
				n.Trouble = model.ServerMissing
			} else if n.Booting() && n.Off() && !p.Blind && p.PredatesRestore(n) { // It was adopted, and will never boot.
				n.Trouble = model.ServerOff
			}
			if n.InService() && !n.Off() && n.Notes.Retry.Err == nil && !n.DrainsForJob() {
				n.WaitFor(n.Held)
			}
			if n.WaitingFor != "" && n.TakesPart() {
				set.WaitFor(wait.Node.Of(n.Name, n.WaitingFor))
			}
		}
		ready += set.Nodes.Count(is.InService, func(n *pass.Node) bool { return n.Trouble == "" })
		set.WaitingFor = set.Waiting.String()
	}
	p.Status.Versions.Oldest = oldestRelease(p).Name
	p.Status.Nodes = fmt.Sprintf("%d/%d", ready, wanted)
	if network := p.Network(); network != nil {
		p.Status.ClusterNetwork = model.NetworkStatus{CloudID: network.ID, IPRange: network.IPRange}
		p.Status.APIEndpoint = apiEndpoint(p)
	}
}

func oldestRelease(p *pass.State) (oldest release.Release) {
	for _, n := range p.Nodes {
		if r := p.ReleaseOf(n.Version); n.InService() && r.Known() && (!oldest.Known() || oldest.After(r)) {
			oldest = r
		}
	}
	return oldest
}

// scheduleNext calls for a pass when the next request or retry is due.
func scheduleNext(p *pass.State) {
	if cloud := p.Memory.Cloud; cloud.Err != nil {
		p.Next = cloud.Until // Whatever else is due needs Hetzner too.
		if latest := p.Now.Add(retry.PassEvery); latest.Before(p.Next) {
			p.Next = latest
		}
		return
	}
	p.WakeIn(observe.NextList(p).Sub(p.Now))
	for _, n := range p.Nodes {
		if n.Notes.Retry.Holds(p.Now) && !n.In(model.Create) {
			p.Reached(n.Notes.Retry.Until)
		}
		p.Reached(n.Notes.Rest)
	}
	for _, run := range p.Memory.Backoffs.All() {
		p.Reached(run.Until)
	}
}

func reportMachines(p *pass.State) {
	if p.Memory.Drivers == nil {
		return
	}
	for _, m := range p.Memory.Drivers.Machines {
		switch {
		case m.Stage == driver.MachineLost:
			p.Report(pass.ReasonMachineLeaked, "a machine named %s may be left at the provider of driver %s, and billed: %s; delete it there, then `kubectl -n %s delete secret %[1]s`, and its Node if that has come back",
				m.Name, m.Driver, m.Cause(), driver.MachineNamespace)
		case m.Trouble != "":
			p.Report(pass.ReasonDriverFailing, "%s: %s", m.Name, m.Trouble)
		}
	}
}

// apiEndpoint is the floating address, the load balancer or, with neither, the API server that is likely to stay longest.
func apiEndpoint(p *pass.State) string {
	if floating := infra.ServedAPIAddress(p); floating != "" {
		return model.APIURL(floating)
	}
	if balancer := p.Balancer(); balancer != nil && balancer.PublicIP != "" {
		return model.APIURL(balancer.PublicIP)
	}
	for _, phase := range []model.Phase{model.Active, model.Replace, model.Joining} {
		if n := p.Nodes.First(is.APIServer, func(n *pass.Node) bool { return n.In(phase) && n.PublicIP != "" }); n != nil {
			return model.APIURL(n.PublicIP)
		}
	}
	return ""
}

func noteTransitions(p *pass.State, n *pass.Node) {
	for i := n.Recorded; i < len(n.Phases); i++ {
		change := n.Phases[i]
		t := model.Transition{Set: n.Set.Name, Node: n.Name, To: change.Phase, Reason: change.Reason}
		if i > 0 && n.Phases[i-1].Phase == model.Active && change.Phase == model.Active {
			continue // A job in place has its own Event.
		} else if i > 0 {
			t.From, t.Took = n.Phases[i-1].Phase, change.Time.Sub(n.Phases[i-1].Time.Time)
		}
		p.Transitions = append(p.Transitions, t)
		switch {
		case t.To == model.Active && t.From == model.Joining:
			p.Event(event.NodeActive, "%s is active", n.Name)
		case t.To == model.Delete && !n.Dead && (t.From == model.Active || t.From == model.Replace):
			p.Event(event.NodeLeaving, "%s is to be removed: %s", n.Name, t.Reason)
		case t.To == model.Deleted && !n.OnlyTries() && (n.Disowned || n.CloudID == "" || n.Kube != nil):
			p.Event(event.NodeDeleted, "%s is no longer part of the cluster: %s", n.Name, t.Reason)
		case t.To == model.Deleted && !n.OnlyTries():
			p.Event(event.NodeDeleted, "%s is deleted", n.Name)
		}
	}
}
