package world

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/lotse-k8s/lotse/label"
	"github.com/lotse-k8s/lotse/model"
	"github.com/lotse-k8s/lotse/model/cloud"
)

// Dead servers whose disks hold data, and what a person does about them.

var _ = add(subject{
	commands: map[string]command{
		"kill-disk":   plain((*World).killDisk),   // a server that holds a local volume dies for good
		"await-fence": plain((*World).awaitFence), // until each such server is off, and holds nothing but its data
		"drop-claims": plain((*World).dropClaims), // the apps on kept servers are deleted, and their data is still wanted
		"drop-app":    worded((*World).dropApp),   // with its volume
		"start-kept":  plain((*World).startKept),  // a person powers them on, and they turn out to work
	},
	tick:     (*World).tickDisks,
	snapshot: (*World).snapshotDisks,
})

type disks struct {
	// wanted holds the servers with data that no volume tells of any more.
	wanted []*server
	// givenUp is true once the operator lets every disk go.
	givenUp bool
}

// snapshotDisks takes back the deletion of claims, after which a restored etcd would have their volumes again.
func (w *World) snapshotDisks() func() {
	wanted := slices.Clone(stateOf[disks](w).wanted)
	return func() {
		stateOf[disks](w).wanted = slices.Clone(wanted)
		w.dropUnrecorded()
	}
}

// dropUnrecorded gives up each volume that is newer than the snapshot, and whose server no agent has got to label.
func (w *World) dropUnrecorded() {
	for _, a := range slices.Clone(w.apps) {
		s, node := w.serverOf(a.disk), w.nodes[a.disk]
		if a.Volume == "labelled" && a.disk != "" && s != nil && s.Labels[label.HoldsData] == "" && (node == nil || node.Labels[diskLabel] == "") {
			w.dropApp(a.name)
		}
	}
}

func (w *World) holdsData(s *server) bool {
	return slices.ContainsFunc(w.apps, func(a *app) bool { return a.disk == s.node })
}

func (w *World) kept(s *server) bool { return w.recorded(s.node, model.Kept) && ours(s.Labels) }

func outOfService(node *corev1.Node) bool {
	return node != nil && slices.ContainsFunc(node.Spec.Taints, func(t corev1.Taint) bool { return t.Key == label.OutOfServiceTaint })
}

func (w *World) killDisk() {
	if s := w.findServer(func(s *server) bool { return w.holdsData(s) && w.serving(s) }); s != nil {
		_ = w.Do("kill " + s.Name) // It is there.
	}
}

// awaitFence leaves hosts out, which no agent can power off.
func (w *World) awaitFence() {
	w.runUntilEmpty(func() string {
		for _, s := range w.servers {
			if !s.dead || s.own != nil || !w.holdsData(s) || !ours(s.Labels) || w.restoreHeld() || stateOf[restores](w).needed || w.findServer(func(o *server) bool { return o != s && w.kept(o) }) != nil {
				continue
			}
			if s.on() && !w.kept(s) || w.memberOf(s) != nil || w.undrained(s.node) { // The power of one that is kept is a person's affair.
				return s.Name + " is dead, and holds more than its data"
			}
		}
		return ""
	})
}

func (w *World) dropClaims() {
	w.apps, w.kube = slices.DeleteFunc(w.apps, func(a *app) bool {
		s := w.serverOf(a.disk)
		if a.disk == "" || s == nil || !w.kept(s) {
			return false
		}
		delete(w.volumes, a.claim())
		stateOf[disks](w).wanted = append(stateOf[disks](w).wanted, s)
		return true
	}), nil
}

func (w *World) dropApp(name string) {
	w.apps, w.kube = slices.DeleteFunc(w.apps, func(a *app) bool {
		if a.name == name {
			delete(w.volumes, a.claim())
		}
		return a.name == name
	}), nil
}

// startKept heeds the warning about servers from before a restore.
func (w *World) startKept() {
	for _, s := range w.servers {
		if w.kept(s) && s.State == cloud.ServerOff && !s.superseded {
			s.dead = false
			if node := w.nodes[s.node]; node != nil {
				node.Annotations, w.kube = label.Edited(node.Annotations, nil, []string{byHand}), nil
			}
			w.switchPower(s, model.PowerOn)
		}
	}
}

func (w *World) tickDisks() {
	state := stateOf[disks](w)
	// One that another volume brings back is a node like any other.
	state.wanted = slices.DeleteFunc(state.wanted, func(s *server) bool { return w.serving(s) && w.holdsData(s) })
	if !state.givenUp {
		return
	}
	for _, s := range slices.Clone(w.servers) {
		// A volume that a restore has forgotten cannot be deleted, only given up.
		kept := w.kept(s)
		held := kept || s.Labels[label.HoldsData] != "" && w.networkLabel(label.Restored) != ""
		if node := w.nodes[s.node]; kept && node == nil {
			w.dropServer(s)
		} else if held && node != nil && node.Annotations[label.AbandonVolumes] == "" {
			_ = w.annotate(s.Name + " " + label.AbandonVolumes + "=true") // It is there.
		}
	}
}

// checkPowerOn judges the agent's start of a server.
func (w *World) checkPowerOn(s *server) {
	switch {
	case s.superseded:
		w.violate("%s is powered on with the etcd data from before the restore", s.Name)
	case w.kept(s) || s.Labels[label.Kept] != "":
		w.violate("%s is kept for its disk, and is powered on", s.Name)
	case outOfService(w.nodes[s.node]) && !s.machine && !s.fenced && !w.stale() && w.apiUp() && w.recorded(s.node, model.Active, model.Replace):
		w.violate("%s is powered on while its volumes are being released", s.Name)
	}
}

// checkWanted judges the deletion of a server whose claims were deleted while it was kept.
func (w *World) checkWanted(s *server) {
	if node := w.nodes[s.node]; slices.Contains(stateOf[disks](w).wanted, s) && (node == nil || node.Annotations[label.AbandonVolumes] == "") {
		w.violate("%s is deleted, and nobody has given its data up", s.Name)
	}
}
