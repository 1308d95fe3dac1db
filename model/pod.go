package model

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
	Requests  Amounts
	// Claims holds "<namespace>/<name>" of each PersistentVolumeClaim that it mounts.
	Claims []string
	// Deadline is when a pod that is being deleted should be gone. It is zero for any other.
	Deadline time.Time
	// Resident pods, of a DaemonSet or a static manifest, belong to their node and are never evicted.
	Resident bool
	Finished bool
	// HoldsNode is true for a pod that asks not to be disrupted.
	HoldsNode bool
	// Unschedulable is true for a pod that the scheduler found no node for, and that is worth a new one.
	Unschedulable bool

	// queued is true if the scheduler has yet to look at it.
	queued bool
	// lacksClaim is true if the scheduler waits for a PersistentVolumeClaim, which no new node can supply.
	lacksClaim bool
	// created and ignoresCordon tell a pod that has come back to a node during its drain.
	created       time.Time
	ignoresCordon bool
	anchor        anchor
	constraints   constraints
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
		Requests:  amountsOf(resourcehelper.PodRequests(pod, resourcehelper.PodResourcesOptions{})),
		Claims:    claimsOf(pod),
		Resident:  mirror || owner != nil && owner.Kind == "DaemonSet",
		Finished:  pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed,
		HoldsNode: pod.Annotations[label.DoNotDisrupt] == "true",
	}
	kept.anchor, kept.constraints = anchorOf(pod), constraintsOf(pod, kept.Resident)
	kept.created, kept.ignoresCordon = pod.CreationTimestamp.Time, slices.ContainsFunc(pod.Spec.Tolerations, toleratesCordon)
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
	if p.queued = i < 0; p.queued {
		return
	}
	verdict := pod.Status.Conditions[i]
	p.Unschedulable = verdict.Status == corev1.ConditionFalse && verdict.Reason == corev1.PodReasonUnschedulable
	p.lacksClaim = missingClaim.MatchString(verdict.Message)
}

// anchor is what keeps the autoscaler from evicting a pod.
type anchor uint8

const (
	noAnchor anchor = iota
	notSafeToEvict
	noController
	localFiles
)

func anchorOf(pod *corev1.Pod) anchor {
	switch safe := pod.Annotations[label.SafeToEvict]; {
	case safe == "true":
		return noAnchor
	case safe == "false", safe == "on-completion":
		return notSafeToEvict
	case metav1.GetControllerOf(pod) == nil:
		return noController
	case keepsFiles(pod):
		return localFiles
	}
	return noAnchor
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

// movable reports whether the pod has to leave before its node can.
func (p *Pod) movable() bool { return !p.Resident && !p.Finished }

// lasting reports whether the pod holds its room, and is not about to give it up.
func (p *Pod) lasting() bool { return !p.Finished && p.Deadline.IsZero() }

// Amounts are quantities of what a node has and a pod requests.
type Amounts struct {
	MilliCPU int64
	Memory   int64
	Disk     int64
	Pods     int64
	// volumes counts attached Hetzner volumes. Kubernetes keeps that limit elsewhere, so only the fit sets it.
	volumes int64
}

func (a Amounts) plus(b Amounts, times int64) Amounts {
	return Amounts{
		MilliCPU: a.MilliCPU + times*b.MilliCPU,
		Memory:   a.Memory + times*b.Memory,
		Disk:     a.Disk + times*b.Disk,
		Pods:     a.Pods + times*b.Pods,
		volumes:  a.volumes + times*b.volumes,
	}
}

func (a *Amounts) covers(b *Amounts) bool {
	return a.MilliCPU >= b.MilliCPU && a.Memory >= b.Memory && a.Pods >= b.Pods && a.Disk >= b.Disk && a.volumes >= b.volumes
}

// shares are the fractions of a node's CPU, memory, disk, pods and volumes.
type shares [5]float64

func (a Amounts) sharesOf(whole Amounts) shares {
	of := func(part, whole int64) float64 { return float64(part) / float64(max(whole, 1)) }
	return shares{
		of(a.MilliCPU, whole.MilliCPU), of(a.Memory, whole.Memory), of(a.Disk, whole.Disk),
		of(a.Pods, whole.Pods), of(a.volumes, whole.volumes),
	}
}

func (s shares) largest() float64 { return max(s[0], s[1], s[2], s[3], s[4]) }

func amountsOf(list corev1.ResourceList) Amounts {
	return Amounts{
		MilliCPU: list.Cpu().MilliValue(),
		Memory:   list.Memory().Value(),
		Disk:     list.StorageEphemeral().Value(),
		Pods:     list.Pods().Value(),
	}
}
