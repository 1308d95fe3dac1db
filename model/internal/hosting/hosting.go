// Package hosting makes the user's own hosts match their lists: which join, which are released, and what is tried on one that is unwell.
//
// A host has no successor, so it is never given up. What would replace a server releases a host, which then joins anew.
package hosting

import (
	"fmt"
	"strings"
	"time"

	"github.com/lotse-k8s/lotse/model"
	"github.com/lotse-k8s/lotse/model/internal/disrupt"
	"github.com/lotse-k8s/lotse/model/internal/is"
	"github.com/lotse-k8s/lotse/model/internal/pass"
	"github.com/lotse-k8s/lotse/model/ownhost"
	"github.com/lotse-k8s/lotse/model/wait"
)

// Plan goes by names alone, so the order of a list means nothing.
func Plan(p *pass.State) {
	for _, n := range p.Nodes.Where(is.OnHost) {
		follow(p, n, pass.ListingOf(p, n.Name))
	}
	for _, n := range p.Nodes.Where(is.OnHost, is.InService) {
		renewInTurn(p, n)
	}
	for _, set := range p.Sets {
		if !set.Spec.OfHosts() {
			continue
		}
		for _, h := range set.Spec.Hosts {
			enter(p, set, h)
		}
		for _, n := range set.Nodes.Where(is.Staying, func(n *pass.Node) bool { return !n.OnHost() }) {
			disrupt.Remove(p, n, model.CauseScaleDown, "its set now lists hosts")
		}
	}
}

func follow(p *pass.State, n *pass.Node, listing *pass.Listing) {
	switch {
	case n.Healthy() || !n.Exists() || n.In(model.Create, model.Installing):
		n.Timers.Unwell = time.Time{}
	case n.Timers.Unwell.IsZero() || n.Maintenance.Begun():
		n.Timers.Unwell = p.Now
	}
	if listing != nil && listing.Set != n.Set.Name {
		n.MoveTo(p.SetNamed(listing.Set))
	}
	switch {
	case !n.Exists():
		lookBack(p, n, listing)
	case n.Going():
		leave(p, n, listing)
	case listing == nil && n.In(model.Create) && n.Kube == nil:
		n.Become(model.Deleted, "it was taken off the list before anything was changed on it", p.Now)
	case listing == nil:
		release(p, n, "it was taken off the list")
	case n.In(model.Create):
		admit(p, n, listing)
	default:
		if heedCheck(p, n, listing); n.Staying() && !renew(p, n) {
			nurse(p, n)
		}
	}
}

// enter gives a listed host a record. One that was a node before gets its old history, once its old Node has gone.
func enter(p *pass.State, set *pass.Set, h ownhost.Host) {
	const reason = "its set lists it"
	status := model.NodeStatus{Name: h.Name, Login: new(h.Login(set.Spec.SSHSecretName)), Ordered: true}
	n := p.ByName[h.Name]
	switch {
	case n == nil:
		n = p.Enter(set, &status, model.Create, reason)
	case n.Exists() && !n.OnHost():
		unusable(p, set, h.Name, "a server of this cluster has that name; give the host another")
		return
	case n.Exists() || n.Kube != nil:
		return
	default:
		status.Phases = n.Phases
		*n.NodeStatus = status
		n.MoveTo(set)
		n.Become(model.Create, reason, p.Now)
		p.Link(n)
	}
	n.Blocked, n.Timers.Check = wait.HostCheck.Of(), nil
	p.WakeIn(0)
}

// admit lets a host be installed once it has passed its check.
func admit(p *pass.State, n *pass.Node, listing *pass.Listing) {
	*n.Login, n.Blocked = listing.Login, wait.HostCheck.Of()
	check := n.Timers.Check
	switch {
	case n.Kube != nil: // The record of its installation was lost.
		n.PublicIP, n.Created = n.Login.Address, model.Stamp(n.Kube.Created)
	case check == nil || !p.Versions.Next.Known():
	case isRenamed(p, n, check.Facts):
		n.Blocked = wait.HostFit.Of("it has yet to be released as " + check.Facts.Node)
	case whyUnfit(p, n, check) != "":
		n.Blocked = wait.HostFit.Of(whyUnfit(p, n, check))
		unusable(p, n.Set, n.Name, whyUnfit(p, n, check))
	default:
		n.PublicIP, n.Created, n.BootHash, n.Version = n.Login.Address, model.Stamp(p.Now), n.Set.BootHash, p.VersionFor(n.Roles, false).Name
		n.Blocked, n.Timers.Check = wait.None, nil
		n.Become(model.Installing, "it has passed its check", p.Now)
	}
}

// isRenamed is true of a machine that is on its way out under another name, or was when it was last asked.
func isRenamed(p *pass.State, n *pass.Node, facts ownhost.Facts) bool {
	old := p.ByName[facts.Node]
	return facts.Cluster == p.Memory.Identity.ID && old != nil && old != n && (old.Going() || old.Released && !p.Reached(old.Current().Time.Add(time.Minute)))
}

func applicant(p *pass.State, n *pass.Node) ownhost.Applicant {
	return ownhost.Applicant{Cluster: p.Memory.Identity.ID, Node: n.Name, PodRange: p.Spec.Network.PodRange, ServiceRange: p.Spec.Network.ServiceRange}
}

