package world

import (
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/lotse-k8s/lotse/label"
	"github.com/lotse-k8s/lotse/model"
	"github.com/lotse-k8s/lotse/model/kube"
)

func (a *agent) ReadKube() *kube.Cluster {
	switch w := a.world; {
	case a.node == "" && a.founding != 0:
		return nil
	case w.stale():
		return w.faults.staleKube
	default:
		return w.readKube()
	}
}

func (a *agent) changeNode(name string, edit func(*corev1.Node)) error {
	kind := kubeWrite
	if node := a.world.nodes[name]; node == nil && a.world.stale() || node != nil && node.DeletionTimestamp != nil && !holds(node, readyCondition) {
		kind.finishes = true
	}
	return a.call(kind, func() error {
		if node := a.world.nodes[name]; node != nil {
			if node.Spec.ProviderID == foreignProvider {
				a.world.violate("Node %s is not ours, and is changed", name)
			}
			edit(node)
			a.world.kube = nil
		}
		return nil
	})
}

func (a *agent) PatchNode(_ context.Context, patch kube.Patch) error {
	return a.changeNode(patch.Name, func(node *corev1.Node) {
		if patch.Cordon && !node.Spec.Unschedulable {
			a.world.checkCordon(node.Name)
		}
		patch.Apply(node)
		if slices.ContainsFunc(patch.SetTaints, func(t corev1.Taint) bool { return t.Key == label.OutOfServiceTaint }) {
			a.world.checkNode(node)
		}
	})
}

func (a *agent) DeleteNode(_ context.Context, name string) error {
	return a.changeNode(name, a.world.deleteNode)
}

func (a *agent) PodsOn(_ context.Context, node string) ([]*kube.Pod, error) {
	return answer(a, kubeRead, func() (pods []*kube.Pod, err error) {
		for _, pod := range a.world.podsOn(node) {
			pods = append(pods, kube.PodFrom(pod))
		}
		return pods, nil
	})
}

func (a *agent) EvictPod(_ context.Context, evicted *kube.Pod) error {
	return a.call(kubeWrite, func() error {
		w := a.world
		for _, app := range w.apps {
			for _, pod := range app.pods {
				if pod.Name != evicted.Name {
					continue
				}
				if holds(w.nodes[pod.Spec.NodeName], readyCondition) && app.MinAvailable > 0 && w.available(app) <= app.MinAvailable {
					return fmt.Errorf("the disruption budget %s needs %d healthy pods", app.name, app.MinAvailable)
				}
				if s := w.serverOf(pod.Spec.NodeName); w.wellAllAlong(s) && w.isTarget(s) && !w.staysLastTarget(s) {
					w.violate("%s is drained while a Service's load balancer sends it requests", s.Name)
				}
				w.checkEviction(pod)
				w.checkLastDNS(app, pod)
				w.checkLastReplica(a, app, pod)
				w.counts.Evictions++
				w.stop(pod)
			}
		}
		return nil
	})
}

func (a *agent) RemoveMember(_ context.Context, node string, leaver model.Member) error {
	return a.call(kubeWrite, func() error {
		w := a.world
		if leaver.Name == "" {
			w.violate("k3s is asked to remove a member that has no name")
		}
		if w.nodes[node] == nil {
			w.nodes[node] = &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: node, Labels: map[string]string{label.Placeholder: "true"}}}
			w.kube = nil
		}
		for _, m := range w.members {
			if m.Name == leaver.Name {
				w.checkRemoval(a, m)
				m.doomed = true
			}
		}
		return nil
	})
}
