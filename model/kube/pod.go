package kube

import (
	"regexp"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	resourcehelper "k8s.io/component-helpers/resource"
	scheduling "k8s.io/component-helpers/scheduling/corev1"

	"github.com/lotse-k8s/lotse/label"
)

// Pod is the little that the model reads of a pod. The agent holds one for every
// pod in the cluster, so it stays small.
type Pod struct {
	Namespace string
	Name      string
	UID       string
	Node      string
	Labels    map[string]string
	// Owner is the name of its controller, which its replicas share.
	Owner    string
	Requests Amounts
	// Claims holds "<namespace>/<name>" of each PersistentVolumeClaim that it mounts.
	Claims []string
	// Deadline is when a pod that is being deleted should be gone. It is zero for any other.
	Deadline time.Time
	// Resident pods, of a DaemonSet or a static manifest, belong to their node and are never evicted.
	Resident bool
	Finished bool
	// Unready is true while it starts, or fails its readiness probe.
	Unready bool
	// OnHostNetwork is true of a pod that has no network of its own.
	OnHostNetwork bool
	// HoldsNode is true for a pod that asks not to be disrupted.
	HoldsNode bool
	// Unschedulable is true for a pod that the scheduler found no node for, and that is worth a new one.
	Unschedulable bool

	// Queued is true if the scheduler has yet to look at it.
	Queued bool
	// LacksClaim is true if the scheduler waits for a PersistentVolumeClaim, which no new node can supply.
	LacksClaim bool
	// Created and IgnoresCordon tell a pod that has come back to a node during its drain.
	Created       time.Time
	IgnoresCordon bool
	Anchor        Anchor
	Constraints   Constraints
}

// PodFrom keeps what the model reads of a pod.
func PodFrom(pod *corev1.Pod) *Pod {
	owner := metav1.GetControllerOf(pod)
	_, mirror := pod.Annotations[corev1.MirrorPodAnnotationKey]
	kept := &Pod{
		Namespace: pod.Namespace,
		Name:      pod.Name,
		UID:       string(pod.UID),
		Node:      pod.Spec.NodeName,
		Labels:    pod.Labels,
		Requests:  AmountsOf(resourcehelper.PodRequests(pod, resourcehelper.PodResourcesOptions{})),
		Claims:    claimsOf(pod),
		Resident:  mirror || owner != nil && owner.Kind == "DaemonSet",
		Finished:  pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed,
		HoldsNode: pod.Annotations[label.DoNotDisrupt] == "true",
	}
	kept.Anchor, kept.Constraints = AnchorOf(pod), constraintsOf(pod, kept.Resident)
	kept.Created, kept.IgnoresCordon = pod.CreationTimestamp.Time, slices.ContainsFunc(pod.Spec.Tolerations, toleratesCordon)
	kept.OnHostNetwork = pod.Spec.HostNetwork
	kept.Unready = pod.Status.Phase == corev1.PodPending || slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
		return c.Type == corev1.PodReady && c.Status != corev1.ConditionTrue
	})
	if owner != nil {
		kept.Owner = owner.Name
	}
	kept.readVerdict(pod)
	if pod.DeletionTimestamp != nil {
		kept.Deadline = pod.DeletionTimestamp.Time
	}
	return kept
}

func toleratesCordon(t corev1.Toleration) bool {
	return (t.Key == "" || t.Key == corev1.TaintNodeUnschedulable) && (t.Effect == "" || t.Effect == corev1.TaintEffectNoSchedule)
}

// expendable is the priority below which a pod only uses spare room, as with cluster-autoscaler.
const expendable = -10

var missingClaim = regexp.MustCompile(`unbound immediate PersistentVolumeClaims|persistentvolumeclaim "[^"]*" (not found|is being deleted)`)

// readVerdict notes what the scheduler has said of a pod without a node. One that is preempting others has a node in view.
func (p *Pod) readVerdict(pod *corev1.Pod) {
	if p.Node != "" || pod.Status.NominatedNodeName != "" || scheduling.PodPriority(pod) < expendable {
		return
	}
	i := slices.IndexFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool { return c.Type == corev1.PodScheduled })
	if p.Queued = i < 0; p.Queued {
		return
	}
	verdict := pod.Status.Conditions[i]
	p.Unschedulable = verdict.Status == corev1.ConditionFalse && verdict.Reason == corev1.PodReasonUnschedulable
	p.LacksClaim = missingClaim.MatchString(verdict.Message)
}

// Anchor is what keeps the autoscaler from evicting a pod.
type Anchor uint8

const (
	NoAnchor Anchor = iota
	NotSafeToEvict
	NoController
	LocalFiles
)

func AnchorOf(pod *corev1.Pod) Anchor {
	switch safe := pod.Annotations[label.SafeToEvict]; {
	case safe == "true":
		return NoAnchor
	case safe == "false", safe == "on-completion":
		return NotSafeToEvict
	case metav1.GetControllerOf(pod) == nil:
		return NoController
	case keepsFiles(pod):
		return LocalFiles
	}
	return NoAnchor
}

// keepsFiles excuses the emptyDirs in kube-system: the add-ons keep only sockets and
// scratch files there, and each would otherwise hold a node for ever.
func keepsFiles(pod *corev1.Pod) bool {
	excused := strings.Split(pod.Annotations[label.SafeToEvictVolumes], ",")
	return slices.ContainsFunc(pod.Spec.Volumes, func(v corev1.Volume) bool {
		onDisk := v.EmptyDir != nil && v.EmptyDir.Medium != corev1.StorageMediumMemory && pod.Namespace != metav1.NamespaceSystem
		return (onDisk || v.HostPath != nil) && !slices.Contains(excused, v.Name)
	})
}

func claimsOf(pod *corev1.Pod) []string {
	var claims []string
	for _, volume := range pod.Spec.Volumes {
		switch {
		case volume.PersistentVolumeClaim != nil:
			claims = append(claims, pod.Namespace+"/"+volume.PersistentVolumeClaim.ClaimName)
		case volume.Ephemeral != nil:
			claims = append(claims, pod.Namespace+"/"+pod.Name+"-"+volume.Name)
		}
	}
	return claims
}

// String returns "<namespace>/<name>".
func (p *Pod) String() string { return p.Namespace + "/" + p.Name }

// Movable reports whether the pod has to leave before its node can.
func (p *Pod) Movable() bool { return !p.Resident && !p.Finished }

// Lasting reports whether the pod holds its room, and is not about to give it up.
func (p *Pod) Lasting() bool { return !p.Finished && p.Deadline.IsZero() }

// Workload reports whether the pod would need another node if its own went.
func (p *Pod) Workload() bool { return p.Movable() && p.Lasting() }

// Bare reports whether the pod has no controller, so that nothing would start it again.
func (p *Pod) Bare() bool { return p.Owner == "" }

// Anchored reports whether the pod keeps the autoscaler from removing its node.
func (p *Pod) Anchored() bool { return p.Movable() && p.Anchor != NoAnchor }

// Requested is what those of the pods ask for that would need another node if theirs went.
func Requested(pods []*Pod) (sum Amounts) {
	for _, pod := range pods {
		if pod.Workload() {
			sum = sum.Plus(pod.Requests, 1)
			sum.Pods++
		}
	}
	return sum
}
