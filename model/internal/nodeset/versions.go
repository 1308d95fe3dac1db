package nodeset

import (
	"cmp"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/lotse-k8s/lotse/model"
	"github.com/lotse-k8s/lotse/model/internal/is"
	"github.com/lotse-k8s/lotse/model/internal/pass"
	"github.com/lotse-k8s/lotse/model/internal/release"
)

// PlanVersions finds the target, and the one hop toward it that is safe now.
func PlanVersions(p *pass.State) {
	v := &p.Versions
	for _, n := range p.Nodes.Where(is.ControlPlane, func(n *pass.Node) bool { return setsThePace(p, n) }) {
		r := p.ReleaseOf(n.Version)
		if r.Known() && (!v.Oldest.Known() || v.Oldest.After(r)) {
			v.Oldest = r
		}
		if r.After(v.Newest) {
			v.Newest = r
		}
	}
	followSuccessors(p)
	target, err := resolveTarget(p)
	switch {
	case errors.Is(err, model.ErrRefused) || err != nil && !v.Newest.Known():
		p.Report(pass.ReasonBadVersion, "spec.versions.kubernetes: %s", strings.TrimPrefix(err.Error(), model.ErrRefused.Error()+": "))
	case err != nil:
		p.Report(pass.ReasonReleasesUnknown, "the cluster stays on %s: %v", v.Newest, err)
	}
	v.Target = cmp.Or(target, v.Newest)
	v.Next = nextHop(p)
	if v.Target.Minor > model.CloudControllerMinor {
		p.Report(pass.ReasonAddonsBehind, "Hetzner's cloud controller manager, as this release of Lotse installs it, supports Kubernetes up to %s and not %s; run `lotse upgrade` with a newer release",
			release.MinorChannel(model.CloudControllerMinor), release.MinorChannel(v.Target.Minor))
	}
	if v.Target.Known() {
		status := &p.Status.Versions
		status.Current, status.Next, status.Target = v.Oldest.Name, "", v.Target.Name
		if v.Next != v.Oldest {
			status.Next = v.Next.Name
		}
	}
}

// followSuccessors is for the control-plane nodes that were named before the others moved to a new minor in place.
// One that is not bought yet moves too. No worker may be newer than one that is.
func followSuccessors(p *pass.State) {
	moved := p.Versions.Oldest
	for _, n := range p.Nodes {
		switch {
		case !n.ControlPlane() || !n.Booting() || !lagsAMinor(p, n, moved):
		case n.In(model.Create):
			n.Version = moved.Name
		default:
			p.Versions.Oldest = p.ReleaseOf(n.Version)
		}
	}
}

// setsThePace is true of a node whose release the others must get along with.
// A new server is not one, unless it is the first: its release may yet prove not to work.
func setsThePace(p *pass.State, n *pass.Node) bool {
	if n.Booting() {
		first := n.Self || p.Memory.Runner.Founding == model.FoundNew && n.CloudID != ""
		return first && !p.Nodes.Has(is.ControlPlane, is.InService)
	}
	return n.InService() || n.In(model.Delete, model.Draining, model.Leaving) && n.Healthy()
}

// resolveTarget returns the release that the spec stands for.
func resolveTarget(p *pass.State) (release.Release, error) {
	wanted, newest := p.Spec.Versions.Kubernetes, p.Versions.Newest
	if wanted == "" && newest.Known() {
		wanted = followedMinor(p)
	} else if wanted != "" {
		p.Status.Versions.Announced, p.Status.Versions.AnnouncedFor.Time = "", time.Time{}
	}
	if pinned := p.ReleaseOf(wanted); pinned.Known() {
		return checkPinned(p, pinned)
	}
	wanted = cmp.Or(wanted, "stable")
	target := p.Channel(wanted)
	var minor int
	_, err := fmt.Sscanf(wanted, "v1.%d", &minor)
	switch namesMinor := err == nil; {
	case namesMinor && minor < newest.Minor:
		return release.Release{}, errDowngrade(wanted, newest)
	case target.Known() && !target.After(newest):
		return newest, nil // The channel server is sometimes stale.
	case target.Known():
		return target, nil
	case p.Memory.Channels.Value == nil:
		return release.Release{}, fmt.Errorf("k3s's channels cannot be read (%w); to do without them, name a release such as v1.36.5+k3s1", p.Memory.Channels.Err)
	case minor == newest.Minor && newest.Known():
		return newest, nil
	}
	return release.Release{}, fmt.Errorf("%w: k3s has no channel %s; the stable release is %s", model.ErrRefused, wanted, p.Channel("stable"))
}

func checkPinned(p *pass.State, pinned release.Release) (release.Release, error) {
	switch err := p.Memory.Release.Err; {
	case pinned.Minor < p.Versions.Newest.Minor:
		return release.Release{}, errDowngrade(pinned.Name, p.Versions.Newest)
	case errors.Is(err, model.ErrNotFound):
		return release.Release{}, fmt.Errorf("%w: k3s has no release %s; name one that it has, or a channel such as %s", model.ErrRefused, pinned, release.MinorChannel(pinned.Minor))
	case err != nil:
		return release.Release{}, fmt.Errorf("release %s cannot be checked: %s", pinned, err.Error())
	}
	return pinned, nil
}

func errDowngrade(wanted string, running release.Release) error {
	return fmt.Errorf("%w: the cluster runs %s, and Kubernetes cannot go back to %s; name %s or later", model.ErrRefused, running, wanted, release.MinorChannel(running.Minor))
}

// nextHop goes to the minor's newest patch, waits for the workers, and only then goes to the next minor.
func nextHop(p *pass.State) release.Release {
	v := &p.Versions
	switch patched := p.Channel(release.MinorChannel(v.Newest.Minor)); {
	case !v.Newest.Known() || v.Target.Minor == v.Newest.Minor:
		return v.Target
	case v.Oldest != v.Newest:
		return v.Newest
	case !patched.Known():
		p.Report(pass.ReasonReleasesUnknown, "the upgrade waits until k3s's channels tell the newest patch of %s", release.MinorChannel(v.Newest.Minor))
		return v.Newest
	case patched.After(v.Newest):
		return patched
	case p.Nodes.Has(is.Staying, func(n *pass.Node) bool { return lagsAMinor(p, n, v.Newest) }):
		return v.Newest
	case v.Target.Minor == v.Newest.Minor+1:
		return v.Target
	}
	following := p.Channel(release.MinorChannel(v.Newest.Minor + 1))
	if !following.Known() {
		p.Report(pass.ReasonReleasesUnknown, "the upgrade waits until k3s's channels tell the newest patch of %s", release.MinorChannel(v.Newest.Minor+1))
	}
	return cmp.Or(following, v.Newest)
}

func lagsAMinor(p *pass.State, n *pass.Node, r release.Release) bool {
	own := p.ReleaseOf(n.Version)
	return own.Known() && own.Minor < r.Minor
}
