package fit

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/lotse-k8s/lotse/label"
	"github.com/lotse-k8s/lotse/model/kube"
)

// volumesPerServer is how many volumes Hetzner attaches to one server.
const volumesPerServer = 16

// Layout is a scratch copy of the cluster, on which pods are placed as the scheduler could place them.
type Layout struct {
	kube     *kube.Cluster
	Nodes    []*Node
	Needs    map[kube.Constraints]*needs
	terms    termIndex
	surveyed []*spreadTerm
}

// NewLayout starts without nodes. It reads every pod's terms first, because each must count all pods.
func NewLayout(known *kube.Cluster) *Layout {
	l := &Layout{kube: known, Needs: map[kube.Constraints]*needs{}, terms: termIndex{byLabel: map[[2]string][]*podTerm{}}}
	for _, pods := range known.Pods {
		l.learn(pods)
	}
	l.learn(known.DaemonSets)
	return l
}

func (l *Layout) learn(pods []*kube.Pod) {
	for _, pod := range pods {
		if l.Needs[pod.Constraints] != nil {
			continue
		}
		n := needsOf(pod.Constraints)
		l.Needs[pod.Constraints] = n
		for _, t := range slices.Concat(n.avoids, n.joins) {
			l.terms.add(t)
		}
		for _, s := range n.spreads {
			l.terms.add(s.podTerm)
		}
	}
}

// AddNode adds a Node as it is, with its pods.
func (l *Layout) AddNode(node *kube.Node) *Node {
	b := &Node{
		Name:    cmp.Or(node.Labels[corev1.LabelHostname], node.Name),
		node:    &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: node.Name, Labels: node.Labels}, Spec: corev1.NodeSpec{Taints: node.Taints}},
		devices: node.Devices,
		holds:   node.Name,
		room:    node.Allocatable,
		Free:    node.Allocatable,
		Shut:    !node.Ready || node.Cordoned || node.Deleted,
	}
	b.Free.Volumes = volumesPerServer
	l.add(b)
	l.OccupyWith(b, l.kube.Pods[node.Name], (*kube.Pod).Lasting, 1)
	// The scheduler does not mind a shortage of something that a pod does not ask for.
	b.Free.MilliCPU, b.Free.Memory, b.Free.Disk = max(b.Free.MilliCPU, 0), max(b.Free.Memory, 0), max(b.Free.Disk, 0)
	b.Free.Volumes = max(b.Free.Volumes, 0)
	return b
}

// AddComing adds a node as it will be once its labels and DaemonSet pods have arrived.
func (l *Layout) AddComing(name string, s *Shape) *Node {
	b := s.NewNode(name)
	b.holds = name
	l.add(b)
	l.OccupyWith(b, l.kube.Pods[name], (*kube.Pod).Workload, 1)
	return b
}

// OccupyWith counts those of the pods that keep picks into (1) or out of (-1) a node.
func (l *Layout) OccupyWith(b *Node, pods []*kube.Pod, keep func(*kube.Pod) bool, change int) {
	var d Demand
	for _, pod := range pods {
		if keep(pod) {
			d.needs, d.Size, d.matched = l.Needs[pod.Constraints], l.sizeOf(pod), l.terms.matching(d.matched[:0], pod)
			b.occupy(&d, change)
		}
	}
}

func (l *Layout) add(b *Node) {
	l.Nodes = append(l.Nodes, b)
	l.Cover(b, 1)
}

// Cover counts a node into (1) or out of (-1) the domains of the spreads.
func (l *Layout) Cover(b *Node, change int) {
	if b.gone && change < 0 {
		return
	}
	b.gone = change < 0
	for _, s := range l.surveyed {
		s.cover(b, change)
	}
}

// sizeOf takes a claim that is not bound yet for a Hetzner volume, the default class.
func (l *Layout) sizeOf(pod *kube.Pod) kube.Amounts {
	size := pod.Requests
	size.Pods = 1
	for _, claim := range pod.Claims {
		if volume := l.kube.Volumes[claim]; volume == nil || attachedByHetzner(volume) {
			size.Volumes++
		}
	}
	return size
}

func attachedByHetzner(v *kube.Volume) bool {
	return v.Reach != nil && slices.ContainsFunc(v.Reach.NodeSelectorTerms, func(term corev1.NodeSelectorTerm) bool {
		return slices.ContainsFunc(term.MatchExpressions, func(r corev1.NodeSelectorRequirement) bool { return r.Key == label.VolumeLocation })
	})
}

// Demand is a group of pods that the fit cannot tell apart.
type Demand struct {
	*needs
	Size kube.Amounts
	// reaches select the nodes that can use the pods' volumes.
	reaches []*corev1.NodeSelector
	// matched are the terms, anyone's, that count these pods.
	matched []*podTerm
	Pods    []*kube.Pod
	// Left is how many have no node.
	Left int
	// IsRoom is true of one that stands for free room, and has no pods.
	IsRoom bool
	// worth is the least that one pod's share of a new server costs.
	worth float64
}

// Demands groups pods, the largest first. The order of the pods does not matter.
func (l *Layout) Demands(pods []*kube.Pod) []*Demand {
	type likeness struct {
		needs *needs
		size  kube.Amounts
		rest  string
	}
	var all []*Demand
	alike := map[likeness]*Demand{}
	for _, pod := range slices.SortedFunc(slices.Values(pods), LargestFirst) {
		own := l.demandOf(pod)
		key := likeness{own.needs, own.Size, own.signature()}
		d := alike[key]
		if d == nil {
			d = new(own)
			alike[key], all = d, append(all, d)
		}
		d.Pods = append(d.Pods, pod)
		d.Left++
	}
	return all
}

// LargestFirst orders pods by their requests, and then by name.
func LargestFirst(a, b *kube.Pod) int {
	return cmp.Or(
		cmp.Compare(b.Requests.MilliCPU, a.Requests.MilliCPU), cmp.Compare(b.Requests.Memory, a.Requests.Memory),
		cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name))
}

func (l *Layout) demandOf(pod *kube.Pod) Demand {
	d := Demand{needs: l.Needs[pod.Constraints], Size: l.sizeOf(pod), matched: l.terms.matching(nil, pod)}
	for _, claim := range pod.Claims {
		if volume := l.kube.Volumes[claim]; volume != nil && volume.Reach != nil {
			d.reaches = append(d.reaches, volume.Reach)
		}
	}
	return d
}

func (d *Demand) signature() string {
	var text strings.Builder
	for _, t := range d.matched {
		text.WriteString(strconv.Itoa(t.id) + " ")
	}
	for _, reach := range d.reaches {
		text.WriteString(reach.String())
	}
	return text.String()
}

// NeedsLocation reports whether a server in another location might not do.
func (d *Demand) NeedsLocation() bool {
	return d.located || len(d.reaches) > 0 ||
		slices.ContainsFunc(d.matched, func(t *podTerm) bool { return slices.Contains(locationKeys, t.key) })
}

// HandOut turns seats into pods: each call gives the demand's next pod.
func (d *Demand) HandOut() *kube.Pod {
	pod := d.Pods[0]
	d.Pods = d.Pods[1:]
	return pod
}
