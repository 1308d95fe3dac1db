package world

import (
	"fmt"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/lotse-k8s/lotse/model"
	"github.com/lotse-k8s/lotse/model/kube"
	"github.com/lotse-k8s/lotse/model/system"
)

// How nodes protect themselves: reserves, the closed metadata service, a dead pod network, and resets under the brake.

var _ = add(subject{
	commands: map[string]command{
		"first-release":  plain((*World).asFirstRelease), // the servers and the CSI driver are as that left them, under a new agent
		"upgrade-addons": plain(func(w *World) { stateOf[protection](w).oldCSI, w.kube = false, nil }),
		// A Ready node's pods are cut off.
		"break-pod-network": strike(func(w *World, s *server) { stateOf[protection](w).breakAt(s, w.now) }), // until k3s starts
		"jam-pod-network":   strike(func(w *World, s *server) { w.jam(s, s.boots) }),                        // until it boots
		"ruin-pod-network":  strike(func(w *World, s *server) { w.jam(s, forGood) }),
	},
	snapshot:  func(w *World) func() { return w.repostReserves },
	checkSave: (*World).checkResetsInTurn,
	mismatch:  (*World).protectionMismatch,
})

const (
	reservesPart, metadataPart = "reserves", "metadata"
	reservesForm               = "%dm %dMi"
	forGood                    = 1 << 30
)

type protection struct {
	// oldCSI is true while the CSI driver's pods are on the pod network.
	oldCSI bool
	broken map[*server]time.Time
	// struck holds every server whose pod network has had a fault.
	struck map[*server]bool
}

func (p *protection) breakAt(s *server, now time.Time) {
	p.broken, p.struck = withKey(p.broken, s, now), withKey(p.struck, s, true)
}

// jams holds the last boot in which each server's pod network stays dead.
type jams map[*server]int

func (w *World) jam(s *server, until int) {
	jammed, p := faultsOf[jams](w), stateOf[protection](w)
	*jammed, p.struck = withKey(*jammed, s, until), withKey(p.struck, s, true)
}

// podNetworkOf is what the server reports. The only node has no routes to others.
func (w *World) podNetworkOf(s *server) system.PodNetworkFault {
	since, broken := stateOf[protection](w).broken[s]
	until, jammed := (*faultsOf[jams](w))[s]
	switch {
	case broken && !s.started.After(since) || jammed && s.boots <= until:
		return "no-tunnel"
	case len(w.nodes) == 1:
		return "no-routes"
	}
	return ""
}

// protectionParts are left out for a setup that knows only the keys.
func protectionParts(setup system.Setup) []system.Part {
	r := setup.Reserves
	if r == (system.Reserves{}) {
		return nil
	}
	return []system.Part{
		{Name: metadataPart, Need: system.Write, Digest: map[bool]string{true: "open", false: "closed"}[setup.PodsNeedMetadata]},
		{Name: reservesPart, Need: system.Restart, Digest: fmt.Sprintf(reservesForm, r.MilliCPU, r.MemoryMiB+r.EvictMiB)},
	}
}

func (w *World) asFirstRelease() {
	// Each change of settings now has the reserves in it, so one that broke a node is no longer asked for.
	maps.DeleteFunc(stateOf[trials](w).failed, func(change string, _ failure) bool { return change != systemUpdates })
	for _, s := range w.servers {
		s.parts = maps.Clone(s.parts)
		delete(s.parts, reservesPart)
		delete(s.parts, metadataPart)
		if node := w.nodes[s.node]; node != nil && node.Spec.ProviderID == s.providerID() {
			w.applyReserves(node, s)
		}
	}
	stateOf[protection](w).oldCSI, w.kube, w.leader = true, nil, nil
}

func (w *World) csiDaemonSet() *kube.Pod {
	pod := *csiNodePod
	pod.OnHostNetwork = !stateOf[protection](w).oldCSI
	return &pod
}

