package model

import (
	"cmp"
	"slices"
)

// Migrate opens a status that the first release has written. That one kept some facts only in each node's history.
func (s *ClusterStatus) Migrate() {
	for _, set := range s.NodeSets {
		for _, n := range set.Nodes {
			if !n.Ordered && !n.HasServed() {
				n.readHistory()
			}
			if n.Pending("restart") { // The server now tells when one is due.
				n.Intervention = nil
			}
			if n.LeavesBy == "choice" {
				n.LeavesBy = CauseScaleDown
			}
		}
	}
}

func (n *NodeStatus) readHistory() {
	for _, change := range n.Phases {
		switch change.Phase {
		case Create:
			n.Ordered = true
		case Active, Replace:
			n.Ordered, n.Joined, n.Retired = false, cmp.Or(n.Joined, change.Time), change.Phase == Replace && n.Going()
		case Delete:
			if change.Reason == "cluster-autoscaler removed it" {
				n.LeavesBy = CauseClusterAutoscaler
			}
		}
	}
}

// DropDamaged removes the entries that make no sense. Discovery then rebuilds them.
func (s *ClusterStatus) DropDamaged() {
	var nodes int
	for _, set := range s.NodeSets {
		if set != nil {
			nodes += len(set.Nodes)
		}
	}
	sets, names := map[string]bool{}, make(map[string]bool, nodes)
	repeated := func(seen map[string]bool, name string) bool {
		was := name == "" || seen[name]
		seen[name] = true
		return was
	}
	s.NodeSets = slices.DeleteFunc(s.NodeSets, func(set *NodeSetStatus) bool { return set == nil || repeated(sets, set.Name) })
	for _, set := range s.NodeSets {
		set.Generation = max(set.Generation, 0)
		set.Nodes = slices.DeleteFunc(set.Nodes, func(n *NodeStatus) bool {
			return n == nil || n.Phase().Rank() < 0 || repeated(names, n.Name)
		})
	}
}
