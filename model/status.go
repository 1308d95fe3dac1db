package model

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/lotse-k8s/lotse/model/alert"
	"github.com/lotse-k8s/lotse/model/ingress"
	"github.com/lotse-k8s/lotse/model/ownhost"
	"github.com/lotse-k8s/lotse/model/record"
	"github.com/lotse-k8s/lotse/model/sizing"
	"github.com/lotse-k8s/lotse/model/system"
	"github.com/lotse-k8s/lotse/model/wait"
)

// ClusterStatus is what the agent has seen and done. It can be rebuilt from the
// cloud's labels and the Nodes.
// +kubebuilder:object:generate=true
type ClusterStatus struct {
	// The generation of the spec that this status answers.
	ObservedGeneration int64 `json:"observedGeneration"`
	// Ready, Reconciling and Stalled, and narrower conditions while they apply.
	// +listType=map
	// +listMapKey=type
	Conditions []metav1.Condition `json:"conditions,omitempty"`
	// Nodes that are in service and well, over wanted nodes, such as 5/6.
	Nodes string `json:"nodes,omitempty"`
	// The Kubernetes release in use, and the one aimed at.
	Versions VersionsStatus `json:"versions,omitzero"`
	// The Hetzner network.
	ClusterNetwork NetworkStatus `json:"clusterNetwork,omitzero"`
	// The URL of the Kubernetes API from outside.
	APIEndpoint string `json:"apiEndpoint,omitempty"`
	// How nodes without a public address reach the internet.
	Egress EgressStatus `json:"egress,omitzero"`
	// Where visitors arrive, with spec.ingress.
	Ingress ingress.Status `json:"ingress,omitzero"`
	// Whom `lotse allow` has let in besides spec.access.
	Allowed record.Allowance `json:"allowed,omitzero"`
	// The one node that may now join or leave etcd.
	EtcdTurn string `json:"etcdTurn,omitempty"`
	// What the cluster's servers, addresses, load balancers and volumes cost.
	Cost CostStatus `json:"cost,omitzero"`
	// The etcd snapshots on the nodes, and in the bucket.
	Backup BackupStatus `json:"backup,omitzero"`
	// What has been sent to spec.notify, and what is due.
	Notify alert.Status `json:"notify,omitzero"`
	// Where the changes in place stand.
	Maintenance system.Status `json:"maintenance,omitzero"`
	// The sets, including any that left the spec.
	NodeSets []*NodeSetStatus `json:"nodeSets,omitempty"`
	// Nodes that Lotse did not make and never touches.
	ForeignNodes []string `json:"foreignNodes,omitempty"`
	// The back-offs that outlast a change of leader.
	Ledger record.Ledger `json:"ledger,omitzero"`
}

// VersionsStatus tells where an upgrade stands.
// +kubebuilder:object:generate=true
type VersionsStatus struct {
	// The release of the oldest control-plane node.
	Current string `json:"current,omitempty"`
	// The oldest release that a node in service runs, workers included.
	Oldest string `json:"oldest,omitempty"`
	// The release that the control plane is moving to now, on its way to the target.
	Next string `json:"next,omitempty"`
	// The release that versions.kubernetes stands for.
	Target string `json:"target,omitempty"`
	// The minor that an empty versions.kubernetes is about to move to.
	Announced string `json:"announced,omitempty"`
	// When it does.
	AnnouncedFor metav1.Time `json:"announcedFor,omitzero"`
}

// NetworkStatus identifies the Hetzner network.
// +kubebuilder:object:generate=true
type NetworkStatus struct {
	// The network's id at Hetzner.
	CloudID string `json:"cloudId,omitempty"`
	// The network's range.
	IPRange string `json:"ipRange,omitempty"`
}

// EgressStatus is the way from private nodes to the internet.
// +kubebuilder:object:generate=true
type EgressStatus struct {
	// The API server that the network's default route points at.
	Gateway string `json:"gateway,omitempty"`
	// The address that the internet sees: the floating one with network.fixedEgress, or else the gateway's own.
	Address string `json:"address,omitempty"`
}

// CostStatus is a net price by Hetzner's price list.
// +kubebuilder:object:generate=true
type CostStatus struct {
	// The amount a month, as a decimal number.
	Monthly string `json:"monthly,omitempty"`
	// The project's currency.
	Currency string `json:"currency,omitempty"`
	// The part for servers, also those that are off or that no set has.
	Servers string `json:"servers,omitempty"`
	// The part for their public addresses, and a floating one.
	Addresses string `json:"addresses,omitempty"`
	// The part for the load balancers of the API and of Services, also of those that are gone.
	LoadBalancers string `json:"loadBalancers,omitempty"`
	// The part for volumes that its servers have or its claims have bought.
	Volumes string `json:"volumes,omitempty"`
	// How many servers it leaves out because Hetzner's price list lacks them, such as a node driver's machines.
	Unpriced int `json:"unpriced,omitempty"`
}

