package world

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/lotse-k8s/lotse/label"
	"github.com/lotse-k8s/lotse/model"
	"github.com/lotse-k8s/lotse/model/cloud"
	"github.com/lotse-k8s/lotse/model/ownhost"
)

// Machines of the user's own, and their owner. The agent's side and the rules are in own_hosts_actions.go.
// One that is installed is among the servers, so whatever befalls a server befalls it too.

var _ = add(subject{
	commands: map[string]command{
		"list":           (*World).listHosts,                                                                 // list metal ax1 ax2=ax3: all the set's hosts; the node ax2 is on the machine ax3
		"spoil-host":     onMachine(func(w *World, m *ownMachine, flaw string) { w.spoil(m, flaw) }),         // spoil-host ax1 clock, k3s, range, taken (by another cluster) or off
		"reinstall-host": onMachine(func(w *World, m *ownMachine, key string) { w.reinstall(m, key != "") }), // with "anew", it gets another host key
		"move-host":      onMachine(func(w *World, m *ownMachine, _ string) { m.address = w.newHostAddress() }),
		"mistype-host":   onMachine((*World).mistype), // in its entry
		"stop-k3s":       strike(func(_ *World, s *server) { s.stopped = s.stopped || s.own != nil }),
		"tend-hosts":     plain(func(w *World) { stateOf[premises](w).tended = true }), // from now on, the owner mends what status names
	},
	views:     map[string]func(*World){"hosts": (*World).showHosts},
	tick:      (*World).tickHosts,
	checkSave: (*World).checkHostRecords,
	snapshot:  (*World).snapshotTokens,
	mismatch:  (*World).hostMismatch,
})

type premises struct {
	machines map[string]*ownMachine
	// tokens are in etcd, by node.
	tokens map[string]hostToken
	tended bool
}

type hostToken struct{ since, expires time.Time }

type ownMachine struct {
	name, address string
	keys          int
	flaw          string
	flawed        time.Time
	// claim is the node that it is installed as, since its admission.
	claim string
	since time.Time
	// server is nil while it is not installed, or once another machine has taken its node's name.
	server *server
	// token is the admission whose token it holds, and revivals is what it has been given since it was last well.
	token    time.Time
	revivals []model.Revival
}

func (m *ownMachine) hostKey() string { return fmt.Sprintf("ssh-ed25519 AAAA%s/%d", m.name, m.keys) }

func (w *World) newHostAddress() string {
	w.lastID++
	return fmt.Sprintf("203.0.%d.%d", 113+w.lastID/250, w.lastID%250+1)
}

func (w *World) machineNamed(name string) *ownMachine {
	p := stateOf[premises](w)
	if p.machines[name] == nil {
		p.machines = withKey(p.machines, name, &ownMachine{name: name, address: w.newHostAddress()})
	}
	return p.machines[name]
}

// machineMeant is the one whose key an entry has, or had.
func (w *World) machineMeant(h ownhost.Host) *ownMachine {
	name, _, _ := strings.Cut(strings.TrimPrefix(h.HostKey, "ssh-ed25519 AAAA"), "/")
	return w.machineNamed(name)
}

func (w *World) ownMachines() (all []*ownMachine) {
	machines := stateOf[premises](w).machines
	for _, name := range slices.Sorted(maps.Keys(machines)) {
		all = append(all, machines[name])
	}
	return all
}

func onMachine(do func(w *World, m *ownMachine, rest string)) command {
	return worded(func(w *World, args string) {
		name, rest, _ := strings.Cut(args, " ")
		do(w, w.machineNamed(name), rest)
	})
}

// listHosts takes them off any other list.
func (w *World) listHosts(args string) error {
	words := strings.Fields(args)
	var hosts []ownhost.Host
	for _, word := range words[1:] {
		name, machine, _ := strings.Cut(word, "=")
		m := w.machineNamed(cmp.Or(machine, name))
		hosts = append(hosts, ownhost.Host{Name: name, Address: m.address, HostKey: m.hostKey()})
	}
	return w.edit(func(spec *model.ClusterSpec) error {
		if spec.NodeSet(words[0]) == nil {
			spec.NodeSets = append(spec.NodeSets, model.NodeSetSpec{Name: words[0], SSHSecretName: "key"})
		}
		for i := range spec.NodeSets {
			spec.NodeSets[i].Hosts = slices.DeleteFunc(spec.NodeSets[i].Hosts, func(h ownhost.Host) bool {
				return slices.ContainsFunc(hosts, func(other ownhost.Host) bool { return other.Name == h.Name })
			})
		}
		spec.NodeSet(words[0]).Hosts = hosts
		return nil
	})
}

// entryOf returns nil twice for a node that is not listed.
func entryOf(spec *model.ClusterSpec, node string) (*ownhost.Host, *model.NodeSetSpec) {
	for i, set := range spec.NodeSets {
		if j := slices.IndexFunc(set.Hosts, func(h ownhost.Host) bool { return h.Name == node }); j >= 0 {
			return &set.Hosts[j], &spec.NodeSets[i]
		}
	}
	return nil, nil
}

func (w *World) editEntry(node string, change func(*ownhost.Host)) {
	_ = w.edit(func(spec *model.ClusterSpec) error { // The change cannot fail.
		if h, _ := entryOf(spec, node); h != nil {
			change(h)
		}
		return nil
	})
}

