package model

import (
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	resourcehelper "k8s.io/component-helpers/resource"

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
	if pod.DeletionTimestamp != nil {
		kept.Deadline = pod.DeletionTimestamp.Time
	}
	return kept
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

// Amounts are quantities of what a node has and a pod requests.
type Amounts struct {
	MilliCPU int64
	Memory   int64
	Disk     int64
	Pods     int64
}

func amountsOf(list corev1.ResourceList) Amounts {
	return Amounts{
		MilliCPU: list.Cpu().MilliValue(),
		Memory:   list.Memory().Value(),
		Disk:     list.StorageEphemeral().Value(),
		Pods:     list.Pods().Value(),
	}
}
