package pass

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/lotse-k8s/lotse/model"
	"github.com/lotse-k8s/lotse/model/internal/release"
	"github.com/lotse-k8s/lotse/model/internal/words"
)

// versions is where an upgrade stands.
type versions struct {
	// Oldest and Newest are what the control plane runs.
	Oldest, Newest release.Release
	// Next is what it is moving to, on its way to the target.
	Next, Target release.Release
}

// ReleaseOf is [release.Parse], remembered. It gives the zero value for what names no release.
func (p *State) ReleaseOf(name string) release.Release {
	r, seen := p.Memory.releases[name]
	if !seen {
		r, _ = release.Parse(name)
		p.Memory.releases[name] = r
	}
	return r
}

// Channel returns a channel's newest release, or the zero value.
func (p *State) Channel(name string) release.Release {
	return p.ReleaseOf(p.Memory.Channels.Value[name])
}

// VersionFor returns the release of a new node. A worker is never newer than any
// API server, and only a rollout tries a release that no server runs yet.
func (p *State) VersionFor(roles model.Roles, rollout bool) release.Release {
	switch v := &p.Versions; {
	case !roles.ControlPlane():
		return cmp.Or(v.Oldest, v.Next)
	case rollout:
		return v.Next
	default:
		return cmp.Or(v.Newest, v.Next)
	}
}

// JoinSettings digests all that an operator could change to make a set's nodes join. It needs the versions planned.
func (p *State) JoinSettings(set *Set) string {
	if s := set.Spec; set.joinSettings == "" {
		set.joinSettings = words.Digest(fmt.Sprint(s.Types(), s.Locations, p.BaseImage(s), set.BootHash, s.Roles(),
			p.VersionFor(s.Roles(), true), p.Spec.Repair.JoinTimeout.Duration, p.Spec.Versions.AgentImage))
	}
	return set.joinSettings
}

// BaseImage is the image that a set's servers boot. A driver's machines have none.
func (p *State) BaseImage(set *model.NodeSetSpec) string {
	if set.Driver != nil || set.OfHosts() {
		return ""
	}
	return cmp.Or(set.BaseImage, p.Spec.Versions.BaseImage)
}

// Fault is an error about a field of a set, which only Hetzner's answers have shown.
func (p *State) Fault(set *model.NodeSetSpec, field, format string, args ...any) *model.FieldError {
	i := slices.IndexFunc(p.Spec.NodeSets, func(s model.NodeSetSpec) bool { return s.Name == set.Name })
	return &model.FieldError{Field: model.ItemPath("spec.nodeSets", i) + "." + field, Problem: fmt.Sprintf(format, args...)}
}
