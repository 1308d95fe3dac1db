package pass

import (
	"cmp"
	"slices"
	"time"

	"github.com/lotse-k8s/lotse/label"
	"github.com/lotse-k8s/lotse/model"
	"github.com/lotse-k8s/lotse/model/internal/release"
	"github.com/lotse-k8s/lotse/model/sizing"
	"github.com/lotse-k8s/lotse/model/system"
	"github.com/lotse-k8s/lotse/model/wait"
)

// Node is one node as the planners see it: what was observed, and what has been decided in this pass.
type Node struct {
	model.Observed
	Set    *Set
	Timers *Timers

	// Recorded is the length of its history when the pass began, and Began its phase then.
	Recorded int
	Began    model.Phase

	// InDemand is true while a volume is tied to it that still exists.
	InDemand bool
	// DataLabel is what its server's label [label.HoldsData] is to be, or empty.
	DataLabel string
	// Unwell says why repair wants a successor for it, though it cannot be given up.
	Unwell string
	// Blocked keeps it from its next step, and Held keeps it in service although it is to go.
	Blocked, Held wait.Reason
	// Planned is true if its joining or leaving the control plane is no repair, and Unsaved says why it has no snapshot yet.
	Planned bool
	Unsaved error
	// LastCopy is true if it is going, and no node that stays has a snapshot.
	LastCopy bool
	// Unusable are the types that it must not be ordered as, since the pods that it is for could not run there.
	Unusable []string
	// LastReplicas are the pods that its drain is to leave for now, since nothing else would serve in their place.
	LastReplicas []string
	// Endpoint is the join address that it is to be given while in service.
	Endpoint string
	// NoTarget says whether its Node is to be kept out of the Services' load balancers. It is nil if that is not known.
	NoTarget *bool

	// Upgrade is the release that it is to get now, if any.
	Upgrade                       release.Release
	ChangesMinor, UpgradesInPlace bool
	// Wanted is nil unless it is [Node.Maintainable].
	Wanted *Wanted
	// Chores are the jobs that it is due for, the most urgent first. Writes and Job are what its step is to give it.
	Chores []Chore
	Writes []system.Part
	Job    *system.Job
	// Lags is true while it lacks something that the spec asks for, and is getting it.
	Lags bool
	// HasStandIn is true for a while of a rebooted node whose pods may have had a new one bought, and IsStandIn of that one.
	HasStandIn, IsStandIn bool
	// StrayCordon is true if its Node is cordoned for a drain that no record knows of.
	StrayCordon bool
}

func (n *Node) IsWorker() bool       { return !n.ControlPlane() }
func (n *Node) IsControlPlane() bool { return n.ControlPlane() }
func (n *Node) IsAPIServer() bool    { return n.APIServer }
func (n *Node) IsEtcd() bool         { return n.Etcd }
func (n *Node) IsSelf() bool         { return n.Self }
func (n *Node) IsNamed() bool        { return n.Named }

// OnlyTries is true of a node that was named to see whether there is stock, and has no server.
func (n *Node) OnlyTries() bool { return n.Spreads && n.CloudID == "" }

// AskedToGo says how the operator has asked for a successor, or is empty.
func (n *Node) AskedToGo() string {
	switch {
	case n.NodeDeleted():
		return "its Node was deleted"
	case n.Annotated(label.Replace):
		return "the operator asked for its replacement"
	}
	return ""
}

// Started is the latest time at which k3s is known to have started on the node.
func (n *Node) Started() time.Time {
	var restarted time.Time
	if n.Intervention != nil && n.Intervention.Done {
		restarted = n.Intervention.Time.Time
	}
	return cmp.Or(restarted, n.Created.Time)
}

// JoinsThrough reports whether its join address is one of that node's.
func (n *Node) JoinsThrough(guide *Node) bool {
	return n.JoinEndpoint != "" && (n.JoinEndpoint == model.APIURL(guide.ClusterIP) || n.JoinEndpoint == model.APIURL(guide.PublicIP))
}

// InDoubt is true of a node that a witness takes for a member against its record, and that something is about to be done to.
func (n *Node) InDoubt() bool {
	return !n.Etcd && n.TakesPart() && n.MayBeMember() && (!n.Available() || n.Mislabelled())
}

// HasLocalData reports whether a volume on its disk holds it, be that known or forgotten in a restore.
func (n *Node) HasLocalData() bool { return n.LocalVolume != "" || n.ForgottenVolume && n.IsWorker() }

// Mislabelled reports whether its server's labels contradict its record.
func (n *Node) Mislabelled() bool {
	if n.Server == nil || n.OnMachine() || !n.Staying() {
		return false
	}
	has, differs := n.Server.Labels, func(key, value string) bool { return value != "" && n.Server.Labels[key] != value }
	return has[label.Cluster] != n.Set.cluster || has[label.Node] != n.Name || has[label.NodeSet] != n.Set.Name || model.RolesOf(n.Server.Labels) != n.Roles || n.ServerSaysKept() ||
		has[label.HoldsData] != n.DataLabel || (has[label.Private] != "") != n.Private() ||
		differs(label.Nonce, n.Nonce) || differs(label.BootHash, n.BootHash) || differs(label.BaseImage, n.BaseImage) || differs(label.APIAddress, n.APIAddress)
}

// WhyItGoes is the reason for which it was last marked to be replaced or deleted.
func (n *Node) WhyItGoes() string {
	for _, change := range slices.Backward(n.Phases) {
		if change.Phase == model.Delete || change.Phase == model.Replace {
			return change.Reason
		}
	}
	return n.Current().Reason
}

// Unneeded reports whether the autoscaler could do without it.
func (n *Node) Unneeded() bool { return !n.Timers.Unneeded.IsZero() }

// InSwap reports whether it is to replace dearer nodes, or is one of those.
func (n *Node) InSwap() bool {
	return slices.ContainsFunc(n.Set.Consolidation.Swaps, func(w sizing.Swap) bool { return w.Node == n.Name || slices.Contains(w.Replaces, n.Name) })
}
