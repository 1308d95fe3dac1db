package world

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/lotse-k8s/lotse/label"
	"github.com/lotse-k8s/lotse/model"
	"github.com/lotse-k8s/lotse/model/cloud"
	"github.com/lotse-k8s/lotse/model/kube"
	"github.com/lotse-k8s/lotse/model/project"
)

var _ = add(subject{
	commands: map[string]command{
		"backup":        plain((*World).takeBackup),    // the snapshot that a restore is given
		"disaster":      worded((*World).strikeQuorum), // disaster all, or kill: what only a restore mends
		"restore":       worded((*World).restore),      // with "file", the present spec; with "afar", it reaches no worker
		"begin-restore": worded((*World).beginRestore),
		"recover":       plain((*World).recoverCluster), // restores and resumes, if there is a need
		"resume":        plain((*World).resume),
	},
})

// restores is what the operator has and knows.
type restores struct {
	backup *snapshot
	// needed is true from a disaster, or from a restore that could not be undone, until a restore has succeeded.
	needed bool
	// lackedRoom is true if the quota has stopped the latest one, and cameBack is when one last succeeded.
	lackedRoom bool
	cameBack   time.Time
	// cameFrom is when its snapshot was taken.
	cameFrom time.Time
	// twice is true once a second one has succeeded.
	twice bool
}

// snapshot is what an etcd snapshot holds.
type snapshot struct {
	id       string
	revision int
	taken    time.Time
	volumes  map[string]*kube.Volume
	cluster  *model.Cluster
	nodes    map[string]*corev1.Node
	// rollBacks bring back what other subjects keep in etcd.
	rollBacks []func()
}

func (w *World) snapshot() *snapshot {
	taken := &snapshot{id: fmt.Sprint(w.now.Unix()), revision: w.version, taken: w.now, cluster: w.cluster, volumes: maps.Clone(w.volumes), nodes: copyNodes(w.nodes)}
	for _, s := range subjects {
		if s.snapshot != nil {
			taken.rollBacks = append(taken.rollBacks, s.snapshot(w))
		}
	}
	return taken
}

func copyNodes(nodes map[string]*corev1.Node) map[string]*corev1.Node {
	copied := map[string]*corev1.Node{}
	for name, node := range nodes {
		copied[name] = node.DeepCopy()
	}
	return copied
}

// takeBackup needs an agent that has found its own server, as `lotse create` waits for.
func (w *World) takeBackup() {
	if w.apiUp() && w.cluster.Status.Versions.Current != "" {
		stateOf[restores](w).backup = w.snapshot()
	}
}

func (w *World) strikeQuorum(how string) {
	r := stateOf[restores](w)
	if r.backup == nil || !w.apiUp() {
		return
	}
	r.needed = true
	for _, s := range slices.Clone(w.servers) {
		if how == "all" && s.order.Roles.ControlPlane() {
			w.dropServer(s)
		} else if w.apiUp() && w.memberOf(s) != nil {
			s.dead = true
		}
	}
}

// restorer returns what makes a `lotse restore`, or nil if that is refused.
func (w *World) restorer(given snapshot, withFile bool) func() *agent {
	var file *model.Cluster
	if withFile {
		file = w.cluster.DeepCopy()
	}
	r, err := new(project.Owned).PlanRestore(&project.Source{Kind: project.FromFile, Contents: given.contents()}, nil, file, w.now)
	if err != nil {
		w.tell("refused", "%v", err)
		return nil
	}
	if withFile {
		given.id, given.cluster = fmt.Sprint(given.id, "+", file.Generation), given.cluster.DeepCopy()
		given.cluster.Spec = file.Spec
		given.cluster.Generation++
	}
	return w.founder(r.Cluster, given)
}

func (w *World) founder(cluster *model.Cluster, given snapshot) func() *agent {
	cluster.Generation = 1
	return func() *agent {
		cli := w.newRunner(model.Runner{Founding: model.FoundAgain, Restore: given.id})
		cli.own, cli.snapshot = cluster, &given
		return cli
	}
}

// restore plays `lotse restore`, beside whatever still works of the old cluster.
func (w *World) restore(how string) {
	r := stateOf[restores](w)
	if r.backup == nil {
		return
	}
	if newCLI := w.restorer(*r.backup, how == "file"); newCLI != nil {
		w.restoreWith(newCLI, how)
	}
}

func (w *World) restoreWith(newCLI func() *agent, how string) {
	r := stateOf[restores](w)
	wasOn := slices.DeleteFunc(slices.Clone(w.servers), func(s *server) bool { return !s.on() })
	cli, outcome := w.found(newCLI, 30*time.Minute)
	stall := meta.FindStatusCondition(cli.own.Status.Conditions, model.ConditionStalled)
	if r.lackedRoom = stall != nil && stall.Reason == "QuotaReached"; outcome == undone {
		w.checkUndone(wasOn)
		return
	}
	if r.needed = r.needed || !w.apiUp(); outcome != handedOver {
		return
	}
	if how != "afar" {
		w.rejoinWorkers(cli)
	}
	for end := w.now.Add(10 * time.Minute); r.needed && !w.apiUp() && w.now.Before(end); {
		w.turn(end)
	}
}

