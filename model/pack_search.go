package model

import (
	"maps"
	"math"
	"slices"
)

// The search is bounded by counts, not by time, so that it always gives the same answer.
const (
	searchStates = 1 << 14
	searchSteps  = 1_000_000
)

// purchase is a new node and its pods.
type purchase struct {
	shape  *shape
	guests []*demand
}

// endSearch looks for the cheapest way to seat a few pods, by branch and bound:
// the worthiest pod that is left goes on each shape in turn, with each choice of company.
type endSearch struct {
	*packing
	wanted []*wanted
	// kept is how many of the packing's buys stand.
	kept     int
	best     []purchase
	bestCost float64
	// reached holds the least cost at which each choice of remaining pods has been tried.
	reached map[int]float64
	steps   int
}

// wanted is a demand in the search.
type wanted struct {
	*demand
	// count is how many pods the search places, and spare how many found no berth before either.
	count, spare int
	suits        map[*shape]bool
	// floor is the least that one pod's CPU, its memory and so on can cost.
	floor shares
}

func (w *wanted) open() int { return w.left - w.spare }

// improveEnd gives back the latest buys, as many as can be searched, and buys the best for their pods.
func (p *packing) improveEnd() {
	s := &endSearch{packing: p, reached: map[int]float64{}}
	counts := map[*demand]int{}
	for _, b := range slices.Backward(p.bought) {
		more := maps.Clone(counts)
		for _, d := range b.guests {
			more[d]++
		}
		if !searchable(more) {
			break
		}
		counts = more
		s.best, s.bestCost = append(s.best, purchase{b.shape, slices.Clone(b.guests)}), s.bestCost+b.shape.price
		p.giveBack()
	}
	for _, d := range slices.SortedStableFunc(slices.Values(p.demands), worthiestFirst) {
		if counts[d] > 0 {
			s.wanted = append(s.wanted, p.want(d, counts[d]))
		}
	}
	s.kept = len(p.bought)
	s.nextNode(0)
	for _, chosen := range s.best {
		b := p.buy(chosen.shape)
		for _, d := range chosen.guests {
			b.seat(d)
		}
	}
}

func searchable(counts map[*demand]int) bool {
	states := 1
	for _, count := range counts {
		if states *= count + 1; states > searchStates {
			return false
		}
	}
	return true
}

func (p *packing) want(d *demand, count int) *wanted {
	w := &wanted{demand: d, count: count, spare: d.left - count, suits: map[*shape]bool{}}
	for i := range w.floor {
		w.floor[i] = math.Inf(1)
	}
	for _, s := range p.shapes {
		if w.suits[s] = slices.Contains(s.suited, d); w.suits[s] {
			for i, share := range d.size.sharesOf(s.empty.free) {
				w.floor[i] = min(w.floor[i], share*s.price)
			}
		}
	}
	return w
}

// nextNode tries each shape for the first pod that is left.
func (s *endSearch) nextNode(cost float64) {
	state, floor := s.remaining()
	if before, seen := s.reached[state]; seen && before <= cost+rounding || cost+floor >= s.bestCost-rounding {
		return
	}
	s.reached[state] = cost
	first := slices.IndexFunc(s.wanted, func(w *wanted) bool { return w.open() > 0 })
	if first < 0 {
		s.record(cost)
		return
	}
	for _, shape := range s.shapes {
		if !s.permits(shape) || cost+shape.price >= s.bestCost-rounding {
			continue
		}
		if b := s.buy(shape); s.takes(b, s.wanted[first]) {
			b.seat(s.wanted[first].demand)
			s.company(b, first, cost+shape.price)
		}
		s.giveBack()
	}
}

// company tries each way to fill a berth from the i-th demand on, the fullest first.
func (s *endSearch) company(b *berth, i int, cost float64) {
	if s.steps++; s.steps > searchSteps {
		return
	}
	if i == len(s.wanted) {
		// A berth that could take another pod is no better than with that pod.
		if !slices.ContainsFunc(s.wanted, func(w *wanted) bool { return s.takes(b, w) }) {
			s.nextNode(cost)
		}
		return
	}
	if w := s.wanted[i]; s.takes(b, w) {
		b.seat(w.demand)
		s.company(b, i, cost)
		b.unseat(len(b.guests) - 1)
	}
	s.company(b, i+1, cost)
}

func (s *endSearch) takes(b *berth, w *wanted) bool {
	return w.open() > 0 && s.crowded(w.demand, b) == noMisfit && w.suits[b.shape]
}

// remaining numbers the choice of pods that are left, and returns the least that they can cost.
func (s *endSearch) remaining() (state int, floor float64) {
	var sum shares
	for _, w := range s.wanted {
		state = state*(w.count+1) + w.open()
		for i, cost := range w.floor {
			sum[i] += float64(w.open()) * cost
		}
	}
	return state, sum.largest()
}

func (s *endSearch) record(cost float64) {
	s.best, s.bestCost = nil, cost
	for _, b := range s.bought[s.kept:] {
		s.best = append(s.best, purchase{b.shape, slices.Clone(b.guests)})
	}
}
