package world

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/lotse-k8s/lotse/label"
	"github.com/lotse-k8s/lotse/model"
	"github.com/lotse-k8s/lotse/model/edit"
	"github.com/lotse-k8s/lotse/model/plan"
)

var _ = add(subject{
	commands: map[string]command{
		"scaler": (*World).scaleExternally, // scaler web 2, -1 or c-web-1: cluster-autoscaler grows, shrinks or deletes
	},
	checkChoice: (*World).checkScaleDown,
	mismatch:    (*World).scalingMismatch,
})

// quirks are what an app can do to an autoscaler.
type quirks struct {
	// Unsafe pods are not safe to evict.
	Unsafe bool
	// Bare pods have no controller, so one that has gone is not made again.
	Bare bool
	// Claiming pods have a resource claim, which only the scheduler can judge.
	Claiming bool
	// PerNode, if set, is a limit that the scheduler keeps and the pods do not show.
	PerNode *int
	// Tolerant pods tolerate every taint, and so a cordon.
	Tolerant bool
	// Metrics pods are k3s's metrics-server.
	Metrics bool
}

func (q quirks) apply(pod *corev1.Pod) {
	if q.Unsafe {
		metav1.SetMetaDataAnnotation(&pod.ObjectMeta, label.SafeToEvict, "false")
	}
	if q.Bare {
		pod.OwnerReferences = nil
	}
	if q.Tolerant {
		pod.Spec.Tolerations = []corev1.Toleration{{Operator: corev1.TolerationOpExists}}
	}
	if q.Metrics {
		pod.Namespace, pod.Labels["k8s-app"] = metav1.NamespaceSystem, "metrics-server"
	}
	if q.Claiming {
		pod.Spec.ResourceClaims = []corev1.PodResourceClaim{{Name: "device"}}
	}
}

func (a *app) fullOn(node string) bool {
	return a.PerNode != nil && len(slices.DeleteFunc(slices.Clone(a.pods), func(p *corev1.Pod) bool { return p.Spec.NodeName != node })) >= *a.PerNode
}

func (w *World) budgets() (budgets []*policyv1.PodDisruptionBudget) {
	for _, a := range w.apps {
		name := metav1.ObjectMeta{Namespace: "default", Name: a.name}
		if a.isDNS() {
			if name = (metav1.ObjectMeta{Namespace: metav1.NamespaceSystem, Name: "lotse-coredns"}); a.MinAvailable == 0 {
				continue
			}
		}
		budgets = append(budgets, &policyv1.PodDisruptionBudget{
			ObjectMeta: name,
			Spec: policyv1.PodDisruptionBudgetSpec{
				Selector: &metav1.LabelSelector{MatchLabels: map[string]string{"app": a.name}}, MinAvailable: new(intstr.FromInt(a.MinAvailable)),
			},
			Status: policyv1.PodDisruptionBudgetStatus{
				DisruptionsAllowed: int32(max(0, w.available(a)-a.MinAvailable)), ExpectedPods: int32(len(a.pods)), DesiredHealthy: int32(a.MinAvailable),
			},
		})
	}
	return budgets
}

func (w *World) tellPodEvents(pass *plan.Pass) {
	for _, event := range pass.Events() {
		if event.Kind == "Pod" && !w.inCrashLoop() {
			w.tell(event.Name, "%s: %s", event.Reason, event.Message)
		}
	}
}

// scaleExternally writes the status as an agent does for cluster-autoscaler.
func (w *World) scaleExternally(args string) error {
	name, what, _ := strings.Cut(args, " ")
	edited := w.cluster.DeepCopy()
	group, err := edit.FindNodeGroup(edited, name)
	switch delta, _ := strconv.Atoi(what); {
	case err != nil:
	case delta > 0:
		err = group.Increase(delta, w.catalog)
	case delta < 0:
		err = group.Decrease(delta, w.now)
	case w.pick(what) != nil:
		err = group.Delete([]string{"hcloud://" + w.pick(what).ID}, w.now)
	default:
		err = group.Delete([]string{"lotse://" + what}, w.now)
	}
	if err != nil {
		w.tell("scaler", "%v", err)
		return nil
	}
	w.tellChanges(&w.cluster.Status, &edited.Status)
	for _, n := range edited.Status.NodeSet(name).Nodes {
		if !staying(n) && w.recorded(n.Name, inServicePhases...) {
			w.departures[n.Name] = &departure{voluntary: true, byScaler: true}
		}
	}
	w.cluster = edited
	w.version++
	for _, instance := range group.Instances() {
		if instance.OutOfStock {
			w.tell("scaler", "%s is out of resources", instance.ID)
		}
	}
	return nil
}