// NodeSetStatus is one set's nodes and how far they are from its spec.
// +kubebuilder:object:generate=true
type NodeSetStatus struct {
	// The set's name.
	Name string `json:"name"`
	// The number of the newest node. Numbers are not used again.
	Generation int `json:"generation"`
	// How many nodes the set should have now.
	Target int `json:"target"`
	// True if the set is no longer in the spec.
	Removed bool `json:"removed,omitempty"`
	// How many nodes are on their way in.
	Booting int `json:"booting"`
	// How many nodes are in service.
	Active int `json:"active"`
	// How many nodes are on their way out.
	Leaving int `json:"leaving"`
	// How many dead nodes are kept for their disks.
	Kept int `json:"kept,omitempty"`
	// How many of the active nodes are due to be replaced.
	Outdated int `json:"outdated,omitempty"`
	// True while pods stay pending that it would take with a higher autoscaling.max.
	AtMax bool `json:"atMax,omitempty"`
	// What the set waits for.
	WaitingFor string `json:"waitingFor,omitempty"`
	// The run of nodes that failed to join, while it lasts.
	Failures *JoinFailures `json:"failures,omitempty"`
	// The minor that its nodes move to in place, because no servers could be bought.
	InPlace string `json:"inPlace,omitempty"`
	// When a control-plane set that shares a location next tries to spread out.
	SpreadAfter metav1.Time `json:"spreadAfter,omitzero"`
	// Whether lotse.dev/remove-nodes still counts, while it names one of the set's nodes.
	Removal record.Removal `json:"removal,omitzero"`
	// The swaps of nodes for cheaper ones, in a set with serverTypes.
	Consolidation sizing.Consolidation `json:"consolidation,omitzero"`
	// The nodes, oldest first, with the latest few that were deleted.
	Nodes []*NodeStatus `json:"nodes,omitempty"`
}

// JoinFailures is the brake on buying servers that do not become nodes.
// +kubebuilder:object:generate=true
type JoinFailures struct {
	// How many nodes have failed in a row.
	Count int `json:"count"`
	// When the latest one failed.
	Time metav1.Time `json:"time"`
	// Why the latest one failed.
	Reason string `json:"reason"`
	// A digest of the settings that failed. Changing them ends the run.
	Settings string `json:"settings"`
}

// NodeStatus is one node, from the decision to buy it until its server is gone.
// +kubebuilder:object:generate=true
type NodeStatus struct {
	// The name of the server and of its Node.
	Name string `json:"name"`
	// The server's id at Hetzner, or <driver>/<node> for a node driver's machine, or own.host/<node>.
	CloudID string `json:"cloudId,omitempty"`
	// The server's type.
	ServerType string `json:"serverType,omitempty"`
	// The server's location; before the order, the one to try first.
	Location string `json:"location,omitempty"`
	// Whether only that location will do, as when pods need a volume there.
	Pinned bool `json:"pinned,omitempty"`
	// The placement group that it is to be ordered into.
	PlacementGroup string `json:"placementGroup,omitempty"`
	// The image that it booted.
	BaseImage string `json:"baseImage,omitempty"`
	// Its k3s release.
	Version string `json:"version,omitempty"`
	// The kernel that it runs.
	Kernel string `json:"kernel,omitempty"`
	// What it is yet to get in place: k3s, updates, reboot, certificates, or a part's name.
	Due []string `json:"due,omitempty"`
	// The job in place that it is at. Its phase stays as it is meanwhile.
	Maintenance *system.Work `json:"maintenance,omitempty"`
	// A digest of its boot settings.
	BootHash string `json:"bootHash,omitempty"`
	Roles    `json:",inline"`
	// Its address in the private network.
	ClusterIP string `json:"clusterIP,omitempty"`
	// Its public IPv4 address.
	PublicIP string `json:"publicIP,omitempty"`
	// The way into a host of your own.
	Login *ownhost.Login `json:"login,omitempty"`
	// What its SSH host key is derived with. It is no secret.
	Nonce string `json:"nonce,omitempty"`
	// The load balancer's address in an API server's certificate.
	APIAddress string `json:"apiAddress,omitempty"`
	// A volume whose only copy may be on its disk.
	LocalVolume string `json:"localVolume,omitempty"`
	// Whether it is ordered only to spread its set over the locations again.
	Spreads bool `json:"spreads,omitempty"`
	// The server that it joins through, from when it may join until it has. An API server without etcd needs one at every start.
	JoinEndpoint string `json:"joinEndpoint,omitempty"`
	// The node whose place it takes.
	Replaces string `json:"replaces,omitempty"`
	// When its server was created, which is when billing began.
	Created metav1.Time `json:"created,omitzero"`
	// Whether the agent ordered it and did not adopt it, until it is in service.
	Ordered bool `json:"ordered,omitempty"`
	// When it went into service.
	Joined metav1.Time `json:"joined,omitzero"`
	// What is wrong with it while it is in service: ServerOff, NoNode, NotReady, ServerMissing or EtcdDown. A dead one can be ServerMissing too, and one that a restore has powered off ServerOff.
	Trouble Trouble `json:"trouble,omitempty"`
	// The latest reset or rejoin by the agent.
	Intervention *Intervention `json:"intervention,omitempty"`
	// Whether it was given up as dead, so that its pods cannot be waited for.
	Dead bool `json:"dead,omitempty"`
	// Why it goes, or is due to be replaced.
	LeavesBy Cause `json:"leavesBy,omitempty"`
	// Whether it was due to be replaced when it went. It then counts against the surge until its server is deleted.
	Retired bool `json:"retired,omitempty"`
	// Whether the cloud has accepted the deletion of its server, or k3s is gone from its host.
	Released bool `json:"released,omitempty"`
	// Its timers, for the next leader.
	Since record.Timers `json:"since,omitzero"`
	// A digest of the pods that the autoscaler bought it for.
	BoughtFor string `json:"boughtFor,omitempty"`
	// What it waits for.
	WaitingFor string `json:"waitingFor,omitempty"`
	// The kind of thing that it waits for.
	Waits wait.Kind `json:"waits,omitempty"`
	// Its history, oldest first. The last entry is the current phase.
	Phases []PhaseChange `json:"phases"`
}

