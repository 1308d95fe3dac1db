package world

import (
	"context"
	"errors"
	"maps"
	"net/netip"
	"slices"
	"strings"
	"time"

	"github.com/lotse-k8s/lotse/label"
	"github.com/lotse-k8s/lotse/model"
	"github.com/lotse-k8s/lotse/model/ownhost"
)

// What the agent can do to a host, and the rules for it.

var errNotThatNode = errors.New("this machine is not installed as that node")

func (w *World) logIn(login ownhost.Login) (*ownMachine, error) {
	for _, m := range w.ownMachines() {
		switch {
		case m.address != login.Address || m.flaw == "off" || m.server != nil && !w.reachable(m.server):
		case m.hostKey() != login.HostKey:
			return nil, errors.New("it shows another host key")
		default:
			return m, nil
		}
	}
	return nil, errTimeout
}

// serverAt returns what answers to a node's name over SSH, or nil.
func (w *World) serverAt(host model.Host) *server {
	if host.Login == (ownhost.Login{}) {
		return w.serverByID(host.CloudID)
	}
	if m, err := w.logIn(host.Login); err == nil && m.claim == host.Name {
		return m.server
	}
	return nil
}

// CheckHost is not counted among the calls, for the same reason as Inspect.
func (a *agent) CheckHost(_ context.Context, host model.Host) (ownhost.Facts, error) {
	m, err := a.world.logIn(host.Login)
	if err != nil {
		return ownhost.Facts{}, err
	}
	facts := ownhost.Facts{System: "debian", Like: []string{"debian"}, Machine: "x86_64", Systemd: true, MemoryCgroup: true, WireGuard: true}
	switch {
	case m.claim != "":
		facts.Cluster, facts.Node, facts.Kubernetes = clusterID, m.claim, "/usr/local/bin/k3s"
	case m.flaw == "taken":
		facts.Cluster, facts.Node = "another", host.Name
	case m.flaw == "k3s":
		facts.Kubernetes = "/usr/local/bin/k3s"
	case m.flaw == "clock":
		facts.Skew = -time.Hour
	case m.flaw == "range":
		facts.Routes = []netip.Prefix{netip.MustParsePrefix("10.43.7.0/24")}
	}
	return facts, nil
}

func (a *agent) onOwnMachine(host model.Host, do func(*ownMachine) error) error {
	return a.call(hostWrite, func() error {
		m, err := a.world.logIn(host.Login)
		if err != nil {
			return err
		}
		return do(m)
	})
}

func (w *World) admit(m *ownMachine, a model.Admission) error {
	if !w.serving(w.serverByID(a.Via.CloudID)) || !w.apiUp() {
		return errAPIDown
	}
	p := stateOf[premises](w)
	p.tokens, m.token = withKey(p.tokens, a.Host.Name, hostToken{a.Since, w.now.Add(24 * time.Hour)}), a.Since
	return nil
}

func (a *agent) InstallHost(_ context.Context, i model.Installation) error {
	return a.onOwnMachine(i.Host, func(m *ownMachine) error {
		w, name := a.world, i.Host.Name
		if m.claim != "" && m.claim != name || m.flaw == "taken" || m.flaw == "k3s" {
			return errNotThatNode
		}
		if err := w.admit(m, i.Admission); err != nil || m.server != nil && m.since.Equal(i.Since) {
			return err
		}
		if a == w.leader && !w.recorded(name, model.Installing) {
			w.violate("%s is installed before that is on record", name)
		}
		if old := w.serverOf(name); old != nil && old.own != nil && old.own != m {
			w.dropServer(old)
			old.own.server = nil
		}
		w.checkRelease(a, m)
		w.wipe(m)
		w.tell(m.name, "is installed as %s", name)
		order := i.Order
		order.ServerType, order.Location, order.Labels = "cx23", "home", map[string]string{label.Node: name}
		s := w.addServer(order)
		s.machine, s.own, s.ID, s.PublicIP, s.failure, s.noCSI = true, m, "own.host/"+name, i.Host.PublicIP, "", false
		s.State, s.runsAt, s.joinsAt = "running", time.Time{}, w.now.Add(bootTime)
		s.handOver, s.parts = &model.HandOver{JoinEndpoint: i.Endpoint}, w.with(nil, i.Setup)
		if s.hasBadPart() {
			s.bootFail = "ERROR: k3s exited with status 1"
		}
		m.claim, m.since, m.server = name, i.Since, s
		w.labelHost(s)
		w.boot(s)
		w.passed(s.joinsAt)
		return nil
	})
}