// applyReserves is what a kubelet does as it starts.
func (w *World) applyReserves(node *corev1.Node, s *server) {
	var milliCPU, memoryMiB int64
	s.reserves = s.parts[reservesPart]
	_, _ = fmt.Sscanf(s.reserves, reservesForm, &milliCPU, &memoryMiB) // Without the part there are none.
	capacity := node.Status.Capacity
	node.Status.Allocatable, w.kube = maps.Clone(capacity), nil
	node.Status.Allocatable[corev1.ResourceCPU] = *resource.NewMilliQuantity(capacity.Cpu().MilliValue()-milliCPU, resource.DecimalSI)
	node.Status.Allocatable[corev1.ResourceMemory] = *resource.NewQuantity(capacity.Memory().Value()-memoryMiB<<20, resource.DecimalSI)
}

// repostReserves has each kubelet correct the Node that a restore brings back.
func (w *World) repostReserves() {
	for _, s := range w.servers {
		s.reserves = "to be posted"
	}
}

func (w *World) checkMetadata(a *agent, s *server, setup system.Setup) {
	if stateOf[protection](w).oldCSI && !setup.PodsNeedMetadata && a == w.leader && !w.stale() {
		w.violate("%s closes the metadata service, without which the CSI driver cannot start", s.Name)
	}
}

func (w *World) checkProtectionJob(s *server, job system.Job) {
	node := w.nodes[s.node]
	_, used := w.usage(anyPod)
	switch {
	case job.Task == "pod-network" && !stateOf[protection](w).struck[s] && !w.stale():
		w.violate("%s is disturbed for its pod network, which is well", s.Name)
	case job.Task == "pod-network" && job.Need == system.Reboot && (s.job.Task != job.Task || s.job.Need != system.Restart):
		w.violate("%s is rebooted for its pod network, and no restart of k3s came before", s.Name)
	case job.Need == system.Restart && slices.Contains(job.Parts, reservesPart) && node != nil && !w.stale():
		if used[s.node].milliCPU > node.Status.Capacity.Cpu().MilliValue()-job.Setup.Reserves.MilliCPU {
			w.violate("the kubelet of %s will kill pods to make room for its reserves, whatever their budgets say", s.Name)
		}
	}
}

// checkResetsInTurn judges the resets that a save decides in a set of which too many are unwell.
func (w *World) checkResetsInTurn(after *model.ClusterStatus) {
	for _, set := range after.NodeSets {
		for _, n := range set.Nodes {
			if !n.Pending(model.InterventionReset) || w.rival != nil || w.stale() {
				continue
			}
			if old := nodeIn(&w.cluster.Status, n.Name); old == nil || !old.Pending(model.InterventionReset) {
				w.checkResetInTurn(set, n)
			}
		}
	}
}

func (w *World) checkResetInTurn(set *model.NodeSetStatus, n *model.NodeStatus) {
	repair := w.spec().Repair
	silent := slices.DeleteFunc(slices.Clone(set.Nodes), func(o *model.NodeStatus) bool {
		s := w.serverByID(o.CloudID)
		return !inService(o) || o.Maintenance != nil || s == nil || !s.on() || !ours(s.Labels) || holds(w.nodes[o.Name], readyCondition)
	})
	if len(silent) <= share(repair.MaxUnhealthy, max(set.Target, count(set.Nodes, inService)), true) {
		return
	}
	for _, o := range silent {
		if i := o.Intervention; o != n && i != nil && i.Kind == model.InterventionReset && (!i.Done || w.now.Sub(i.Time.Time) < repair.UnhealthyAfter.Duration) {
			w.violate("%s is reset together with %s, though so many are unwell that the network may be at fault", n.Name, o.Name)
		}
	}
}

func (w *World) protectionMismatch(*model.ClusterSpec) string {
	for _, s := range w.servers {
		switch {
		case !ours(s.Labels):
		case w.podNetworkOf(s) == "no-tunnel":
			return "the pods of " + s.Name + " are cut off"
		case slices.Contains(nodeIn(&w.cluster.Status, s.node).Due, "pod-network"):
			return s.Name + " has yet to say that its pod network is well"
		case s.parts[metadataPart] != "closed" && !stateOf[protection](w).oldCSI:
			return "the pods of " + s.Name + " reach the metadata service"
		case s.reserves == "" && !w.windowClosed():
			return s.Name + " reserves nothing for k3s"
		}
	}
	return ""
}