func scaledDown(n *model.NodeStatus) bool {
	return n.Phase() != model.Deleted && (n.LeavesBy == model.CauseAutoscaler || n.LeavesBy == model.CauseConsolidation)
}

// scalingDown reports whether the autoscaler has found a node unneeded. A new agent may, where the old one held back.
func (w *World) scalingDown() bool {
	return slices.ContainsFunc(w.cluster.Status.NodeSets, func(set *model.NodeSetStatus) bool {
		return slices.ContainsFunc(set.Nodes, func(n *model.NodeStatus) bool {
			return scaledDown(n) || n.Waits.Unneeded()
		})
	})
}

// checkScaleDown judges the autoscaler's removal of a node that is well.
func (w *World) checkScaleDown(_ *model.NodeSetStatus, n *model.NodeStatus) {
	if !scaledDown(n) {
		return
	}
	for _, a := range w.apps {
		for _, pod := range a.pods {
			switch {
			case pod.Spec.NodeName != n.Name || pod.DeletionTimestamp != nil:
			case pod.Annotations[label.SafeToEvict] == "false":
				w.violate("%s is scaled down under %s, which is not safe to evict", n.Name, pod.Name)
			case a.PerNode == nil && !w.hasRoomElsewhere(a, pod): // Nobody can see that limit.
				w.violate("%s is scaled down under %s, which fits on no other node", n.Name, pod.Name)
			}
		}
	}
}

func (w *World) hasRoomElsewhere(a *app, pod *corev1.Pod) bool {
	_, used := w.usage(func(other *corev1.Pod) bool { return other.DeletionTimestamp == nil })
	asMade := *a
	asMade.Set = pod.Spec.NodeSelector[label.NodeSet]
	for _, node := range w.nodes {
		if node.Name != pod.Spec.NodeName && (w.fits(&asMade, node) || a.isDNS() && takesDNS(node)) && hasRoom(node, used, pod) { // Its spread changes as nodes go.
			return true
		}
	}
	return false
}

// checkCordon judges the first thing that is done to a node which cluster-autoscaler has removed.
func (w *World) checkCordon(name string) {
	if d := w.departures[name]; d != nil && d.byScaler && w.wellAllAlong(w.serverOf(name)) && !w.stale() {
		w.checkNotHeld(name, "is cordoned for cluster-autoscaler")
		w.checkKeepsData(name)
	}
}

// scalingMismatch finds an autoscaled set that keeps an empty server, or keeps a plain pod waiting.
func (w *World) scalingMismatch(spec *model.ClusterSpec) string {
	for _, set := range spec.NodeSets {
		bounds := set.Autoscaling
		if bounds == nil || bounds.External {
			continue
		}
		servers := slices.DeleteFunc(slices.Clone(w.servers), func(s *server) bool { return !ours(s.Labels) || s.Labels[label.NodeSet] != set.Name })
		idle := slices.ContainsFunc(servers, func(s *server) bool {
			return len(w.podsOn(s.node)) == 0 && w.nodes[s.node] != nil && w.nodes[s.node].Annotations[label.ScaleDownDisabled] == ""
		})
		if idle && len(servers) > int(bounds.Min) && bounds.ScaleDownAfter != nil && bounds.Spare == nil {
			return fmt.Sprintf("set %s keeps an empty server", set.Name)
		}
		waiting := slices.ContainsFunc(w.apps, func(a *app) bool {
			return a.PerNode == nil && a.Set == set.Name && slices.ContainsFunc(a.pods, func(p *corev1.Pod) bool {
				return p.Spec.NodeName == "" && slices.ContainsFunc(append([]string{set.ServerType}, set.ServerTypes...), func(name string) bool {
					t := w.catalog.ServerTypes[name]
					return milliCPUOf(p) <= 900*int64(t.Cores) && (a.Arch == "" || (a.Arch == "arm64") == (t.Architecture == "arm"))
				})
			})
		})
		if waiting && len(servers) < int(bounds.Max) && spec.Autoscaling.MaxMonthlyCost == nil {
			return fmt.Sprintf("set %s does not grow for its pending pods", set.Name)
		}
	}
	return ""
}

func typesOf(set *model.NodeSetSpec) []string {
	return slices.Concat([]string{set.ServerType}, set.FallbackServerTypes, set.ServerTypes)
}
