package model

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/lotse-k8s/lotse/label"
)

// volumesPerServer is how many volumes Hetzner attaches to one server.
const volumesPerServer = 16

// layout is a scratch copy of the cluster, on which pods are placed as the scheduler could place them.
type layout struct {
	kube     *Kube
	berths   []*berth
	needs    map[constraints]*needs
	terms    termIndex
	surveyed []*spreadTerm
}

// newLayout starts without berths. It reads every pod's terms first, because each must count all pods.
func newLayout(kube *Kube) *layout {
	l := &layout{kube: kube, needs: map[constraints]*needs{}, terms: termIndex{byLabel: map[[2]string][]*podTerm{}}}
	for _, pods := range kube.Pods {
		l.learn(pods)
	}
	l.learn(kube.DaemonSets)
	return l
}

func (l *layout) learn(pods []*Pod) {
	for _, pod := range pods {
		if l.needs[pod.constraints] != nil {
			continue
		}
		n := needsOf(pod.constraints)
		l.needs[pod.constraints] = n
		for _, t := range slices.Concat(n.avoids, n.joins) {
			l.terms.add(t)
		}
		for _, s := range n.spreads {
			l.terms.add(s.podTerm)
		}
	}
}

// addNode adds a Node as it is, with its pods.
func (l *layout) addNode(node *Node) *berth {
	b := &berth{
		name:    cmp.Or(node.Labels[corev1.LabelHostname], node.Name),
		node:    &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: node.Name, Labels: node.Labels}, Spec: corev1.NodeSpec{Taints: node.Taints}},
		devices: node.devices,
		free:    node.Allocatable,
		shut:    !node.Ready || node.Cordoned || node.Deleted,
	}
	b.free.volumes = volumesPerServer
	l.add(b)
	l.occupyWith(b, l.kube.Pods[node.Name], (*Pod).lasting, 1)
	// The scheduler does not mind a shortage of something that a pod does not ask for.
	b.free.MilliCPU, b.free.Memory, b.free.Disk = max(b.free.MilliCPU, 0), max(b.free.Memory, 0), max(b.free.Disk, 0)
	b.free.volumes = max(b.free.volumes, 0)
	return b
}

// addComing adds a node as it will be once its labels and DaemonSet pods have arrived.
func (l *layout) addComing(name string, s *shape) *berth {
	b := s.berth(name)
	l.add(b)
	l.occupyWith(b, l.kube.Pods[name], (*Pod).workload, 1)
	return b
}

// workload reports whether the pod would need another node if its own went.
func (p *Pod) workload() bool { return p.movable() && p.lasting() }

func (l *layout) occupyWith(b *berth, pods []*Pod, keep func(*Pod) bool, change int) {
	var d demand
	for _, pod := range pods {
		if keep(pod) {
			d.needs, d.size, d.matched = l.needs[pod.constraints], l.sizeOf(pod), l.terms.matching(d.matched[:0], pod)
			b.occupy(&d, change)
		}
	}
}

func (l *layout) add(b *berth) {
	l.berths = append(l.berths, b)
	l.cover(b, 1)
}

// cover counts a berth into (1) or out of (-1) the domains of the spreads.
func (l *layout) cover(b *berth, change int) {
	b.gone = change < 0
	for _, s := range l.surveyed {
		s.cover(b, change)
	}
}

// sizeOf takes a claim that is not bound yet for a Hetzner volume, the default class.
func (l *layout) sizeOf(pod *Pod) Amounts {
	size := pod.Requests
	size.Pods = 1
	for _, claim := range pod.Claims {
		if volume := l.kube.Volumes[claim]; volume == nil || attachedByHetzner(volume) {
			size.volumes++
		}
	}
	return size
}

func attachedByHetzner(v *Volume) bool {
	return v.Reach != nil && slices.ContainsFunc(v.Reach.NodeSelectorTerms, func(term corev1.NodeSelectorTerm) bool {
		return slices.ContainsFunc(term.MatchExpressions, func(r corev1.NodeSelectorRequirement) bool { return r.Key == label.VolumeLocation })
	})
}

// demand is a group of pods that the fit cannot tell apart.
type demand struct {
	*needs
	size Amounts
	// reaches select the nodes that can use the pods' volumes.
	reaches []*corev1.NodeSelector
	// matched are the terms, anyone's, that count these pods.
	matched []*podTerm
	pods    []*Pod
	// left is how many have no berth.
	left int
	// worth is the least that one pod's share of a new server costs.
	worth float64
}

// demands groups pods, the largest first. The order of the pods does not matter.
func (l *layout) demands(pods []*Pod) []*demand {
	type likeness struct {
		needs *needs
		size  Amounts
		rest  string
	}
	var all []*demand
	alike := map[likeness]*demand{}
	for _, pod := range slices.SortedFunc(slices.Values(pods), largestFirst) {
		d := l.demandOf(pod)
		key := likeness{d.needs, d.size, d.signature()}
		if alike[key] == nil {
			alike[key] = d
			all = append(all, d)
		}
		d = alike[key]
		d.pods = append(d.pods, pod)
		d.left++
	}
	return all
}

func largestFirst(a, b *Pod) int {
	return cmp.Or(
		cmp.Compare(b.Requests.MilliCPU, a.Requests.MilliCPU), cmp.Compare(b.Requests.Memory, a.Requests.Memory),
		cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name))
}

func (l *layout) demandOf(pod *Pod) *demand {
	d := &demand{needs: l.needs[pod.constraints], size: l.sizeOf(pod), matched: l.terms.matching(nil, pod)}
	for _, claim := range pod.Claims {
		if volume := l.kube.Volumes[claim]; volume != nil && volume.Reach != nil {
			d.reaches = append(d.reaches, volume.Reach)
		}
	}
	return d
}

func (d *demand) signature() string {
	var text strings.Builder
	for _, t := range d.matched {
		text.WriteString(strconv.Itoa(t.id) + " ")
	}
	for _, reach := range d.reaches {
		text.WriteString(reach.String())
	}
	return text.String()
}

// needsLocation reports whether a server in another location might not do.
func (d *demand) needsLocation() bool {
	return d.located || len(d.reaches) > 0 ||
		slices.ContainsFunc(d.matched, func(t *podTerm) bool { return slices.Contains(locationKeys, t.key) })
}

// handOut turns seats into pods: each call gives the demand's next pod.
func (d *demand) handOut() *Pod {
	pod := d.pods[0]
	d.pods = d.pods[1:]
	return pod
}