func (w *World) mistype(m *ownMachine, _ string) {
	w.editEntry(m.name, func(h *ownhost.Host) { h.Address = w.newHostAddress() })
}

// spoil leaves a machine be that is installed, but for its power.
func (w *World) spoil(m *ownMachine, flaw string) {
	if m.server != nil && flaw == "off" && m.server.State != "gone" {
		m.server.State = cloud.ServerOff
	} else if m.claim == "" {
		m.flaw, m.flawed = flaw, w.now
	}
}

func (w *World) reinstall(m *ownMachine, newKey bool) {
	if w.wipe(m); newKey {
		m.keys++
	}
}

func (w *World) wipe(m *ownMachine) {
	if m.server != nil {
		w.dropServer(m.server)
	}
	m.claim, m.server, m.flaw, m.revivals = "", nil, "", nil
}

func (w *World) tickHosts() {
	for _, m := range w.ownMachines() {
		if s := m.server; s != nil && s.State == "gone" { // It was destroyed, and its owner has to bring another.
			w.wipe(m)
			w.spoil(m, "off")
		} else if s != nil {
			w.labelHost(s)
		}
	}
	if stateOf[premises](w).tended && w.apiUp() {
		w.tendHosts()
	}
}

// labelHost tells the other rules whether it counts as a node, and of which set. One that is locked out does not.
func (w *World) labelHost(s *server) {
	set := s.born[label.NodeSet]
	n := nodeIn(&w.cluster.Status, s.node)
	h, listed := entryOf(&w.cluster.Spec, s.node)
	if listed != nil {
		set = listed.Name
	}
	s.born = map[string]string{label.ClusterID: clusterID, label.NodeSet: set}
	if s.Labels = s.born; w.nodes[s.node] == nil && (h == nil || w.machineMeant(*h) != s.own) && (n == nil || n.Phase() == model.Deleted || n.Login.HostKey != s.own.hostKey()) {
		s.Labels = nil
	}
	if w.wellAllAlong(s) {
		s.own.revivals = nil
	}
}

// tendHosts puts right the entries. It goes to a machine only if the status names its node.
func (w *World) tendHosts() {
	for _, set := range w.cluster.Spec.NodeSets {
		for _, h := range set.Hosts {
			m := w.machineMeant(h)
			if h.Address != m.address || h.HostKey != m.hostKey() {
				w.editEntry(h.Name, func(h *ownhost.Host) { h.Address, h.HostKey = m.address, m.hostKey() })
			} else if w.statusSays("host "+h.Name+" stays NotReady") || w.statusSays("host "+h.Name+" of set") {
				w.mendMachine(m, h.Name)
			}
		}
	}
}

func (w *World) statusSays(text string) bool {
	for _, c := range w.cluster.Status.Conditions {
		if c.Type == model.ConditionStalled && strings.Contains(c.Message, text) && c.ObservedGeneration == w.cluster.Generation {
			return true
		}
	}
	return false
}

func (w *World) mendMachine(m *ownMachine, node string) {
	switch s := m.server; {
	case m.flaw != "":
		w.tell("owner", "mends %s", m.name)
		m.flaw = ""
	case m.claim != "" && (m.claim != node && w.nodes[m.claim] == nil || s == nil), s != nil && (s.dead || s.bootFail != ""):
		w.tell("owner", "installs %s anew", m.name)
		w.wipe(m)
	case s != nil && s.runsAt.IsZero() && s.downUntil.IsZero() && (!s.on() || s.hung || s.wedged):
		w.tell("owner", "switches %s off and on", m.name)
		w.switchPower(s, model.PowerReset)
	}
}

func (w *World) snapshotTokens() func() {
	p := stateOf[premises](w)
	tokens := p.tokens // It is never changed in place.
	return func() { p.tokens = tokens }
}

// admitsHost plays k3s for a host without a Node, whose certificate then counts for nothing.
func (w *World) admitsHost(s *server) bool {
	token, found := stateOf[premises](w).tokens[s.node]
	return found && token.since.Equal(s.own.token) && w.now.Before(token.expires)
}

func (w *World) hostMismatch(spec *model.ClusterSpec) string {
	for _, set := range spec.NodeSets {
		for _, h := range set.Hosts {
			switch m, node := w.machineMeant(h), w.nodes[h.Name]; {
			case m.claim != h.Name || m.server == nil || node == nil:
				return "host " + h.Name + " has not joined"
			case m.server.PublicIP != h.Address:
				return "host " + h.Name + " gives out an old address"
			case node.Labels[label.NodeSet] != set.Name:
				return "host " + h.Name + " is labelled for another set"
			case slices.ContainsFunc(set.Boot.Packages, func(name string) bool { return !slices.Contains(m.server.order.Boot.Packages, name) }) && !w.windowClosed():
				return "host " + h.Name + " lacks its packages"
			}
		}
	}
	return ""
}

func (w *World) showHosts() {
	for _, m := range w.ownMachines() {
		state := "free"
		if _, admitted := stateOf[premises](w).tokens[m.claim]; m.claim != "" {
			state = fmt.Sprintf("installed as %s; token: %t; Node: %t", m.claim, admitted, w.nodes[m.claim] != nil)
		}
		w.print("%s: %s", m.name, state)
	}
}
