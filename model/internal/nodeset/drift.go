package nodeset

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/lotse-k8s/lotse/model"
	"github.com/lotse-k8s/lotse/model/internal/pass"
	"github.com/lotse-k8s/lotse/model/internal/words"
	"github.com/lotse-k8s/lotse/model/wait"
)

// MarkOutdated judges every node against the spec anew, so that putting an old value back ends a rollout.
func MarkOutdated(p *pass.State) {
	for _, n := range p.Nodes {
		switch {
		case n.OnHost(): // It has no successor.
		case n.Booting():
			if reason := bootingDrift(p, n); reason != "" {
				n.Become(model.Delete, reason, p.Now)
			}
		case n.InService():
			markIfOutdated(p, n)
		}
	}
}

// Unmarked counts the nodes that the next pass which may decide that would mark as outdated.
func Unmarked(p *pass.State, set *pass.Set) int {
	if p.SpecErr != nil {
		return 0
	}
	return set.Nodes.Count(func(n *pass.Node) bool {
		return n.In(model.Active) && !n.OnHost() && cmp.Or(n.AskedToGo(), drift(p, n)) != ""
	})
}

func markIfOutdated(p *pass.State, n *pass.Node) {
	cause, reason := model.CauseReplacement, cmp.Or(n.Unwell, n.AskedToGo())
	if reason == "" {
		cause, reason = model.CauseRollout, drift(p, n)
	}
	switch {
	case reason != "":
		if n.LeavesBy = cause; n.In(model.Active) {
			n.Become(model.Replace, reason, p.Now)
		}
	case n.In(model.Replace) && (n.Healthy() || n.LeavesBy == model.CauseRollout):
		if n.LeavesBy, reason = "", "it fits the spec again"; n.ChangesMinor {
			reason = "it cannot be replaced, and is upgraded in place"
		}
		n.Become(model.Active, reason, p.Now)
	case n.In(model.Replace):
		n.LeavesBy = model.CauseReplacement // A repair that began before this process did.
	}
}

// drift says why a node in service no longer fits, or is empty. Nothing drifts
// toward a spec that Hetzner cannot supply.
func drift(p *pass.State, n *pass.Node) string {
	if len(n.Set.Offers) == 0 {
		return ""
	}
	if reason := cmp.Or(settingsDrift(p, n), versionDrift(n), spreadDrift(n)); reason != "" {
		return reason
	}
	if oldest := p.Spec.Rollout.MaxNodeAge.Duration; oldest > 0 && !n.Created.IsZero() && p.Now.Sub(n.Created.Time) >= oldest {
		return fmt.Sprintf("it is older than the %s of rollout.maxNodeAge", words.Brief(oldest))
	}
	return ""
}

// bootingDrift says why a node should not finish booting. One that is merely
// behind in release may: a repair that is under way is not started over.
func bootingDrift(p *pass.State, n *pass.Node) string {
	if n.NodeDeleted() {
		return "its Node was deleted"
	}
	// The leader's own is let finish, unless its post-commands keep it from that.
	if len(n.Set.Offers) == 0 || n.Self && (n.Waits != wait.Boot || n.BootHash == n.Set.BootHash) {
		return ""
	}
	wanted := p.VersionFor(n.Roles, true)
	if wanted.Known() && p.ReleaseOf(n.Version).After(wanted) && n.Version != p.Versions.Newest.Name && !p.Founding() && p.Memory.Channels.Value != nil {
		return fmt.Sprintf("it would run %s, and the cluster stays on %s", n.Version, wanted)
	}
	return settingsDrift(p, n)
}

// settingsDrift compares what is known. A detail that was never reported is no drift.
func settingsDrift(p *pass.State, n *pass.Node) string {
	spec := n.Set.Spec
	switch {
	case n.Roles != spec.Roles():
		return "the set's roles changed"
	case spec.Private() && n.PublicIP != "":
		return "it has a public address, and the set asks for none"
	case !spec.Private() && n.Private() && n.BootHash != n.Set.BootHash:
		return "it has no public address, and the set asks for one"
	case strings.HasPrefix(n.BootHash, model.BootHashFormat) && n.BootHash != n.Set.BootHash:
		return "the set's boot settings changed"
	case spec.Driver != nil:
		return ""
	case n.ServerType != "" && !spec.TakesType(n.ServerType) && spec.Mixed():
		return fmt.Sprintf("it is a %s, which serverTypes does not list", n.ServerType)
	case n.ServerType != "" && !spec.TakesType(n.ServerType):
		return fmt.Sprintf("it is a %s, and the set asks for %s", n.ServerType, spec.ServerType)
	case n.Location != "" && !slices.Contains(spec.Locations, n.Location):
		return fmt.Sprintf("the set no longer lists %s", n.Location)
	case n.BaseImage != "" && n.BaseImage != p.BaseImage(spec):
		return fmt.Sprintf("it runs %s, and the set asks for %s", n.BaseImage, p.BaseImage(spec))
	case n.APIServer && n.Server != nil && *p.Spec.Access.LoadBalancer && p.APIAddress() != "" && n.APIAddress != p.APIAddress():
		return "its certificate lacks the load balancer's address " + p.APIAddress()
	}
	return ""
}
