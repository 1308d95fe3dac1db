package world

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/lotse-k8s/lotse/model"
	"github.com/lotse-k8s/lotse/model/backup"
	"github.com/lotse-k8s/lotse/model/wait"
)

// The snapshots that nodes keep.

var _ = add(subject{
	commands: map[string]command{
		"spoil-copy": anyServer((*World).spoilCopy), // its newest no longer opens
		"plant-copy": anyServer((*World).plantCopy), // it gives a name that is newer than any
	},
	views:    map[string]func(*World){"copies": (*World).showCopies},
	tick:     (*World).tickCopies,
	mismatch: (*World).copiesMismatch,
})

type copies struct {
	// holders is how many servers had one at the last tick, and lost when that last fell by a fault.
	holders int
	lost    time.Time
	// latest is when one was last kept, and source the node that it was taken on.
	latest time.Time
	source string
}

// kept is one copy on a server's disk. Its content is nil if it does not open.
type kept struct {
	backup.Snapshot
	content *snapshot
}

// copyBegan is when a process began the copy that it waits for.
type copyBegan struct {
	order *backup.CopyOrder
	at    time.Time
}

var errNoSpace = errors.New("no space left on device")

func anyServer(do func(*World, *server)) command {
	return func(w *World, ref string) error {
		s := w.pick(ref)
		if s == nil {
			return missing(ref)
		}
		do(w, s)
		return nil
	}
}

func (a *agent) CopySnapshot(_ context.Context, order *backup.CopyOrder) (map[string]error, error) {
	w, began := a.world, from[copyBegan](&a.states)
	if began.order != order {
		*began = copyBegan{order, w.now}
		w.checkCopyOrder(a, order)
	}
	if !w.passed(began.at.Add(faultsOf[bucketFaults](w).uploadTime)) {
		return nil, model.ErrPending
	}
	return answer(a, hostRead, func() (map[string]error, error) {
		switch s := w.serverByID(order.Host.CloudID); {
		case !w.serving(s) || s.deaf || w.memberOf(s) == nil:
			return nil, errTimeout
		case w.faults.snapshotsFail || s == w.faults.fullDisk:
			return nil, errNoSpace
		}
		return w.keepCopies(order), nil
	})
}

func (w *World) keepCopies(order *backup.CopyOrder) map[string]error {
	refusals, made := map[string]error{}, kept{order.Snapshot, w.snapshot()}
	var keepers []string
	for _, host := range order.Keepers {
		switch s := w.serverByID(host.CloudID); {
		case !w.reachable(s):
			refusals[host.Name] = errTimeout
		case s == w.faults.fullDisk:
			refusals[host.Name] = errNoSpace
		default:
			s.copies, keepers = append(s.copies[max(0, len(s.copies)-2):], made), append(keepers, s.Name)
			stateOf[copies](w).latest, stateOf[copies](w).source = w.now, order.Host.Name
		}
	}
	turn := nodeIn(&w.cluster.Status, w.cluster.Status.EtcdTurn)
	if turn != nil && (turn.In(model.Installing) && turn.Ordered || turn.In(model.Leaving) && !turn.Dead) && len(keepers) > 0 {
		w.tell("etcd", "snapshot from %s to %s", order.Host.Name, strings.Join(keepers, ", "))
	}
	return refusals
}

func (w *World) checkCopyOrder(a *agent, order *backup.CopyOrder) {
	if len(order.Keepers) > 3 || len(order.Keepers) > 1 && slices.Contains(order.Keepers, order.Host) {
		w.violate("%s is to be kept on its source, or on over three nodes", order.Name)
	}
	if slices.ContainsFunc(order.Keepers, func(h model.Host) bool { return isMachine(h.CloudID) }) {
		w.violate("%s is given to a driver's machine, where no restore looks", order.Name)
	}
	if a == w.leader && w.restoreHeld() && a.listed {
		w.violate("%s pushes older copies out before a restore is resumed", order.Name)
	}
}

func hasCopy(s *server) bool { return len(s.copies) > 0 && s.goneAt.IsZero() }

func (w *World) tickCopies() {
	c, holders := stateOf[copies](w), count(w.servers, hasCopy)
	if holders < c.holders {
		c.lost = w.now
	}
	c.holders = holders
}

