package actions

import (
	"context"
	"fmt"
	"slices"
	"sync"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/client-go/tools/cache"
	"k8s.io/klog/v2"
	"k8s.io/utils/lru"

	"github.com/lotse-k8s/lotse/manifests"
	"github.com/lotse-k8s/lotse/model/kube"
)

// caches holds what the model reads of the cluster.
type caches struct {
	nodes       *mirror[kube.Node]
	pods        *mirror[kube.Pod]
	agents      *mirror[string]
	attachments *mirror[attachment]
	volumes     *mirror[kube.Volume]
	budgets     *mirror[policyv1.PodDisruptionBudget]
	daemonSets  *mirror[kube.Pod]
	services    *mirror[kube.Service]

	mu   sync.Mutex
	last kube.Cluster
}

// Watch returns once the caches are full, and keeps them current until ctx ends.
// It calls wake, which must not block, after a change that should not wait for the next pass.
func (k *Kube) Watch(ctx context.Context, wake func()) error { return k.watch(ctx, agentPages, wake) }

// Fill is Watch for a command. It logs only errors: client-go would tell the terminal of each watch that the command's end cuts off.
func (k *Kube) Fill(ctx context.Context) error {
	return k.watch(klog.NewContext(ctx, klog.FromContext(ctx).V(1)), commandPages, func() {})
}

func (k *Kube) watch(ctx context.Context, pages paging, wake func()) error {
	c := &caches{}
	every := func(client cache.Getter, resource string) source {
		return source{cache.NewListWatchFromClient(client, resource, metav1.NamespaceAll, fields.Everything()), pages}
	}
	c.nodes = follow(ctx, every(k.core.RESTClient(), "nodes"), kube.NodeFrom, func(*kube.Node) { wake() })
	c.pods = follow(ctx, every(k.core.RESTClient(), "pods"), podsSharingLabels(), func(pod *kube.Pod) {
		// Pods come and go all the time. Only one that fits no node, or holds up a drain, is urgent.
		if node := c.nodes.get(pod.Node); pod.Unschedulable || node != nil && node.Cordoned {
			wake()
		}
	})
	c.agents = follow(ctx, source{agentPods(k.core.RESTClient()), pages}, readyOn, func(*string) { wake() })
	c.attachments = follow(ctx, every(k.storage.RESTClient(), "volumeattachments"), attachmentFrom, func(*attachment) { wake() })
	c.budgets = follow(ctx, every(k.policy.RESTClient(), "poddisruptionbudgets"), budgetFrom, func(*policyv1.PodDisruptionBudget) { wake() })
	c.volumes = follow(ctx, every(k.core.RESTClient(), "persistentvolumes"), kube.VolumeFrom, func(*kube.Volume) {})
	c.daemonSets = follow(ctx, every(k.apps.RESTClient(), "daemonsets"), daemonPod, func(*kube.Pod) {})
	c.services = follow(ctx, every(k.core.RESTClient(), "services"), kube.ServiceFrom, func(*kube.Service) { wake() })

	for _, informer := range []cache.Controller{c.nodes, c.pods, c.agents, c.attachments, c.budgets, c.volumes, c.daemonSets, c.services} {
		if !cache.WaitFor(ctx, "", informer.HasSyncedChecker()) {
			return fmt.Errorf("read the cluster's Nodes, pods and volumes: %w", context.Cause(ctx))
		}
	}
	k.caches.Store(c)
	context.AfterFunc(ctx, func() { k.caches.CompareAndSwap(c, nil) })
	return nil
}