// Intervention is something done to a node in service. It is recorded before it is done.
// +kubebuilder:object:generate=true
type Intervention struct {
	// "reset" of the server, "rejoin" after a restore, or a host's "restart-k3s" or "reboot".
	Kind InterventionKind `json:"kind"`
	// When it was decided.
	Time metav1.Time `json:"time"`
	// Whether it has been carried out.
	Done bool `json:"done,omitempty"`
}

// NodeSet returns the status of the set of that name, or nil.
func (s *ClusterStatus) NodeSet(name string) *NodeSetStatus {
	for _, set := range s.NodeSets {
		if set != nil && set.Name == name {
			return set
		}
	}
	return nil
}

// Node returns the node of that name and its set, or nil twice.
func (s *ClusterStatus) Node(name string) (*NodeStatus, *NodeSetStatus) {
	for _, set := range s.NodeSets {
		for _, n := range set.Nodes {
			if n.Name == name {
				return n, set
			}
		}
	}
	return nil, nil
}

// InterventionKind is what is done to a node in service.
type InterventionKind string

// The kinds of intervention.
const (
	InterventionReset  InterventionKind = "reset"
	InterventionRejoin InterventionKind = "rejoin"
	// A host has these two in place of a reset.
	InterventionRestart InterventionKind = "restart-k3s"
	InterventionReboot  InterventionKind = "reboot"
)

// Pending reports whether such an intervention has been decided, and not carried out.
func (n *NodeStatus) Pending(kind InterventionKind) bool {
	return n.Intervention != nil && n.Intervention.Kind == kind && !n.Intervention.Done
}

// The conditions of a Cluster. The first three are always there, the others only while they are true.
const (
	// ConditionReady is true when every set has its nodes, all are well, and nothing needs a person.
	ConditionReady = "Ready"
	// ConditionReconciling is true while the agent is getting there by itself.
	ConditionReconciling = "Reconciling"
	// ConditionStalled is true while something needs a person.
	ConditionStalled = "Stalled"
	// ConditionBraked is true while the agent holds back on purpose.
	ConditionBraked = "Braked"
	// ConditionWarning is true while something will need a person later.
	ConditionWarning = "Warning"
)

// BackupStatus says where the newest snapshots are.
// +kubebuilder:object:generate=true
type BackupStatus struct {
	// The bucket's folder with this cluster's snapshots.
	Location string `json:"location,omitempty"`
	// How many snapshots it holds.
	Count int `json:"count,omitempty"`
	// The name of the newest there.
	Newest string `json:"newest,omitempty"`
	// When the newest in the bucket was taken or, without a bucket, the newest on the nodes.
	Time metav1.Time `json:"time,omitzero"`
	// The nodes that hold the newest snapshot.
	Copies []string `json:"copies,omitempty"`
	// When that one was taken.
	Copied metav1.Time `json:"copied,omitzero"`
	// Why it is not newer, or not on more nodes.
	CopyFailure string `json:"copyFailure,omitempty"`
	// The latest value of the annotation lotse.dev/backup that has been answered.
	Request string `json:"request,omitempty"`
	// Why the latest attempt failed, until one succeeds.
	Failure string `json:"failure,omitempty"`
}
