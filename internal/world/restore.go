package world

import (
	"maps"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/lotse-k8s/lotse/label"
	"github.com/lotse-k8s/lotse/model"
)

// backup is what an etcd snapshot holds.
type backup struct {
	cluster *model.Cluster
	nodes   map[string]*corev1.Node
}

func (w *World) takeBackup() {
	w.backup = &backup{cluster: w.cluster.DeepCopy(), nodes: map[string]*corev1.Node{}}
	for name, node := range w.nodes {
		w.backup.nodes[name] = node.DeepCopy()
	}
}

// restore plays `lotse restore`. The old members' data is of no more use.
func (w *World) restore() {
	before := w.cluster
	w.cluster, w.leader, w.restoring = w.backup.cluster, nil, true
	if w.found(model.FoundAgain, time.Hour); w.networkLabel(label.Restored) == "" {
		w.cluster, w.restoring = before, false
		return
	}
	for _, m := range w.members {
		m.server.superseded = true
	}
	w.members, w.nodes, w.kube = nil, w.backup.nodes, nil
	w.restoring, w.forgetful = false, true
	w.version++
}

// resume plays `lotse resume`.
func (w *World) resume() {
	network := &w.resources.Networks[0]
	network.Labels = maps.Clone(network.Labels)
	delete(network.Labels, label.Hold)
	w.cluster = w.cluster.DeepCopy()
	metav1.SetMetaDataAnnotation(&w.cluster.ObjectMeta, label.Refresh, w.now.String())
	w.version++
}
