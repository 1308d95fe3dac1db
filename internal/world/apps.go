package world

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/lotse-k8s/lotse/label"
	"github.com/lotse-k8s/lotse/model/kube"
)

// app is a Deployment with its disruption budget and its volume. Scripts set the exported fields.
type app struct {
	Replicas     int
	MinAvailable int
	// Set, if not empty, is the node set that its pods select.
	Set       string
	MilliCPU  int64
	MemoryMiB int64
	// Arch, if not empty, is the architecture that its pods select.
	Arch string
	// Volume is a location, or the disk of the node that the pod first lands on: "local" is tied to it by
	// its hostname, and "labelled" by a storage driver's own label.
	Volume string
	Hold   bool
	quirks

	name string
	// disk is the node that holds its local volume.
	disk   string
	serial int
	pods   []*corev1.Pod
	cache  map[podState]*kube.Pod
}

// podState is all that changes of a pod.
type podState struct {
	pod      *corev1.Pod
	node     string
	stopping bool
}

// cached returns a pod as an informer holds it.
func (a *app) cached(pod *corev1.Pod) *kube.Pod {
	state := podState{pod, pod.Spec.NodeName, pod.DeletionTimestamp != nil}
	if a.cache[state] == nil {
		a.cache[state] = kube.PodFrom(pod)
	}
	return a.cache[state]
}

func (a *app) claim() string { return "default/" + a.name }

func (a *app) newPod() *corev1.Pod {
	a.serial++
	pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{
		Namespace: "default", Name: fmt.Sprintf("%s-%d", a.name, a.serial), Labels: map[string]string{"app": a.name},
		OwnerReferences: []metav1.OwnerReference{{Kind: "ReplicaSet", Name: a.name, Controller: new(true)}},
	}}
	pod.Spec.Containers = []corev1.Container{{Resources: corev1.ResourceRequirements{
		Requests: corev1.ResourceList{corev1.ResourceCPU: *resource.NewMilliQuantity(a.MilliCPU, resource.DecimalSI)},
	}}}
	if a.MemoryMiB > 0 {
		pod.Spec.Containers[0].Resources.Requests[corev1.ResourceMemory] = *resource.NewQuantity(a.MemoryMiB<<20, resource.BinarySI)
	}
	pod.Status.Conditions = []corev1.PodCondition{{Type: corev1.PodScheduled, Status: corev1.ConditionFalse, Reason: corev1.PodReasonUnschedulable}}
	if a.Set != "" {
		pod.Spec.NodeSelector = map[string]string{label.NodeSet: a.Set}
	}
	if a.Arch != "" {
		pod.Spec.NodeSelector = label.Edited(pod.Spec.NodeSelector, map[string]string{corev1.LabelArchStable: a.Arch}, nil)
	}
	if a.Hold {
		pod.Annotations = map[string]string{label.DoNotDisrupt: "true"}
	}
	if a.Volume != "" {
		pod.Spec.Volumes = []corev1.Volume{{VolumeSource: corev1.VolumeSource{
			PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: a.name},
		}}}
	}
	if a.apply(pod); a.isDNS() {
		asCoreDNS(pod)
	}
	return pod
}

// available counts the pods that a disruption budget would.
func (w *World) available(a *app) (count int) {
	for _, pod := range a.pods {
		if pod.DeletionTimestamp == nil && holds(w.nodes[pod.Spec.NodeName], readyCondition) {
			count++
		}
	}
	return count
}

func (w *World) tickApps() {
	for _, a := range w.apps {
		before := len(a.pods)
		if a.pods = slices.DeleteFunc(a.pods, w.podHasGone); len(a.pods) != before {
			w.kube = nil
		}
		w.scale(a)
		var refused *corev1.Pod
		for _, pod := range a.pods {
			if pod.Spec.NodeName == "" && (refused == nil || (requests{}).plus(refused) != (requests{}).plus(pod)) {
				if w.schedule(a, pod); pod.Spec.NodeName == "" {
					refused = pod // Its likes would fare no better.
				}
			}
		}
	}
}

func (w *World) podHasGone(pod *corev1.Pod) bool {
	node := w.nodes[pod.Spec.NodeName]
	switch {
	case pod.Spec.NodeName == "":
		return pod.DeletionTimestamp != nil
	case node == nil:
		return true
	case !holds(node, readyCondition):
		return slices.ContainsFunc(node.Spec.Taints, func(t corev1.Taint) bool { return t.Key == label.OutOfServiceTaint })
	}
	return pod.DeletionTimestamp != nil && w.passed(pod.DeletionTimestamp.Time) && w.silent[node.Name].IsZero()
}

func (w *World) scale(a *app) {
	var count int
	for _, pod := range w.lastToGoFirst(a) {
		// A pod with a volume is not made again until the old one is gone, as in a StatefulSet.
		if pod.DeletionTimestamp == nil || a.Volume != "" {
			if count++; count > a.Replicas {
				w.stop(pod)
			}
		}
	}
	for ; count < a.Replicas && (!a.Bare || a.serial < a.Replicas); count++ {
		pod := a.newPod()
		pod.CreationTimestamp = metav1.NewTime(w.now.Truncate(time.Second)) // as the API stores it
		a.pods, w.kube = append(a.pods, pod), nil
	}
}

