package observe

import (
	"cmp"
	"slices"
	"strconv"
	"time"

	"github.com/lotse-k8s/lotse/label"
	"github.com/lotse-k8s/lotse/model"
	"github.com/lotse-k8s/lotse/model/cloud"
	"github.com/lotse-k8s/lotse/model/internal/is"
	"github.com/lotse-k8s/lotse/model/internal/pass"
	"github.com/lotse-k8s/lotse/model/kube"
)

// Discover makes the status account for every server that carries our label and every Node that carries our finalizer.
func Discover(p *pass.State) {
	if !p.Memory.Listed.IsZero() && p.Memory.Runner.Founding != model.FoundAgain {
		adoptUnknown(p)
	} else if p.Blind {
		adoptOrphans(p)
	}
	for _, n := range p.Nodes.Where(is.Exists) {
		n.TakeDetails()
	}
}

func adoptUnknown(p *pass.State) {
	for _, server := range unknownServers(p) {
		if !awaitsRestore(p, server) {
			adoptServer(p, server)
		}
	}
	for _, n := range p.Nodes {
		heedNode(p, n)
		noteStrayCordon(p, n)
	}
	p.Status.ForeignNodes = nil
	for _, kube := range unknownNodes(p) {
		if isHost(kube) && p.ByName[kube.Name] == nil {
			adoptHost(p, kube)
		} else if set := kube.Labels[label.NodeSet]; kube.Finalized && set != "" && p.ByName[kube.Name] == nil && kube.CloudID() != "" {
			adoptNode(p, p.SetNamed(set), kube)
		} else if len(p.Status.ForeignNodes) < mostForeignNodes {
			p.Status.ForeignNodes = append(p.Status.ForeignNodes, kube.Name)
		}
	}
}

// adoptOrphans needs no list of the servers, so that a dead Node which someone has deleted is let go meanwhile.
func adoptOrphans(p *pass.State) {
	for _, kube := range unknownNodes(p) {
		if set := kube.Labels[label.NodeSet]; kube.Deleted && kube.Finalized && !kube.Ready && !isHost(kube) && set != "" && p.ByName[kube.Name] == nil && kube.CloudID() != "" {
			adoptNode(p, p.SetNamed(set), kube)
		}
	}
}

// heedNode corrects a record that a Node with our finalizer contradicts.
func heedNode(p *pass.State, n *pass.Node) {
	kube := p.Kube.Nodes[n.Name]
	if n.Server != nil || kube == nil || !kube.Finalized || kube.CloudID() == "" {
		return
	}
	if n.NameTaken() {
		n.CloudID = kube.CloudID()
		p.Link(n)
	}
	if n.In(model.Deleted) {
		n.Become(model.Delete, "its Node is still there", p.Now)
	}
}

// noteStrayCordon finds a node that was adopted from a cache which did not show our cordon yet.
// It waits, since a deposed leader would take its successor's drain for one.
func noteStrayCordon(p *pass.State, n *pass.Node) {
	if !n.InService() || n.Kube == nil || !kube.CordonedByUs(n.Kube.Cordoned, n.Kube.Annotations) {
		n.Timers.Cordoned = time.Time{}
		return
	}
	n.Timers.Cordoned = cmp.Or(n.Timers.Cordoned, p.Now)
	n.StrayCordon = p.Reached(n.Timers.Cordoned.Add(time.Minute))
}

const mostForeignNodes = 100

func unknownServers(p *pass.State) (unknown []*cloud.Server) {
	known := make(map[string]bool, len(p.Nodes))
	for _, n := range p.Nodes {
		if vouched := n.Kube != nil && n.Kube.ProviderID != ""; n.Server != nil && !vouched && n.Name != n.Server.NodeName() && n.Name != twinName(n.Server) {
			// The record points at another node's server, which must not share its fate.
			n.CloudID, n.ClusterIP = "", ""
			p.Link(n)
		}
		known[n.CloudID] = true
	}
	for id, server := range p.Memory.Servers {
		if !known[id] {
			unknown = append(unknown, server)
		}
	}
	slices.SortFunc(unknown, func(a, b *cloud.Server) int { return cmp.Or(a.Created.Compare(b.Created), cmp.Compare(a.Name, b.Name)) })
	return unknown
}

// twinName tells a server from another of the same node name, which a rename in the console allows.
func twinName(s *cloud.Server) string { return s.NodeName() + "-id" + s.ID }

func unknownNodes(p *pass.State) (unknown []*kube.Node) {
	for name, known := range p.Kube.Nodes {
		if n := p.ByName[name]; !known.Placeholder && (n == nil || n.NameTaken() && n.CloudID != "") {
			unknown = append(unknown, known)
		}
	}
	slices.SortFunc(unknown, func(a, b *kube.Node) int { return cmp.Compare(a.Name, b.Name) })
	return unknown
}

