// Package pass is what the planners share: the state of one pass, and the memory between two. It answers questions and decides nothing.
package pass

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/lotse-k8s/lotse/model"
	"github.com/lotse-k8s/lotse/model/cloud"
	"github.com/lotse-k8s/lotse/model/event"
	"github.com/lotse-k8s/lotse/model/internal/fit"
	"github.com/lotse-k8s/lotse/model/internal/offer"
	"github.com/lotse-k8s/lotse/model/internal/retry"
	"github.com/lotse-k8s/lotse/model/kube"
	"github.com/lotse-k8s/lotse/model/ownhost"
)

// State is the world as one pass has observed it, and what the planners have decided about it so far.
type State struct {
	Memory  *Memory
	Cluster *model.Cluster
	Spec    *model.ClusterSpec // a copy, with defaults
	// SpecErr says why the spec is not valid.
	SpecErr error
	Status  *model.ClusterStatus
	retry.Clock
	// WindowOpen means that a voluntary disruption may start.
	WindowOpen bool

	Kube   *kube.Cluster
	Sets   []*Set
	Nodes  Nodes
	ByName map[string]*Node
	// Members is nil unless etcd was asked in this pass and answered.
	Members    model.Members
	MembersErr error

	// Blind means that Hetzner's last word cannot be relied on. Nothing is bought, cordoned or deleted.
	Blind bool
	// Frozen means that nothing at all is changed.
	Frozen bool

	Versions versions
	Founder  *Node
	Peers    []model.Host // the etcd servers that are thought to be well, those that will stay first
	Site     site
	Egress   Egress
	// VolumeUse holds by claim the node that mounts it. It and Budgets are filled when first needed.
	VolumeUse map[string]string
	// Unplaced are servers of ours of which nothing tells which node they are.
	Unplaced []*cloud.Server
	Budgets  *fit.BudgetIndex
	// Room is nil until a planned removal has asked for it.
	Room *Room
	// Named are the nodes that the operator has picked to go.
	Named []string
	// IngressWish is for the ingress's load balancer.
	IngressWish Wish
	// GathersPods means that the autoscaler waits for more of them before it buys.
	GathersPods bool
	// StepDown asks the agent to leave the lead to another.
	StepDown bool

	Findings    []Finding
	Events      []event.Event
	Transitions []model.Transition
}

// NewState joins the status, the spec, the Nodes and what is remembered of the cloud.
func (m *Memory) NewState(cluster *model.Cluster, known *kube.Cluster, now time.Time) *State {
	derived := m.derive(cluster)
	p := &State{
		Memory:  m,
		Cluster: cluster,
		Spec:    derived.spec,
		SpecErr: derived.err,
		Nodes:   make(Nodes, 0, len(m.Timers)),
		Status:  &cluster.Status,
		Clock:   retry.At(now),
		Kube:    known,
		ByName:  make(map[string]*Node, len(m.Timers)),
	}
	if known == nil {
		p.Kube = &kube.Cluster{}
	}
	p.WindowOpen = p.Spec.Rollout.Window.Open(now)
	p.Named = cluster.NodesToRemove()
	p.Status.DropDamaged()
	p.Status.Migrate()
	for _, status := range p.Status.NodeSets {
		set := p.trackSet(status)
		for _, n := range status.Nodes {
			p.track(set, n, false)
		}
	}
	for i := range p.Spec.NodeSets {
		p.SetNamed(p.Spec.NodeSets[i].Name)
	}
	return p
}

func (p *State) trackSet(status *model.NodeSetStatus) *Set {
	set := &Set{NodeSetStatus: status, Spec: p.Spec.NodeSet(status.Name), cluster: p.Cluster.Name, Nodes: make(Nodes, 0, len(status.Nodes))}
	set.BootHash, set.Marks = p.Memory.derived.bootHashes[set.Name], p.Memory.derived.marks[set.Name]
	p.Sets = append(p.Sets, set)
	return set
}

// SetNamed returns the set of that name, which it adds to the status if need be.
func (p *State) SetNamed(name string) *Set {
	for _, set := range p.Sets {
		if set.Name == name {
			return set
		}
	}
	status := &model.NodeSetStatus{Name: name}
	p.Status.NodeSets = append(p.Status.NodeSets, status)
	set := p.trackSet(status)
	set.IsNew = true
	return set
}

