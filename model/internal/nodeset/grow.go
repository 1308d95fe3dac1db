package nodeset

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/lotse-k8s/lotse/model"
	"github.com/lotse-k8s/lotse/model/cloud"
	"github.com/lotse-k8s/lotse/model/internal/disrupt"
	"github.com/lotse-k8s/lotse/model/internal/is"
	"github.com/lotse-k8s/lotse/model/internal/offer"
	"github.com/lotse-k8s/lotse/model/internal/pass"
	"github.com/lotse-k8s/lotse/model/internal/rank"
)

// Grow names the nodes that each set lacks, and those that will relieve its outdated ones.
func Grow(p *pass.State) {
	CountFailures(p)
	for _, set := range p.Sets {
		if len(set.Offers) == 0 || !p.Versions.Next.Known() {
			continue
		}
		replaceable := replaceableIn(p, set)
		staying, room := set.Nodes.Count(is.Staying), max(0, roomIn(p, set))
		missing := min(room, max(0, set.Target-staying))
		surge := min(room-missing, max(0, set.Target+len(replaceable)-staying-missing), len(replaceable))
		if set.IsControlPlane() && (missing > 0 || !controlPlaneMayRoll(p)) {
			surge = 0
		}
		missing, surge = BackOff(p, set, missing, surge)
		if missing+surge > 0 {
			addNodes(p, set, missing, vacancies(set), false)
			addNodes(p, set, surge, replaceable, true)
		}
	}
}

// vacancies returns the nodes that are on their way out, the latest first.
func vacancies(s *pass.Set) pass.Nodes {
	going := s.Nodes.Where(is.Going)
	slices.SortStableFunc(going, func(a, b *pass.Node) int { return b.Current().Time.Compare(a.Current().Time.Time) })
	return going
}

// addNodes enters new nodes, each in the place of one of the given nodes for as long as there are any.
func addNodes(p *pass.State, set *pass.Set, count int, places pass.Nodes, rollout bool) {
	successors, crowd := successorsIn(set), crowdOf(set)
	places = places.Where(func(n *pass.Node) bool { return successors[n.Name] == nil })
	for i := range count {
		var old *pass.Node
		if i < len(places) {
			old = places[i]
		}
		crowd[newNode(p, set, NextName(p, set), old, rollout, crowd).Location]++
	}
}

// crowdOf counts a set's lasting nodes by location.
func crowdOf(set *pass.Set) map[string]int { return set.Nodes.Where(is.UpToDate).PerLocation() }

// NewNode enters a node that is yet to be ordered.
func NewNode(p *pass.State, set *pass.Set, name string) *pass.Node {
	return newNode(p, set, name, nil, false, crowdOf(set))
}

// newNode puts it in the place of old, if that is not nil.
func newNode(p *pass.State, set *pass.Set, name string, old *pass.Node, rollout bool, crowd map[string]int) *pass.Node {
	roles := set.Spec.Roles()
	status := &model.NodeStatus{
		Name:      name,
		Roles:     roles,
		Ordered:   true,
		BaseImage: p.BaseImage(set.Spec),
		BootHash:  set.BootHash,
		Version:   p.VersionFor(roles, rollout).Name,
	}
	reason := fmt.Sprintf("the set grows to %d", set.Target)
	if old != nil {
		status.Replaces, reason = old.Name, fmt.Sprintf("replaces %s: %s", old.Name, old.WhyItGoes())
	}
	offers := set.Offers
	if old != nil && (old.Pinned || lastInReach(p, old)) {
		if there := slices.DeleteFunc(slices.Clone(offers), func(o offer.Offer) bool { return o.Location != old.Location }); len(there) > 0 {
			offers, status.Pinned = there, true
		}
	}
	serverType := offers[0].ServerType
	if old != nil && set.Spec.Mixed() {
		serverType = successorType(p.Memory.Catalog.Value, offers, old)
	}
	status.ServerType, status.Location = serverType, locationFor(set, offers, serverType, old, crowd)
	return p.Enter(set, status, model.Create, reason)
}

// AddOfType enters a node whose type the autoscaler has chosen.
func AddOfType(p *pass.State, set *pass.Set, serverType string) *pass.Node {
	location := locationFor(set, set.Offers, serverType, nil, crowdOf(set))
	n := NewNode(p, set, NextName(p, set))
	n.ServerType, n.Location = serverType, location
	return n
}

// successorType is the node's own type or, if that cannot be had, the cheapest that is sure to hold its pods, or else the nearest to that.
func successorType(catalog *cloud.Catalog, offers []offer.Offer, old *pass.Node) string {
	was := catalog.ServerTypes[old.ServerType]
	if s := old.Server; was.Name == "" && s != nil { // Hetzner has withdrawn it.
		was = cloud.ServerType{Architecture: s.Architecture, Cores: s.Cores, MemoryGB: s.MemoryGB}
	}
	return slices.MinFunc(offers, func(a, b offer.Offer) int {
		x, y := catalog.ServerTypes[a.ServerType], catalog.ServerTypes[b.ServerType]
		return cmp.Or(rank.TrueFirst(x.Name == was.Name, y.Name == was.Name), was.Nearer(x, y))
	}).ServerType
}

// locationFor spreads a set evenly: it picks the location that has the fewest of its nodes. In a mixed set the price comes first.
func locationFor(set *pass.Set, offers []offer.Offer, serverType string, old *pass.Node, crowd map[string]int) string {
	vacated := func(o offer.Offer) bool { return old != nil && old.Location == o.Location }
	return slices.MinFunc(offers, func(a, b offer.Offer) int {
		var byPrice int
		if set.Spec.Mixed() {
			byPrice = cmp.Compare(a.Monthly, b.Monthly)
		}
		return cmp.Or(rank.TrueFirst(a.ServerType == serverType, b.ServerType == serverType), byPrice,
			crowd[a.Location]-crowd[b.Location], rank.TrueFirst(vacated(a), vacated(b)))
	}).Location
}

// lastInReach reports whether a volume needs the node's successor in the same location.
func lastInReach(p *pass.State, old *pass.Node) bool {
	settledThere := func(n *pass.Node) bool { return n.UpToDate() && (n.CloudID != "" || n.Pinned) }
	return disrupt.VolumeNeeding(p, old) != "" && !old.Set.Nodes.Has(pass.LocatedIn(old.Location), settledThere)
}

// NextName takes the set's next number whose name is free.
func NextName(p *pass.State, set *pass.Set) string {
	stem, digits := p.Cluster.Name+"-"+set.Name+"-", ""
	if prefix := set.Spec.HostnamePrefix; prefix != "" {
		stem = strings.TrimRight(prefix, "0123456789")
		digits = prefix[len(stem):]
	}
	first, _ := strconv.Atoi(digits) // none means 0
	for {
		set.Generation = max(set.Generation+1, first)
		name := fmt.Sprintf("%s%0*d", stem, len(digits), set.Generation)
		if p.ByName[name] == nil && p.Kube.Nodes[name] == nil && !slices.Contains(p.Named, name) {
			return name
		}
	}
}