func (a *agent) ReviveHost(_ context.Context, r model.Revival) error {
	return a.onOwnMachine(r.Host, func(m *ownMachine) error {
		w, s := a.world, m.server
		if m.claim != r.Host.Name || s == nil {
			return errNotThatNode
		}
		had := slices.ContainsFunc(m.revivals, func(old model.Revival) bool { return old.Kind == r.Kind && old.ID.Equal(r.ID) })
		if err := w.admit(m, r.Admission); err != nil || had {
			return err
		}
		if s.handOver.JoinEndpoint = r.Endpoint; r.Kind == model.InterventionRejoin {
			w.rejoin(s, r.Endpoint, r.ID)
			return nil
		}
		w.tell(s.node, "gets a %s", r.Kind)
		w.checkRevival(a, s, r)
		if m.revivals = append(m.revivals, r); r.Kind == model.InterventionReboot {
			s.downUntil, s.fromTheFuture = w.now.Add(rebootTime), false
		} else {
			w.startK3s(s)
		}
		w.passed(w.now.Add(time.Second))
		return nil
	})
}

func (w *World) checkRevival(a *agent, s *server, r model.Revival) {
	switch {
	case a != w.leader || w.stale():
	case w.wellAllAlong(s) && w.nodes[s.node] != nil:
		w.violate("host %s is well, and gets a %s", s.node, r.Kind)
	case r.Kind != model.InterventionReboot:
	case !*w.spec().Maintenance.Reboot:
		w.violate("host %s is rebooted, which the spec has turned off", s.node)
	case len(s.own.revivals) == 0 && s.started.Before(w.now.Add(-2*time.Hour)):
		w.violate("host %s is rebooted, and no restart of k3s came before", s.node)
	}
}

func (a *agent) RevokeHost(_ context.Context, node string, via model.Host) error {
	return a.call(kubeWrite, func() error {
		p := stateOf[premises](a.world)
		if !a.world.serving(a.world.serverByID(via.CloudID)) {
			return errTimeout
		}
		p.tokens = maps.Clone(p.tokens)
		delete(p.tokens, node)
		return nil
	})
}

func (a *agent) ReleaseHost(_ context.Context, host model.Host) error {
	return a.onOwnMachine(host, func(m *ownMachine) error {
		if w := a.world; m.claim == host.Name {
			w.tell(m.name, "is released")
			w.checkRelease(a, m)
			w.wipe(m)
		}
		return nil
	})
}

func (w *World) checkRelease(a *agent, m *ownMachine) {
	switch s := m.server; {
	case a != w.leader || !w.wellAllAlong(s) || w.nodes[s.node] == nil:
	case w.undrained(s.node) && !w.cluster.Spec.Rollout.ForceDrain:
		w.violate("host %s is well and has pods, whatever their budgets say, and loses its k3s", s.node)
	case s.outcome == "running" && w.now.Sub(s.job.ID) < time.Hour && w.now.Sub(stateOf[inbox](w).excused) > time.Hour:
		w.violate("host %s is released in the middle of its %s", s.node, s.job.Task)
	}
}

// checkHostRecords judges the two ends of a host's time in the cluster.
func (w *World) checkHostRecords(after *model.ClusterStatus) {
	const noticedWithin = time.Minute
	for _, set := range after.NodeSets {
		for _, n := range set.Nodes {
			if !n.OnHost() {
				continue
			}
			m, err := w.logIn(*n.Login)
			_, admitted := stateOf[premises](w).tokens[n.Name]
			switch {
			case n.Phase() == model.Installing && w.recorded(n.Name, model.Create) && err == nil && m.flaw != "" && w.now.Sub(m.flawed) > noticedWithin:
				w.violate("host %s passes its check in spite of its %s", n.Name, m.flaw)
			case n.Phase() != model.Deleted || !w.recorded(n.Name, model.Delete, model.Draining, model.Deleting) || w.rival != nil:
			case admitted:
				w.violate("host %s is released, and its token still works", n.Name)
			case err == nil && m.claim == n.Name && w.wellAllAlong(m.server):
				w.violate("host %s is released, and its k3s still runs", n.Name)
			}
		}
	}
}

// checkHostDeparture judges the decision to release a host that is well.
func (w *World) checkHostDeparture(set *model.NodeSetStatus, n *model.NodeStatus) {
	s := w.serverByID(n.CloudID)
	switch h, listed := entryOf(&w.cluster.Spec, n.Name); {
	case h == nil || w.askedToGo(n.Name) || w.stale():
	case h.Address != s.PublicIP || w.machineMeant(*h) != s.own:
		if !slices.ContainsFunc(w.ownMachines(), func(m *ownMachine) bool { return m.address == h.Address }) && s.own.address == s.PublicIP {
			w.violate("host %s is released for an address at which there is nothing", n.Name)
		}
	case slices.Equal(s.order.Boot.Packages, listed.Boot.Packages) && w.recordsBoot(n) && !w.forgottenInRestore(s.own.since):
		w.violate("host %s is listed and well, and is released", n.Name)
	case w.windowClosed() || count(set.Nodes, inService) < len(listed.Hosts)-1:
		w.violate("host %s is released for new settings outside the window, or while its set lacks another", n.Name)
	default:
		w.checkNotHeld(n.Name, "is released for new settings")
	}
}

func (w *World) recordsBoot(n *model.NodeStatus) bool {
	node := w.nodes[n.Name]
	return n.BootHash != "" || node != nil && strings.Contains(node.Annotations[label.ServerLabels], label.BootHash)
}
