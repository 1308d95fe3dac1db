package pair

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/lotse-k8s/lotse/label"
	"github.com/lotse-k8s/lotse/model/kube"
)

var podLabels = map[string]string{"k8s-app": "kube-dns"}

func coreDNS(replicas int32) *appsv1.Deployment {
	return &appsv1.Deployment{
		ObjectMeta: metav1.ObjectMeta{Namespace: metav1.NamespaceSystem},
		Spec: appsv1.DeploymentSpec{
			Replicas: &replicas, Selector: &metav1.LabelSelector{MatchLabels: podLabels},
			Template: corev1.PodTemplateSpec{
				ObjectMeta: metav1.ObjectMeta{Labels: podLabels},
				Spec:       corev1.PodSpec{Tolerations: []corev1.Toleration{{Key: label.NoWorkloadsTaint, Operator: corev1.TolerationOpExists}}},
			},
		},
	}
}

// cluster has a Node for each word, with a pod for each + and a stopping one for each -. The word "pending" is no Node.
func cluster(words string) *kube.Cluster {
	known := &kube.Cluster{Nodes: map[string]*kube.Node{}, Pods: map[string][]*kube.Pod{}}
	for i, word := range strings.Fields(words) {
		state, name := strings.TrimRight(word, "+-"), ""
		if state != "pending" {
			name = fmt.Sprint("node-", i)
			known.Nodes[name] = &kube.Node{Ready: state != "dead" && state != "stuck", Cordoned: state == "cordoned"}
		}
		if key := map[string]string{"tainted": "gpu", "joining": label.NotUpTaint, "stuck": label.NotUpTaint, "reserved": label.NoWorkloadsTaint}[state]; key != "" {
			known.Nodes[name].Taints = []corev1.Taint{{Key: key, Effect: corev1.TaintEffectNoExecute}}
		}
		for j, mark := range word[len(state):] {
			pod := &kube.Pod{Namespace: metav1.NamespaceSystem, Name: fmt.Sprint(name, "-", j), Node: name, Labels: podLabels}
			if mark == '-' {
				pod.Deadline = time.Unix(1, 0)
			}
			known.Pods[name] = append(known.Pods[name], pod)
		}
	}
	return known
}

func TestThePlanFollowsTheNodes(t *testing.T) {
	for name, test := range map[string]struct {
		nodes          string
		replicas, want int32
		guarded, evict bool
	}{
		"one node has one pod, and no budget":     {"open+", 1, 1, false, false},
		"a second node gets a second pod":         {"open+ open", 1, 2, true, false},
		"also if it takes no workloads":           {"open+ reserved", 1, 2, true, false},
		"but not if it would stay Pending":        {"open+ tainted dead", 1, 1, false, false},
		"a rollout starts the successor first":    {"cordoned+ open", 1, 2, true, false},
		"a node that is joining will take one":    {"open+ joining", 1, 1, true, false},
		"but not one that never gets Ready":       {"open+ stuck", 1, 1, false, false},
		"and then leaves no pod Pending":          {"cordoned- open+ pending+", 2, 1, false, false},
		"a pod with nowhere to go may be drained": {"cordoned+ tainted", 1, 1, false, false},
		"so may the last two":                     {"cordoned+ cordoned+", 2, 2, false, false},
		"a dead node's pod is still a replica":    {"open+ dead+", 2, 2, true, false},
		"two on one node are parted":              {"open++ open", 2, 2, true, true},
		"but not while there is no other":         {"open++ tainted", 2, 2, false, false},
		"an operator's three stay, even Pending":  {"open+ tainted pending++", 3, 3, false, false},
		"an operator who turned it off is heeded": {"open open", 0, 0, false, false},
	} {
		plan := CoreDNS.For(coreDNS(test.replicas), cluster(test.nodes))
		assert.Equal(t, []any{test.want, test.guarded, test.evict}, []any{plan.Replicas, plan.Guarded, plan.Evict != nil}, name)
	}
}

func TestAnotherBudgetTakesThePlaceOfOurs(t *testing.T) {
	guardedBeside := func(namespace, name string, selects map[string]string) bool {
		kube := cluster("open+ open+")
		kube.Budgets = []*policyv1.PodDisruptionBudget{{
			ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name},
			Spec:       policyv1.PodDisruptionBudgetSpec{Selector: &metav1.LabelSelector{MatchLabels: selects}},
		}}
		return CoreDNS.For(coreDNS(2), kube).Guarded
	}
	assert.True(t, guardedBeside(metav1.NamespaceSystem, CoreDNS.Budget, podLabels))
	assert.True(t, guardedBeside(metav1.NamespaceSystem, "web", map[string]string{"app": "web"}))
	assert.True(t, guardedBeside("default", "dns", podLabels))
	assert.False(t, guardedBeside(metav1.NamespaceSystem, "dns", podLabels))
	assert.False(t, guardedBeside(metav1.NamespaceSystem, "all", nil))
}

func TestTraefikKeepsItsReplicasAndHoldsNoDrainOfALonePod(t *testing.T) {
	assert.Equal(t, Plan{Replicas: 1}, Traefik.For(coreDNS(1), cluster("ready+ ready")))
	assert.Equal(t, Plan{Replicas: 2}, Traefik.For(coreDNS(2), cluster("ready+ pending+")))
	crowded := Traefik.For(coreDNS(2), cluster("ready++ ready"))
	assert.True(t, crowded.Guarded)
	assert.NotNil(t, crowded.Evict)
}
