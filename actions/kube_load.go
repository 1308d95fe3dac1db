package actions

import (
	"context"
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/lotse-k8s/lotse/model/kube"
)

// ReadLoad reads the Nodes, pods and DaemonSets once, which a viewer may do too.
func (k *Kube) ReadLoad(ctx context.Context) (*kube.Cluster, error) {
	atOnce := metav1.ListOptions{ResourceVersion: "0"} // from the API server's cache
	nodes, err := k.core.Nodes().List(ctx, atOnce)
	if err != nil {
		return nil, fmt.Errorf("list the Nodes: %w", err)
	}
	pods, err := k.core.Pods(metav1.NamespaceAll).List(ctx, atOnce)
	if err != nil {
		return nil, fmt.Errorf("list the pods: %w", err)
	}
	daemonSets, err := k.apps.DaemonSets(metav1.NamespaceAll).List(ctx, atOnce)
	if err != nil {
		return nil, fmt.Errorf("list the DaemonSets: %w", err)
	}
	known := &kube.Cluster{Nodes: map[string]*kube.Node{}, Pods: map[string][]*kube.Pod{}}
	for _, node := range nodes.Items {
		known.Nodes[node.Name] = kube.NodeFrom(&node)
	}
	for _, pod := range pods.Items {
		known.Pods[pod.Spec.NodeName] = append(known.Pods[pod.Spec.NodeName], kube.PodFrom(&pod))
	}
	for _, set := range daemonSets.Items {
		known.DaemonSets = append(known.DaemonSets, daemonPod(&set))
	}
	return known, nil
}