func (w *World) rejoinWorkers(cli *agent) {
	w.routeThroughFounder(cli)
	w.bringAPIAddress(cli)
	if inventory, err := cli.readInventory(); err == nil {
		for _, rejoin := range inventory.OwnedBy(clusterID, w.cluster.Name).Rejoins() {
			_ = cli.Rejoin(context.Background(), rejoin) // It only warns.
		}
	}
}

// comeBack is the moment at which a server starts from a snapshot, or a survivor alone. The old members' data is of no more use.
func (w *World) comeBack(founder *server) {
	for _, s := range w.servers {
		if s.order.Roles.ControlPlane() && w.serving(s) {
			w.violate("%s starts from a snapshot while %s runs the old cluster", founder.Name, s.Name)
		}
		s.superseded = s != founder && s.joined && s.order.Roles.ControlPlane()
		s.fromTheFuture = s.joined && !s.order.Roles.ControlPlane() && s.lastRejoin != w.networkLabel(label.Restored)
		s.troubled = w.now
	}
	w.cluster, w.nodes, w.kube = founder.snapshot.cluster, copyNodes(founder.snapshot.nodes), nil
	w.members, w.leader, w.rival, w.faults.staleUntil = nil, nil, nil, time.Time{}
	w.version++
	for _, rollBack := range founder.snapshot.rollBacks {
		rollBack()
	}
	for _, s := range w.servers {
		if s.joined && !s.superseded && !s.fromTheFuture {
			w.startK3s(s)
		}
	}
	w.forget()
	clear(w.departures)
	r := stateOf[restores](w)
	r.needed, r.twice, r.cameBack, r.cameFrom = false, !r.cameBack.IsZero(), w.now, founder.snapshot.taken
}

// checkUndone judges a restore that has failed, and says that it has left all as it was.
func (w *World) checkUndone(wasOn []*server) {
	for _, s := range wasOn {
		if s.State == cloud.ServerOff && s.fenced {
			w.violate("a restore that failed leaves %s off", s.Name)
		}
	}
}

// checkFence judges what a restore does to a server.
func (w *World) checkFence(a *agent, s *server, verb string) {
	ready := func(o *server) bool {
		return o == a.survivor && o != s || o.born[label.Restoring] != "" && (!o.joined || w.restoreHeld()) && o.on() && o.bootFail == ""
	}
	switch s.fenced = verb == "power off"; {
	case verb == "delete" && s == a.spare && s.order.Roles.ControlPlane():
		if node := nodeIn(&a.snapshot.cluster.Status, s.node); node == nil || node.LocalVolume != "" {
			w.violate("a restore deletes %s, which may have a local volume", s.Name)
		}
	case verb == "delete" && (s.born[label.Restoring] == "" || s.joined && !w.restoreHeld()): // It may give up the server of a restore that was never resumed.
		w.violate("a restore deletes %s", s.Name)
	case s.fenced && !s.order.Roles.ControlPlane() && maps.Equal(s.Labels, s.born) && !w.stale():
		w.violate("a restore powers the worker %s off", s.Name)
	case s.fenced && w.findServer(ready) == nil && !w.stale():
		w.violate("a restore powers %s off, and has no server to take its place", s.Name)
	}
}

// beginRestore plays a `lotse restore` that gets as far as its order, and is then slow or killed.
// With "other" it has another snapshot.
func (w *World) beginRestore(which string) {
	if backup := stateOf[restores](w).backup; backup != nil {
		given := *backup
		given.id += which
		if newCLI := w.restorer(given, false); newCLI != nil {
			newCLI().pass()
		}
	}
}

// recoverCluster is an operator who has mended the spec, and goes on until the cluster is back with it.
func (w *World) recoverCluster() {
	r, spec := stateOf[restores](w), w.cluster.Spec
	// Another restore's server stands in the way for a while.
	for try := 0; r.needed && len(w.violations) == 0; try++ {
		if try == 3 {
			w.violate("the cluster cannot be restored")
		}
		if w.Run(time.Duration(try) * 5 * time.Minute); r.needed {
			w.restore("file")
		}
	}
	if w.restoreHeld() {
		w.resume()
	}
	_ = w.edit(func(restored *model.ClusterSpec) error { *restored = spec; return nil })
}

// forgottenInRestore is true of a time between the latest restore and its snapshot.
func (w *World) forgottenInRestore(t time.Time) bool {
	r := stateOf[restores](w)
	return !t.Before(r.cameFrom) && t.Before(r.cameBack)
}

func (w *World) restoreHeld() bool { return w.networkLabel(label.Hold) != "" }

// resume plays `lotse resume`, which needs the API.
func (w *World) resume() {
	if !w.apiUp() {
		return
	}
	network := &w.resources.Networks[0]
	network.Labels = withLabel(network.Labels, label.Hold, "")
	w.cluster = w.cluster.DeepCopy()
	metav1.SetMetaDataAnnotation(&w.cluster.ObjectMeta, label.Refresh, w.now.String())
	w.version++
}
