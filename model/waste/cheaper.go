package waste

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/lotse-k8s/lotse/model"
	"github.com/lotse-k8s/lotse/model/cloud"
	"github.com/lotse-k8s/lotse/model/internal/fit"
	"github.com/lotse-k8s/lotse/model/internal/template"
	"github.com/lotse-k8s/lotse/model/kube"
)

// worthTelling is the least share of a set's price that a proposal must save.
const worthTelling = 0.05

// cheaperThan proposes one type for a set with replicas, and a mix for an autoscaled one.
func (s survey) cheaperThan(monthly float64) (best *Proposal) {
	if slices.ContainsFunc(s.nodes, func(n *model.NodeStatus) bool { return n.LocalVolume != "" }) {
		return nil
	}
	choices := [][]string{s.likeTypes()}
	if s.spec.Autoscaling == nil || s.spec.Autoscaling.External {
		choices = slices.Collect(slices.Chunk(choices[0], 1))
	}
	pods := slices.DeleteFunc(slices.Clone(s.pods), func(pod *kube.Pod) bool { return !pod.Workload() })
	slices.SortFunc(pods, fit.LargestFirst) // Once, for all choices.
	least := monthly * (1 - worthTelling)
	for _, types := range choices {
		if proposal, price := s.pack(pods, types); proposal != nil && price < least {
			best, least, proposal.Saves = proposal, price, cloud.Money(monthly-price)
		}
	}
	return best
}

// likeTypes are a mixed set's own, or else those of its family, such as cx or ccx: another may have slower cores, or another architecture.
// The cheapest is first.
func (s survey) likeTypes() (types []string) {
	family := func(name string) string { return strings.TrimRight(name, "0123456789") }
	for _, name := range slices.Sorted(maps.Keys(s.prices.ServerTypes)) {
		like := s.spec.TakesType(name) && s.spec.Mixed() || !s.spec.Mixed() && family(name) == family(s.spec.ServerType)
		if like && !slices.ContainsFunc(s.spec.Locations, func(location string) bool {
			sale, sold := s.prices.ServerTypes[name].Offers[location]
			return !sold || !sale.Retires.IsZero()
		}) {
			types = append(types, name)
		}
	}
	slices.SortStableFunc(types, func(a, b string) int { return cmp.Compare(s.priceOf(a), s.priceOf(b)) })
	return types
}

func (s survey) priceOf(serverType string) float64 {
	return s.prices.Dearest(serverType, s.spec.Locations)
}

// pack returns nil unless new nodes of those types would seat all the pods, and the spare room.
func (s survey) pack(pods []*kube.Pod, types []string) (*Proposal, float64) {
	layout, marks := fit.NewLayout(s.known), template.MarksOf(s.cluster, s.spec)
	var shapes []*fit.Shape
	for _, name := range types {
		for _, location := range s.spec.Locations {
			shape := layout.NewShape(s.spec.Name, location, s.priceOf(name), template.Node(s.spec, marks, s.prices.ServerTypes[name], location))
			shape.ServerType, shape.Mixed = name, true
			shapes = append(shapes, shape)
		}
	}
	demands := layout.Demands(pods)
	fewest, most := 0, model.MostNodes
	if scaling := s.spec.Autoscaling; scaling != nil {
		fewest, most = s.spec.Bounds()
		spare := scaling.Spare.Amounts()
		demands = append(demands, fit.Room(s.spec.Name, marks.Taints, spare, spare.Pieces()))
	}
	bought := layout.Pack(demands, shapes, &fit.Allowance{Servers: map[string]int{s.spec.Name: most}, Money: math.Inf(1)})
	if len(types) == 0 || slices.ContainsFunc(demands, func(d *fit.Demand) bool { return d.Left > 0 }) {
		return nil, 0
	}
	proposal := &Proposal{Servers: map[string]int{}, OneSpare: s.spec.Autoscaling == nil && len(s.nodes) > 1 && len(bought) > 0}
	for _, b := range bought {
		proposal.Servers[b.Shape.ServerType]++
	}
	if proposal.OneSpare {
		fewest = len(bought) + 1
	}
	if lacking := fewest - len(bought); lacking > 0 {
		proposal.Servers[types[0]] += lacking
	}
	var price float64
	for name, count := range proposal.Servers {
		price += float64(count) * s.priceOf(name)
	}
	return proposal, price
}
