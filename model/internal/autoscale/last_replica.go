package autoscale

import (
	"time"

	"github.com/lotse-k8s/lotse/model"
	"github.com/lotse-k8s/lotse/model/internal/is"
	"github.com/lotse-k8s/lotse/model/internal/pass"
	"github.com/lotse-k8s/lotse/model/kube"
)

// replicaPatience is how long a replica gets to start, while an old node's next hour comes nearer.
const replicaPatience = 2 * time.Minute

// replicas are the pods of one controller.
type replicas struct {
	count int
	// elsewhere is true if one serves on a node that stays, and last is one that serves on a node that is swapped out.
	elsewhere bool
	last      *kube.Pod
}

// KeepLastReplicas keeps a swap, which drains all its old nodes at once, from taking down a workload that has replicas and no budget.
func KeepLastReplicas(p *pass.State) {
	swappedOut := func(n *pass.Node) bool {
		return n.LeavesBy == model.CauseConsolidation && n.In(model.Delete, model.Draining) && p.Now.Sub(n.DrainBegan()) < replicaPatience
	}
	if !p.Nodes.Has(swappedOut) {
		return
	}
	all := map[[2]string]replicas{}
	for node, pods := range p.Kube.Pods {
		n := p.ByName[node]
		for _, pod := range pods {
			if !pod.Movable() || pod.Bare() {
				continue
			}
			owner := [2]string{pod.Namespace, pod.Owner}
			r := all[owner]
			switch r.count++; {
			case node == "" || pod.Unready || !pod.Lasting():
			case n == nil || !is.Going(n):
				r.elsewhere = true
			case swappedOut(n) && (r.last == nil || pod.Name > r.last.Name):
				r.last = pod
			}
			all[owner] = r
		}
	}
	for _, r := range all {
		if r.count > 1 && !r.elsewhere && r.last != nil {
			n := p.ByName[r.last.Node]
			n.LastReplicas = append(n.LastReplicas, r.last.String())
		}
	}
}
