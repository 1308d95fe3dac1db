//go:build e2e

package e2e

import (
	"context"
	"fmt"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/lotse-k8s/lotse/internal/sandbox/sandboxtest"
	"github.com/lotse-k8s/lotse/model"
)

// steered is a cluster named prod, which a test steers as an operator would.
type steered struct {
	*sandboxtest.Sandbox
	t *testing.T
}

// chapter is a subtest that starts from the Ready cluster that the one before has left.
type chapter struct {
	name string
	run  func(steered)
}

func tell(t *testing.T, cluster string, chapters ...chapter) {
	s := sandboxtest.Start(t)
	s.Create(cluster)
	for _, c := range chapters {
		if !t.Run(c.name, func(t *testing.T) { c.run(steered{s.For(t), t}) }) {
			return
		}
	}
}

func (s steered) patch(operations string) {
	s.t.Helper()
	s.Kubectl("patch", "cluster", "prod", "--type=json", "-p", operations)
}

// set writes JSON at a path under the spec.
func (s steered) set(path, value string) {
	s.t.Helper()
	s.patch(fmt.Sprintf(`[{"op": "add", "path": "/spec/%s", "value": %s}]`, path, value))
}

// settle waits for Ready, with each of these nodes gone. Status, servers and Nodes must then agree.
func (s steered) settle(gone ...string) *model.Cluster {
	s.t.Helper()
	cluster := s.AwaitCluster(fmt.Sprint("Ready without ", gone), func(c *model.Cluster) bool {
		return sandboxtest.IsReady(c) && !slices.ContainsFunc(living(c, ""), func(name string) bool { return slices.Contains(gone, name) })
	})
	var servers []string
	for _, server := range s.Servers() {
		servers = append(servers, server.Name)
	}
	assert.ElementsMatch(s.t, living(cluster, ""), servers, "servers")
	s.Await("k3s to let the last Nodes go", func() error {
		var nodes []string
		for _, node := range s.nodes() {
			nodes = append(nodes, node.Name)
		}
		if !slices.Equal(nodes, slices.Sorted(slices.Values(servers))) {
			return fmt.Errorf("the Nodes are %v, and the servers %v", nodes, servers)
		}
		return nil
	})
	return cluster
}

// living names the nodes of a set, or of all sets, that are not deleted.
func living(cluster *model.Cluster, set string) (names []string) {
	for _, status := range cluster.Status.NodeSets {
		for _, n := range status.Nodes {
			if n.Phase() != model.Deleted && (set == "" || set == status.Name) {
				names = append(names, n.Name)
			}
		}
	}
	return names
}

func (s steered) awaitReason(condition, reason string) (message string) {
	s.t.Helper()
	s.AwaitCluster(condition+" for "+reason, func(c *model.Cluster) bool {
		found := meta.FindStatusCondition(c.Status.Conditions, condition)
		if found == nil || found.Status != metav1.ConditionTrue || found.Reason != reason {
			return false
		}
		message = found.Message
		return found.ObservedGeneration == c.Generation
	})
	return message
}

func (s steered) nodes() (nodes []corev1.Node) {
	s.t.Helper()
	s.Await("the Nodes", func() error {
		list, err := s.Kube().Core.Nodes().List(context.Background(), metav1.ListOptions{})
		if err == nil {
			nodes = list.Items
		}
		return err
	})
	return nodes
}

func (s steered) node(name string) *corev1.Node {
	s.t.Helper()
	node, err := s.Kube().Core.Nodes().Get(context.Background(), name, metav1.GetOptions{})
	require.NoError(s.t, err)
	return node
}

// awaitPod returns the running pod with this app label, once it is on another node than the one given.
func (s steered) awaitPod(namespace, app, notOn string) (pod corev1.Pod) {
	s.t.Helper()
	pods := s.Kube().Core.Pods(namespace)
	s.Await("a running pod of "+app, func() error {
		list, err := pods.List(context.Background(), metav1.ListOptions{LabelSelector: "app=" + app})
		if err != nil {
			return err
		}
		for _, pod = range list.Items {
			if pod.Status.Phase == corev1.PodRunning && pod.DeletionTimestamp == nil && pod.Spec.NodeName != notOn {
				return nil
			}
		}
		return fmt.Errorf("none of %d fits", len(list.Items))
	})
	return pod
}

// entered returns when a node last entered a phase.
func (s steered) entered(cluster *model.Cluster, node string, phase model.Phase) (change model.PhaseChange) {
	s.t.Helper()
	n, _ := cluster.Status.Node(node)
	require.NotNil(s.t, n, node)
	for _, c := range n.Phases {
		if c.Phase == phase {
			change = c
		}
	}
	require.NotZero(s.t, change, "%s was never in %s: %v", node, phase, n.Phases)
	return change
}
