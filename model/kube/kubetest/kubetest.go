// Package kubetest makes pods and Nodes for tests.
package kubetest

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/yaml"

	"github.com/lotse-k8s/lotse/label"
	"github.com/lotse-k8s/lotse/model/kube"
)

// Replicas makes unschedulable pods labelled app=<app>, from the fields of a pod's spec in YAML.
func Replicas(t testing.TB, app string, count int, cpu, spec string) []*kube.Pod {
	t.Helper()
	var pods []*kube.Pod
	template := PendingPod(t, app, cpu, spec)
	for i := range count {
		template.Name = fmt.Sprintf("%s-%d", app, i)
		template.UID = types.UID(template.Name)
		pods = append(pods, kube.PodFrom(template))
	}
	return pods
}

func PendingPod(t testing.TB, app, cpu, spec string) *corev1.Pod {
	t.Helper()
	pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{
		Namespace: "default", Name: app, Labels: map[string]string{"app": app},
		OwnerReferences: []metav1.OwnerReference{{Kind: "ReplicaSet", Name: app, Controller: new(true)}},
	}}
	require.NoError(t, yaml.UnmarshalStrict([]byte("{"+spec+"}"), &pod.Spec))
	var main corev1.Container
	require.NoError(t, yaml.UnmarshalStrict([]byte("resources: {requests: {cpu: "+cpu+"}}"), &main))
	pod.Spec.Containers = append(pod.Spec.Containers, main)
	pod.Status.Conditions = []corev1.PodCondition{{Type: corev1.PodScheduled, Status: corev1.ConditionFalse, Reason: corev1.PodReasonUnschedulable}}
	return pod
}

func NodeIn(name, location string, cores int64) *kube.Node {
	return &kube.Node{
		Name: name, Ready: true,
		Labels:      map[string]string{corev1.LabelHostname: name, corev1.LabelTopologyRegion: location, label.VolumeLocation: location},
		Allocatable: kube.Amounts{MilliCPU: cores * 1000, Memory: cores << 31, Disk: 40 << 30, Pods: 110},
	}
}

func SpreadOver(key, app, more string) string {
	return fmt.Sprintf("topologySpreadConstraints: [{topologyKey: %s, maxSkew: 1, whenUnsatisfiable: DoNotSchedule, labelSelector: {matchLabels: {app: %s}}, %s}]", key, app, more)
}

func AffinityTo(kind, app, key string) string {
	return fmt.Sprintf("affinity: {%s: {requiredDuringSchedulingIgnoredDuringExecution: [{topologyKey: %s, labelSelector: {matchLabels: {app: %s}}}]}}", kind, key, app)
}