// identify finds out which node of which set a server is. Its Node outranks its labels, and a set in the spec any other.
func identify(p *pass.State, server *cloud.Server) (name, set string) {
	name, set = server.NodeName(), server.Labels[label.NodeSet]
	kube := p.Kube.Nodes[name]
	if kube == nil || kube.CloudID() != server.ID {
		kube = p.Kube.NodeOf(server.ID)
	}
	if kube == nil {
		return name, set
	}
	if told := kube.Labels[label.NodeSet]; set == "" || p.Spec.NodeSet(told) != nil && kube.ServerLabels()[label.NodeSet] != set {
		set = told
	}
	return kube.Name, set
}

func adoptServer(p *pass.State, server *cloud.Server) {
	name, setName := identify(p, server)
	n := p.ByName[name]
	switch {
	case setName == "" && (n == nil || n.Server != nil || n.In(model.Deleted)):
		p.Unplaced = append(p.Unplaced, server)
		p.Report(pass.ReasonUnplaced, "server %s carries the cluster's label, and nothing tells which node it is, so it is left alone; put its label %s back, or delete it",
			server.Name, label.NodeSet)
		return
	case n == nil:
		set := p.SetNamed(setName)
		generation, _ := strconv.Atoi(cmp.Or(server.Labels[label.Generation], model.NumberIn(name))) // none means 0
		set.Generation = max(set.Generation, generation)
		n = Adopt(p, set, name, server.ID, "its server carries our label")
	case n.Server != nil:
		n = p.Enter(n.Set, &model.NodeStatus{Name: twinName(server)}, model.Delete, "it is a second server for "+n.Name)
	case n.In(model.Deleted):
		n.Become(model.Delete, "a server of its name has turned up", p.Now)
	case n.In(model.Create):
		n.Become(model.Creating, "an earlier order had gone through", p.Now)
	}
	n.Released = false
	p.Learn(n, *server)
}

func adoptNode(p *pass.State, set *pass.Set, known *kube.Node) {
	Adopt(p, set, known.Name, known.CloudID(), "its Node carries our finalizer")
	generation, _ := strconv.Atoi(model.NumberIn(known.Name)) // none means 0
	set.Generation = max(set.Generation, generation)
}

// Adopt enters a node in the phase that its Node tells of. Without a Node it starts
// at the beginning, since every step on the way in can be repeated.
func Adopt(p *pass.State, set *pass.Set, name, cloudID, evidence string) *pass.Node {
	phase := model.Creating
	p.Memory.Polled = time.Time{} // etcd may know more of it.
	if kube := p.Kube.Nodes[name]; kube != nil && !kube.Placeholder {
		switch {
		case kube.Labels[label.Kept] != "":
			phase = model.Kept
		case model.Phase(kube.Annotations[label.Phase]).Rank() >= model.Delete.Rank():
			phase = model.Delete
		case kube.Finalized:
			phase = model.Active
		default:
			phase = model.Joining
		}
	}
	if server := p.Memory.Servers[cloudID]; server != nil && server.State == cloud.ServerDeleting {
		phase = model.Delete
	} else if server != nil && server.Labels[label.Kept] != "" && phase == model.Creating {
		phase = model.Kept
	}
	n := p.Enter(set, &model.NodeStatus{Name: name, CloudID: cloudID, Dead: phase == model.Kept}, phase, "adopted: "+evidence)
	if phase == model.Active {
		n.Joined = model.Stamp(cmp.Or(n.Namesake.Created, p.Now))
	} else if phase == model.Delete && n.Namesake != nil && n.Namesake.Finalized {
		n.LeavesBy = model.CauseScaleDown // Its cause is lost, and this one's drain spares the pods that hold a node.
	}
	if set.Autoscaled() {
		set.Target = max(set.Target, set.Nodes.Count(is.Staying))
	}
	return n
}

// awaitsRestore is true of a server that a restore may still be about to use. The old cluster's agent leaves it alone.
func awaitsRestore(p *pass.State, server *cloud.Server) bool {
	const givenUp = time.Hour
	if server.Labels[label.Restoring] == "" || p.Kube.NodeOf(server.ID) != nil || p.Network() != nil && p.Network().Labels[label.Founder] == server.NodeName() {
		return false
	}
	if p.Now.Sub(server.Created) >= givenUp && p.ByName[server.NodeName()] == nil {
		n := p.Enter(p.SetNamed(server.Labels[label.NodeSet]), &model.NodeStatus{Name: server.NodeName()}, model.Delete, "a restore that did not end has left it")
		p.Learn(n, *server)
	}
	return true
}