// ReadKube rebuilds only the parts that have changed. It returns nil while nothing is watched.
func (k *Kube) ReadKube() *kube.Cluster {
	c := k.caches.Load()
	if c == nil {
		return nil
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if nodes, changed := c.nodes.news(); changed {
		c.last.Nodes = indexed(nodes, func(n *kube.Node) string { return n.Name })
	}
	if pods, changed := c.pods.news(); changed {
		c.last.Pods = grouped(pods, func(p *kube.Pod) (string, *kube.Pod) { return p.Node, p })
	}
	if agents, changed := c.agents.news(); changed {
		c.last.Agents = nil
		for _, node := range agents {
			c.last.Agents = append(c.last.Agents, *node)
		}
	}
	if attachments, changed := c.attachments.news(); changed {
		c.last.Attachments = grouped(attachments, func(a *attachment) (string, string) { return a.node, a.volume })
	}
	if volumes, changed := c.volumes.news(); changed {
		c.last.Volumes = indexed(volumes, func(v *kube.Volume) string { return v.Claim })
	}
	if budgets, changed := c.budgets.news(); changed {
		c.last.Budgets = budgets
	}
	if daemonSets, changed := c.daemonSets.news(); changed {
		c.last.DaemonSets = daemonSets
	}
	if services, changed := c.services.news(); changed {
		c.last.Services = services
	}
	if quiet := k.quiet.Load(); quiet != nil {
		c.last.Quiet = *quiet
	}
	return new(c.last)
}

func indexed[V any](values []V, keyOf func(V) string) map[string]V {
	index := make(map[string]V, len(values))
	for _, value := range values {
		index[keyOf(value)] = value
	}
	return index
}

func grouped[V, W any](values []V, split func(V) (string, W)) map[string][]W {
	groups := map[string][]W{}
	for _, value := range values {
		key, member := split(value)
		groups[key] = append(groups[key], member)
	}
	return groups
}

func agentPods(client cache.Getter) *cache.ListWatch {
	return cache.NewFilteredListWatchFromClient(client, "pods", manifests.Namespace, func(options *metav1.ListOptions) {
		options.LabelSelector = manifests.AgentSelector
	})
}

// podsSharingLabels is [kube.PodFrom] with one map of labels for like pods. A map of
// its own would be twice the size of all else that is kept of a pod.
func podsSharingLabels() func(*corev1.Pod) *kube.Pod {
	recent := lru.New(256) // Replicas are listed in a row, and mostly start together.
	return func(pod *corev1.Pod) *kube.Pod {
		kept, key := kube.PodFrom(pod), labels.Set(pod.Labels).String()
		if shared, found := recent.Get(key); found {
			kept.Labels = shared.(map[string]string)
		} else {
			recent.Add(key, kept.Labels)
		}
		return kept
	}
}

// readyOn returns the node of a pod that is Ready and is not being deleted.
func readyOn(pod *corev1.Pod) *string {
	ready := slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
		return c.Type == corev1.PodReady && c.Status == corev1.ConditionTrue
	})
	if !ready || pod.DeletionTimestamp != nil {
		return nil
	}
	return new(pod.Spec.NodeName)
}

type attachment struct{ node, volume string }

// attachmentFrom also counts one that is still under way, in either direction.
func attachmentFrom(a *storagev1.VolumeAttachment) *attachment {
	if a.Spec.Source.PersistentVolumeName == nil {
		return nil
	}
	return &attachment{node: a.Spec.NodeName, volume: *a.Spec.Source.PersistentVolumeName}
}

func budgetFrom(budget *policyv1.PodDisruptionBudget) *policyv1.PodDisruptionBudget {
	kept := &policyv1.PodDisruptionBudget{
		ObjectMeta: metav1.ObjectMeta{Namespace: budget.Namespace, Name: budget.Name, Generation: budget.Generation},
		Spec:       budget.Spec,
		Status:     budget.Status,
	}
	kept.Status.Conditions, kept.Status.DisruptedPods = nil, nil
	return kept
}

func daemonPod(set *appsv1.DaemonSet) *kube.Pod {
	pod := &corev1.Pod{ObjectMeta: set.Spec.Template.ObjectMeta, Spec: set.Spec.Template.Spec}
	pod.Namespace, pod.Name = set.Namespace, set.Name
	pod.OwnerReferences = []metav1.OwnerReference{*metav1.NewControllerRef(set, appsv1.SchemeGroupVersion.WithKind("DaemonSet"))}
	return kube.PodFrom(pod)
}