func (w *World) stop(pod *corev1.Pod) {
	if pod.DeletionTimestamp == nil {
		pod.DeletionTimestamp, w.kube = new(metav1.NewTime(w.now.Add(stopTime))), nil
		w.passed(pod.DeletionTimestamp.Time)
	}
}

func milliCPUOf(pod *corev1.Pod) int64 {
	return pod.Spec.Containers[0].Resources.Requests.Cpu().MilliValue()
}

// requests are what the scheduler counts.
type requests struct{ milliCPU, memory int64 }

func (r requests) plus(pod *corev1.Pod) requests {
	return requests{r.milliCPU + milliCPUOf(pod), r.memory + pod.Spec.Containers[0].Resources.Requests.Memory().Value()}
}

func hasRoom(node *corev1.Node, used map[string]requests, pod *corev1.Pod) bool {
	taken, all := used[node.Name].plus(pod), node.Status.Allocatable
	return taken.milliCPU <= all.Cpu().MilliValue() && taken.memory <= all.Memory().Value()
}

// usage counts the pods on each node, and what they ask for.
func (w *World) usage(counts func(*corev1.Pod) bool) (load map[string]int, used map[string]requests) {
	load, used = map[string]int{}, map[string]requests{}
	for _, a := range w.apps {
		for _, pod := range a.pods {
			if counts(pod) {
				load[pod.Spec.NodeName]++
				used[pod.Spec.NodeName] = used[pod.Spec.NodeName].plus(pod)
			}
		}
	}
	return load, used
}

func anyPod(*corev1.Pod) bool { return true }

// schedule puts a pod on the node that has the fewest pods among those that fit.
func (w *World) schedule(a *app, pod *corev1.Pod) {
	load, used := w.usage(anyPod)
	fitting := slices.DeleteFunc(slices.Collect(maps.Values(w.nodes)), func(node *corev1.Node) bool {
		return !w.fits(a, node) || !hasRoom(node, used, pod)
	})
	if len(fitting) == 0 {
		return
	}
	node := slices.MinFunc(fitting, func(a, b *corev1.Node) int {
		return cmp.Or(cmp.Compare(w.freeShare(b, used, pod), w.freeShare(a, used, pod)), load[a.Name]-load[b.Name], cmp.Compare(a.Name, b.Name))
	})
	pod.Spec.NodeName, pod.Status.Conditions, w.kube = node.Name, nil, nil
	if node.Spec.Unschedulable {
		metav1.SetMetaDataAnnotation(&pod.ObjectMeta, cameBack, "true")
	}
	if a.onDisk() && a.disk == "" {
		key, value := corev1.LabelHostname, node.Name
		if a.disk = node.Name; a.Volume == "labelled" {
			key, value = diskLabel, "disk-of-"+node.Name
			node.Labels = maps.Clone(node.Labels)
			node.Labels[key] = value
		}
		w.addVolume(a, key, value)
	}
}

const diskLabel = "openebs.io/nodeid"

func (a *app) onDisk() bool { return a.Volume == "local" || a.Volume == "labelled" }

func (w *World) fits(a *app, node *corev1.Node) bool {
	volume := w.volumes[a.claim()]
	switch {
	case a.isDNS():
		return takesDNS(node) && w.spreads(a, node)
	case !holds(node, readyCondition) || !a.Tolerant && (node.Spec.Unschedulable || len(node.Spec.Taints) > 0):
		return false
	case len(node.Finalizers) == 0 && node.Labels[label.ControlPlane] != "":
		return false // The first server is untainted for a moment, before anyone deploys anything.
	case a.Set != "" && node.Labels[label.NodeSet] != a.Set, a.Arch != "" && node.Labels[corev1.LabelArchStable] != a.Arch, a.fullOn(node.Name):
		return false
	case volume == nil:
		return true
	}
	return a.disk == node.Name || a.Volume == node.Labels[label.VolumeLocation]
}

func (w *World) addVolume(a *app, key, value string) {
	w.kube = nil
	w.volumes[a.claim()] = kube.VolumeFrom(&corev1.PersistentVolume{
		ObjectMeta: metav1.ObjectMeta{Name: "pv-" + a.name},
		Spec: corev1.PersistentVolumeSpec{
			ClaimRef: &corev1.ObjectReference{Namespace: "default", Name: a.name},
			NodeAffinity: &corev1.VolumeNodeAffinity{Required: &corev1.NodeSelector{NodeSelectorTerms: []corev1.NodeSelectorTerm{{
				MatchExpressions: []corev1.NodeSelectorRequirement{{Key: key, Operator: corev1.NodeSelectorOpIn, Values: []string{value}}},
			}}}},
		},
	})
}

// undrained excuses the pods that were put on the node in spite of its cordon. Waiting for those would only bring the next.
func (w *World) undrained(node string) bool {
	return slices.ContainsFunc(w.podsOn(node), func(pod *corev1.Pod) bool { return pod.Annotations[cameBack] == "" })
}

// cameBack is the world's own note on such a pod.
const cameBack = "world/came-back"

func (w *World) podsOn(node string) (pods []*corev1.Pod) {
	for _, a := range w.apps {
		for _, pod := range a.pods {
			if pod.Spec.NodeName == node {
				pods = append(pods, pod)
			}
		}
	}
	return pods
}
