package model

import (
	"cmp"
	"math"
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"
)

// shape is a node that a set would get in one location.
type shape struct {
	set        string
	serverType string
	location   string
	// price is by the month, with the address.
	price float64
	// atMost is the price if the order falls back to another type.
	atMost float64
	// empty is the node with only its DaemonSet pods.
	empty berth
	// suited are the demands that fit it when it is empty, the worthiest first.
	suited []*demand
}

// newShape takes the room of the DaemonSet pods that would run on such a node.
func (l *layout) newShape(set, location string, price float64, like *Node) *shape {
	s := &shape{set: set, location: location, price: price, atMost: price}
	s.empty = berth{shape: s, free: like.Allocatable, devices: like.devices, node: &corev1.Node{Spec: corev1.NodeSpec{Taints: like.Taints}}}
	s.empty.node.Name, s.empty.node.Labels, s.empty.free.volumes = like.Name, like.Labels, volumesPerServer
	for _, pod := range l.kube.DaemonSets {
		if n := l.needs[pod.constraints]; n.selects(s.empty.node) && n.tolerates(s.empty.node) {
			s.empty.free = s.empty.free.plus(l.sizeOf(pod), -1)
			s.empty.listeners = append(s.empty.listeners, n)
		}
	}
	s.empty.listeners = slices.Clip(slices.DeleteFunc(s.empty.listeners, func(n *needs) bool { return len(n.ports) == 0 }))
	return s
}

func (s *shape) berth(name string) *berth {
	b := s.empty
	b.name = name
	return &b
}

// allowance is what may still be bought.
type allowance struct {
	// nodes is by set.
	nodes map[string]int
	money float64
}

func (a *allowance) permits(s *shape) bool { return a.nodes[s.set] > 0 && s.atMost <= a.money }

func (a *allowance) spend(s *shape, nodes int) {
	a.nodes[s.set] -= nodes
	a.money -= float64(nodes) * s.atMost
}

// packing finds cheap new nodes for pods.
type packing struct {
	*layout
	*allowance
	shapes  []*shape
	demands []*demand
	bought  []*berth
}

// pack seats what it can of the demands on new berths, and returns those. It takes the
// best buy again and again, and then searches for a cheaper end, where the waste is.
func (l *layout) pack(demands []*demand, shapes []*shape, may *allowance) []*berth {
	p := &packing{layout: l, allowance: may, shapes: shapes}
	p.demands = slices.DeleteFunc(slices.Clone(demands), func(d *demand) bool { return d.left == 0 })
	few := onePerSet(shapes)
	needsChoice := func(d *demand) bool {
		return d.needsLocation() || !slices.ContainsFunc(few, d.fits) && slices.ContainsFunc(shapes, d.fits)
	}
	if !slices.ContainsFunc(p.demands, needsChoice) {
		p.shapes = few
	}
	p.appraise()
	ordered := slices.DeleteFunc(slices.Clone(p.demands), func(d *demand) bool { return !d.ordered() })
	for s := p.bestBuy(); s != nil; s = p.bestBuy() {
		p.fill(p.buy(s))
		for _, d := range ordered {
			p.seatAll(d, p.bought)
		}
	}
	if len(ordered) == 0 {
		p.improveEnd()
	}
	return p.bought
}

// fits reports whether a pod would go on such a node if it were empty.
func (d *demand) fits(s *shape) bool {
	return s.empty.free.covers(&d.size) && d.unsuited(&s.empty) == noMisfit
}

// onePerSet keeps the first of each set's shapes, which stand together.
func onePerSet(shapes []*shape) []*shape {
	return slices.CompactFunc(slices.Clone(shapes), func(a, b *shape) bool { return a.set == b.set })
}

// appraise finds each demand's worth, and the demands that suit each shape.
func (p *packing) appraise() {
	for _, d := range p.demands {
		d.worth = math.Inf(1)
	}
	for _, s := range p.shapes {
		s.suited = nil
		for _, d := range p.demands {
			if p.permits(s) && d.fits(s) {
				s.suited = append(s.suited, d)
				d.worth = min(d.worth, s.price*d.size.sharesOf(s.empty.free).largest())
			}
		}
	}
	for _, s := range p.shapes {
		slices.SortStableFunc(s.suited, worthiestFirst)
	}
}

func worthiestFirst(a, b *demand) int { return cmp.Compare(b.worth, a.worth) }

// bestBuy returns the shape that seats the most worth for its price, or nil if none seats a pod.
func (p *packing) bestBuy() *shape {
	var best *shape
	var bestYield float64
	name := p.nextName()
	for _, s := range p.shapes {
		if !p.permits(s) {
			continue
		}
		trial := s.berth(name)
		worth := p.fill(trial)
		if yield := worth / s.price; len(trial.guests) > 0 && (best == nil || yield > bestYield+rounding) {
			best, bestYield = s, yield
		}
		trial.unseat(0)
	}
	return best
}

// rounding is the least difference between two sums of prices that is real.
const rounding = 1e-9

// fill seats what fits on a new berth, and returns its worth.
func (p *packing) fill(b *berth) (worth float64) {
	for _, d := range b.shape.suited {
		for d.left > 0 && b.free.covers(&d.size) && p.crowded(d, b) == noMisfit {
			b.seat(d)
			worth += d.worth
		}
	}
	return worth
}

// nextName cannot be a host's name, since it has a space.
func (p *packing) nextName() string { return "new " + strconv.Itoa(len(p.berths)) }

func (p *packing) buy(s *shape) *berth {
	b := s.berth(p.nextName())
	p.add(b)
	p.spend(s, 1)
	p.bought = append(p.bought, b)
	return b
}

// giveBack undoes the latest buy.
func (p *packing) giveBack() {
	b := p.bought[len(p.bought)-1]
	b.unseat(0)
	p.cover(b, -1)
	p.spend(b.shape, -1)
	p.bought, p.berths = p.bought[:len(p.bought)-1], p.berths[:len(p.berths)-1]
}