func (p *State) track(set *Set, status *model.NodeStatus, isNew bool) *Node {
	n := &Node{Set: set, Timers: p.Memory.Timers[status.Name], Began: status.Phase()}
	if n.Timers == nil {
		n.Timers = &Timers{Notes: model.Notes{Idled: p.Now}}
		p.Memory.Timers[status.Name] = n.Timers
	}
	n.Observed = model.Observed{
		NodeStatus: status, SetName: set.Name, SetSpec: set.Spec, Notes: &n.Timers.Notes,
		Self: status.Name == p.Memory.Runner.Node, Named: slices.Contains(p.Named, status.Name), IsNew: isNew, Quiet: p.Kube.Quiet[status.Name],
	}
	if kube := p.Kube.Nodes[n.Name]; kube != nil && !kube.Placeholder {
		n.Namesake = kube
	}
	if !isNew {
		n.Recorded = len(status.Phases)
	}
	p.Link(n)
	set.Nodes = append(set.Nodes, n)
	p.Nodes = append(p.Nodes, n)
	p.ByName[n.Name] = n
	return n
}

// Enter adds a node to the status.
func (p *State) Enter(set *Set, status *model.NodeStatus, phase model.Phase, reason string) *Node {
	status.Become(phase, reason, p.Now)
	set.NodeSetStatus.Nodes = append(set.NodeSetStatus.Nodes, status)
	return p.track(set, status, true)
}

// Link finds a node's server in the memory, and its Node.
func (p *State) Link(n *Node) {
	loss, lost := p.Memory.Lost[n.CloudID]
	n.Server, n.Gone, n.Disowned = p.Memory.Servers[n.CloudID], lost && !loss.Disowned, loss.Disowned
	if n.OnHost() { // No cloud knows of it, so only its Node tells how it is.
		n.CloudID = ownhost.ID(n.Name)
		n.Server, n.Gone, n.Disowned = &cloud.Server{ID: n.CloudID, Name: n.Name, State: cloud.ServerRunning}, false, false
	}
	n.MatchNode()
}

// Remember keeps what has been learnt of a node's server for the next pass.
func (p *State) Remember(n *Node) {
	m := p.Memory
	if n.OnHost() {
		return
	}
	if n.Server != nil {
		m.Servers[n.CloudID] = n.Server
		delete(m.Lost, n.CloudID)
	} else if _, had := m.Lost[n.CloudID]; n.Gone && (!had || m.Lost[n.CloudID].Disowned) || n.Disowned {
		delete(m.Servers, n.CloudID)
		m.Lost[n.CloudID] = Loss{Disowned: n.Disowned, Time: p.Now}
		if n.Gone {
			m.Backoffs.ForgetIf(func(_ retry.Key, run retry.Backoff) bool { return errors.Is(run.Err, model.ErrQuota) })
		}
	}
}

// Learn takes a server for a node's own, in this pass and the next.
func (p *State) Learn(n *Node, server cloud.Server) {
	n.Learn(server)
	p.Remember(n)
}

// Look asks for a node's server directly, and remembers the answer.
func (p *State) Look(ctx context.Context, act model.Servers, n *Node) error {
	err := n.Look(ctx, act, p.Memory.Identity.ID)
	if err == nil {
		p.Remember(n)
	}
	return err
}

// DistrustCloud stops all work that needs Hetzner, until it has answered again.
func (p *State) DistrustCloud(err error) {
	p.Memory.Cloud.Fail(err, p.Now, retry.Policy{First: time.Second, Longest: 30 * time.Second})
}

// SetbacksFor takes the set that orders, or nil for the load balancer.
func (p *State) SetbacksFor(set *Set) offer.Setbacks {
	return offer.Setbacks{Book: &p.Memory.Backoffs, Now: p.Now, Lasting: set != nil && set.Failures != nil}
}

// FailJoin gives up a node that is still booting.
func (p *State) FailJoin(n *Node, reason string) { p.Publish(n.FailJoin(reason, p.SetbacksFor(n.Set))) }
