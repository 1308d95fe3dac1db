package model

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	scheduling "k8s.io/component-helpers/scheduling/corev1"
)

// berth is a node as the fit sees it: one that exists, one on its way, or one that could be bought.
type berth struct {
	name string
	// node holds the labels and taints. Berths of one shape share it.
	node    *corev1.Node
	devices []corev1.ResourceName
	free    Amounts
	// listeners are the pods on it that hold host ports.
	listeners []*needs
	// shut berths take no pods, though those on them count.
	shut bool
	gone bool
	// guests are the pods that the fit has put here, one entry for each.
	guests []*demand
	// shape is nil for a Node that is seen as it is.
	shape *shape
}

// domain returns the value of a topology key, or "".
func (b *berth) domain(key string) string {
	if key == corev1.LabelHostname {
		return b.name
	}
	return b.node.Labels[key]
}

// misfit is why a pod cannot go on a node.
type misfit uint8

const (
	noMisfit misfit = iota
	wrongLabels
	untolerated
	volumeOutOfReach
	noDevice
	tooSmall
	portTaken
	avoided
	notJoined
	skewed
)

// unsuited judges what no other pod can change.
func (d *demand) unsuited(b *berth) misfit {
	switch {
	case !d.tolerates(b.node):
		return untolerated
	case !d.selects(b.node):
		return wrongLabels
	}
	for _, reach := range d.reaches {
		if within, _ := scheduling.MatchNodeSelectorTerms(b.node, reach); !within {
			return volumeOutOfReach
		}
	}
	for _, device := range d.devices {
		if !slices.Contains(b.devices, device) {
			return noDevice
		}
	}
	return noMisfit
}

// crowded judges the pod against the others.
func (l *layout) crowded(d *demand, b *berth) misfit {
	switch {
	case !b.free.covers(&d.size):
		return tooSmall
	case len(d.ports) > 0 && slices.ContainsFunc(b.listeners, d.clashes):
		return portTaken
	case d.avoided(b):
		return avoided
	case !d.joined(b):
		return notJoined
	}
	for _, s := range d.spreads {
		if !l.spreadAllows(s, b, slices.Contains(d.matched, s.podTerm)) {
			return skewed
		}
	}
	return noMisfit
}

func (d *demand) avoided(b *berth) bool {
	return slices.ContainsFunc(d.avoids, func(t *podTerm) bool { return t.matching[b.domain(t.key)] > 0 }) ||
		slices.ContainsFunc(d.matched, func(t *podTerm) bool { return t.avoiding[b.domain(t.key)] > 0 })
}

// joined lets the first of a group that keeps together go anywhere, as the scheduler does.
func (d *demand) joined(b *berth) bool {
	for _, t := range d.joins {
		domain, first := b.domain(t.key), t.total == 0 && slices.Contains(d.matched, t)
		if domain == "" || t.matching[domain] == 0 && !first {
			return false
		}
	}
	return true
}

// fits asks the cheapest question first.
func (l *layout) fits(d *demand, b *berth) bool {
	return b.free.covers(&d.size) && !b.shut && d.unsuited(b) == noMisfit && l.crowded(d, b) == noMisfit
}

// occupy counts one pod in (1) or out (-1).
func (b *berth) occupy(d *demand, change int) {
	b.free = b.free.plus(d.size, int64(-change))
	for _, t := range d.matched {
		t.count(b, change)
	}
	for _, t := range d.avoids {
		if domain := b.domain(t.key); domain != "" {
			t.avoiding[domain] += change
		}
	}
	if len(d.ports) == 0 {
		return
	}
	if change > 0 {
		b.listeners = append(b.listeners, d.needs)
	} else if i := slices.Index(b.listeners, d.needs); i >= 0 {
		b.listeners = slices.Delete(b.listeners, i, i+1)
	}
}

// seat puts one of a demand's pods here.
func (b *berth) seat(d *demand) {
	b.occupy(d, 1)
	b.guests = append(b.guests, d)
	d.left--
}

// unseat takes back the latest guests, until so many remain.
func (b *berth) unseat(remaining int) {
	for _, d := range b.guests[remaining:] {
		b.occupy(d, -1)
		d.left++
	}
	b.guests = b.guests[:remaining]
}

// seatAll puts as many pods as fit on the berths, first fit, and returns the berth of each.
func (l *layout) seatAll(d *demand, berths []*berth) []*berth {
	var taken []*berth
	for again := true; again && d.left > 0; {
		before := d.left
		for _, b := range berths {
			for d.left > 0 && l.fits(d, b) {
				b.seat(d)
				taken = append(taken, b)
			}
			if d.left == 0 {
				break
			}
		}
		again = d.ordered() && d.left < before
	}
	return taken
}