func whyUnfit(p *pass.State, n *pass.Node, check *ownhost.Check) string {
	switch {
	case n.NameTaken():
		return "a Node that is not Lotse's has that name; give the host another"
	case check.Err != nil:
		return check.Err.Error()
	}
	return strings.Join(check.Facts.Faults(applicant(p, n)), ". Also, ")
}

func unusable(p *pass.State, set *pass.Set, name, why string) {
	p.Report(pass.ReasonHostUnusable, "host %s of set %s: %s", name, set.Name, why)
}

// heedCheck takes a changed entry only once it is known where that leads, so a slip of the pen costs no node.
func heedCheck(p *pass.State, n *pass.Node, listing *pass.Listing) {
	check, changed := n.Timers.Check, *n.Login != listing.Login
	switch {
	case check == nil:
		n.Lags = n.Lags || changed
	case leadsToIt(p, n):
		*n.Login = listing.Login
	case whyUnfit(p, n, check) != "":
		if changed {
			unusable(p, n.Set, n.Name, fmt.Sprintf("it stays at %s, since its entry does not lead to a usable host: %s", n.Login.Endpoint(), whyUnfit(p, n, check)))
		}
	case n.Login.Endpoint() != listing.Login.Endpoint() && n.Login.HostKey != listing.Login.HostKey:
		release(p, n, "its entry names another machine")
	case release(p, n, "its system was installed anew"):
		*n.Login, n.Dead = listing.Login, true
	}
}

func leadsToIt(p *pass.State, n *pass.Node) bool {
	check := n.Timers.Check
	return check != nil && check.Err == nil && check.Facts.Is(applicant(p, n))
}

// whyRenew says why a host has to join anew, and whether that can wait for its turn.
func whyRenew(n *pass.Node) (reason string, waits bool) {
	switch {
	case n.AskedToGo() != "":
		return n.AskedToGo(), false
	case n.PublicIP != n.Login.Address:
		return "its address changed", false
	case strings.HasPrefix(n.BootHash, model.BootHashFormat) && n.BootHash != n.Set.BootHash:
		return "the set's boot settings changed", n.InService()
	case n.BootHash == "" && n.HasServed(): // Otherwise no edit would ever reach it.
		return "the record of its boot settings was lost", n.InService()
	}
	return "", false
}

// renew reports whether the host is released to join anew, for a reason that cannot wait.
func renew(p *pass.State, n *pass.Node) bool {
	reason, waits := whyRenew(n)
	return reason != "" && !waits && release(p, n, reason)
}

// renewInTurn gives new settings to one host at a time, and stops at one that fails with them. One whose entry is in doubt might not come back.
func renewInTurn(p *pass.State, n *pass.Node) {
	reason, waits := whyRenew(n)
	if listing := pass.ListingOf(p, n.Name); !waits || listing == nil || *n.Login != listing.Login {
		return
	}
	why := disrupt.ObstacleInPlace(p, n, model.CauseReboot)
	if !why.Any() && n.Set.Nodes.Count(is.Available, isWanted(p)) < n.Set.Target {
		why = wait.Spare.Of()
	}
	if why.Any() || !release(p, n, reason) {
		n.Held, n.Lags = why, n.Lags || p.WindowOpen
	}
}

func isWanted(p *pass.State) func(*pass.Node) bool {
	return func(n *pass.Node) bool { return pass.ListingOf(p, n.Name) != nil }
}

// release waits for no local volume, since the data stays on the host. It does wait for a job, which would be cut off in the middle of apt.
func release(p *pass.State, n *pass.Node, reason string) bool {
	if n.InService() && n.Maintenance.Begun() && n.Healthy() {
		n.Lags = true
		return false
	}
	return !disrupt.Remove(p, n, model.CauseRemoval, reason).Any()
}

// leave stops waiting for the pods of a host that stays silent, and takes back one that is listed again in time.
func leave(p *pass.State, n *pass.Node, listing *pass.Listing) {
	if n.Unhealthy() && p.Reached(n.Timers.Unwell.Add(p.Spec.Repair.UnhealthyAfter.Duration)) {
		n.Dead = true
	}
	if listing == nil {
		return
	}
	if leadsToIt(p, n) {
		*n.Login = listing.Login
	}
	if reason, _ := whyRenew(n); reason == "" && *n.Login == listing.Login && n.In(model.Delete, model.Draining) && !n.Dead && n.Healthy() && n.Kube.Finalized {
		if n.LeavesBy = ""; !n.HasServed() {
			n.Joined = model.Stamp(n.Kube.Created)
		}
		n.Become(model.Active, "it is listed again", p.Now)
	}
}

// warnFor is long enough for a person to hear of it. Nothing tells when they have acted.
const warnFor = 24 * time.Hour

// lookBack keeps an eye on a host that was released.
func lookBack(p *pass.State, n *pass.Node, listing *pass.Listing) {
	switch {
	case n.Kube != nil && !n.NodeDeleted():
		n.Released = false
		n.Become(model.Delete, "its Node has come back", p.Now)
	case listing == nil && !n.Released && !n.Created.IsZero() && !p.Reached(n.Current().Time.Add(warnFor)):
		p.Report(pass.ReasonHostNotReached, "host %s has lost its Node and its credential, but could not be reached at %s, so k3s may still run there; run `%s` on it",
			n.Name, n.Login.Endpoint(), ownhost.ReleaseCommand)
	}
}