// checkKeepsCopy judges the deletion of a server. The agent need not know yet of another holder that has just been lost.
func (w *World) checkKeepsCopy(s *server) {
	c, node := stateOf[copies](w), nodeIn(&w.cluster.Status, s.node)
	if !hasCopy(s) {
		return
	}
	w.tickCopies()
	needsRoom := node != nil && node.Dead && (w.faults.quota > 0 || w.faults.coreQuota != "" || awaitsQuota(&w.cluster.Status))
	if c.holders--; c.holders == 0 && len(stateOf[bucket](w).files) == 0 && !needsRoom && w.now.Sub(c.lost) > benefitOfDoubt && w.cluster.Status.Backup.Count == 0 {
		w.violate("%s is deleted with the last snapshot", s.Name)
	}
}

// checkSavedFirst judges a change of etcd's members that the agent has been about to make since its node's phase began.
func (w *World) checkSavedFirst(s *server) {
	if node := nodeIn(&w.cluster.Status, s.node); node != nil && w.rival == nil && stateOf[copies](w).latest.Before(node.Current().Time.Time) {
		w.violate("%s changes etcd by choice, with no snapshot taken first", s.Name)
	}
}

// joinsByChoice is true of the successor of a member, in a control plane in which nothing has been amiss.
func (w *World) joinsByChoice(s *server) bool {
	node, set := w.cluster.Status.Node(s.node)
	if node == nil || !node.Ordered || w.stale() || !w.recorded(node.Replaces, model.Replace) {
		return false
	}
	return count(set.Nodes, func(n *model.NodeStatus) bool { return n.InService() && w.wellAllAlong(w.serverOf(n.Name)) }) >= set.Target &&
		w.wellAllAlong(w.serverOf(node.Replaces))
}

func (w *World) copiesMismatch(*model.ClusterSpec) string {
	status := w.cluster.Status.Backup
	var holders, all []*server
	for _, s := range w.servers {
		if !ours(s.Labels) || s.machine || !w.recorded(s.node, inServicePhases...) {
			continue
		}
		has := slices.ContainsFunc(s.copies, func(k kept) bool { return k.Taken.Equal(status.Copied.Time) })
		if all = append(all, s); slices.Contains(status.Copies, s.node) && !has {
			return s.Name + " has no copy, and the status says so"
		} else if has {
			holders = append(holders, s)
		}
	}
	worker := func(s *server) bool { return !s.order.Roles.ControlPlane() }
	source := w.serverOf(w.leader.node)
	if i := slices.IndexFunc(all, func(s *server) bool { return s.order.Roles.Etcd }); !source.order.Roles.Etcd {
		source = cmp.Or(w.serverOf(stateOf[copies](w).source), all[i])
	}
	others := slices.DeleteFunc(slices.Clone(all), func(s *server) bool { return s == source })
	switch {
	case status.CopyFailure != "":
		return status.CopyFailure
	case w.now.Sub(status.Copied.Time) > time.Hour || len(holders) == 0:
		return "a copy is due"
	case len(holders) < min(3, len(others)) || locationsOf(holders) < min(3, locationsOf(others)):
		return "the copies are on too few nodes, or in too few locations"
	case slices.ContainsFunc(all, worker) && !slices.ContainsFunc(holders, worker):
		return "no worker has a copy"
	}
	return ""
}

func locationsOf(servers []*server) int {
	seen := map[string]bool{}
	for _, s := range servers {
		seen[s.Location] = true
	}
	return len(seen)
}

func (w *World) spoilCopy(s *server) {
	if len(s.copies) > 0 {
		s.copies = slices.Clone(s.copies)
		s.copies[len(s.copies)-1].content = nil
	}
}

func (w *World) plantCopy(s *server) {
	s.planted = append(s.planted, backup.SnapshotAt(w.cluster.Name, w.now.Add(30*time.Minute)).Name)
}

func (w *World) showCopies() {
	for _, s := range w.servers {
		var ages []string
		for _, k := range slices.Backward(s.copies) {
			ages = append(ages, fmt.Sprint(w.now.Sub(k.Taken).Truncate(time.Second)))
		}
		if len(ages) > 0 {
			w.print("%-10s %s %s", s.Name, s.Location, strings.Join(ages, " "))
		}
	}
	w.print("the status names %s", strings.Join(w.cluster.Status.Backup.Copies, ", "))
}

func awaitsQuota(status *model.ClusterStatus) bool {
	return slices.ContainsFunc(status.NodeSets, func(set *model.NodeSetStatus) bool {
		return slices.ContainsFunc(set.Nodes, func(n *model.NodeStatus) bool { return n.Waits == wait.Quota })
	})
}
