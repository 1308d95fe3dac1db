package world

import (
	"fmt"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/lotse-k8s/lotse/label"
	"github.com/lotse-k8s/lotse/model"
)

// The rules in this file are checked at the moment of each action, against what is really so.

// plantedBug is the panic that a script can ask for.
const plantedBug = "boom"

// benefitOfDoubt is how long after a server's recovery the agent may still take it for unwell.
const benefitOfDoubt = 3 * time.Minute

// wellAllAlong leaves no doubt about a server's first boot, once the agent itself has found it good.
func (w *World) wellAllAlong(s *server) bool {
	return w.serving(s) && s.registered && (w.now.Sub(s.troubled) > benefitOfDoubt || s.troubled.Before(s.foundGood))
}

func (w *World) checkMayChange(a *agent, kind callKind) {
	if a == w.leader && w.cluster.Spec.Paused && !kind.protects {
		w.violate("something is changed while the cluster is paused")
	}
	// The hold is a label on the network. An agent that has never read that changes nothing but the marks on Nodes.
	if a == w.leader && w.restoreHeld() && a.sawNetwork {
		w.violate("something is changed before a restore is resumed")
	}
}

func (w *World) checkNoPanic(message string) {
	if strings.Contains(message, "a bug in Lotse") && !strings.Contains(message, plantedBug) {
		w.violate("%s", message)
	}
}

func (w *World) checkOrder(a *agent, order model.Order) {
	if !ours(order.Labels) || len(order.SSHKeyIDs) == 0 {
		w.violate("%s is ordered without our label or without a key", order.Name)
	}
	if w.founded && a.snapshot == nil && w.rival == nil && !w.recorded(order.Name, model.Create) {
		w.violate("%s is ordered before that is on record", order.Name)
	}
}

func (w *World) checkHandOver(a *agent, s *server, h model.HandOver) {
	switch {
	case !ours(s.Labels):
		w.violate("%s is not ours, and is given our secrets", s.Name)
	case h.Founder && a.snapshot == nil && w.findServer(func(o *server) bool { return o.handOver != nil && o.handOver.Founder }) != nil:
		w.violate("%s is told to found a second cluster", s.Name)
	case h.Founder && a.snapshot != nil && w.findServer(func(o *server) bool { return o.order.Roles.ControlPlane() && w.serving(o) }) != nil:
		w.violate("%s is told to restore while an old server runs", s.Name)
	case !h.Founder && h.JoinEndpoint == "":
		w.violate("%s is given no address to join", s.Name)
	case h.Roles.Etcd && !h.Founder && w.rival == nil:
		if w.checkOneAtATime(s); w.joinsByChoice(s) {
			w.checkSavedFirst(s)
		}
	}
}

func (w *World) checkOneAtATime(changing *server) {
	other := w.findServer(func(s *server) bool {
		m := w.memberOf(s)
		told := s.order.Roles.Etcd && s.handOver != nil && !s.joined && s.bootFail == "" && w.recorded(s.node, model.Joining)
		return s != changing && w.reachable(s) && (told || m != nil && (m.Learner || m.doomed))
	})
	if other != nil {
		w.violate("%s joins or leaves etcd while %s does", changing.Name, other.Name)
	}
}

func minorOf(s *server) (minor int) {
	_, _ = fmt.Sscanf(s.order.Version, "v1.%d", &minor) // Without one it breaks the rules below.
	return minor
}

func (w *World) checkSkew(joiner *server) {
	for _, s := range w.servers {
		if !s.order.Roles.APIServer || !w.wellAllAlong(s) {
			continue
		}
		gap := minorOf(joiner) - minorOf(s)
		if gap > 1 || gap > 0 && !joiner.order.Roles.ControlPlane() || gap < -3 {
			w.violate("%s joins with %s while %s runs %s", joiner.Name, joiner.order.Version, s.Name, s.order.Version)
		}
	}
}

// checkTouch judges a change of power or a deletion.
func (w *World) checkTouch(a *agent, s *server, verb string) {
	if !ours(s.Labels) {
		w.violate("%s is not ours: %s", s.Name, verb)
	}
	if verb == "power on" {
		w.checkPowerOn(s)
		return
	}
	if a.snapshot != nil {
		w.checkFence(a, s, verb)
	}
	if a.snapshot != nil || a.demolishes {
		return
	}
	w.checkLeftAlone(s, verb)
	if verb == "delete" && a.founding == 0 {
		w.checkDelete(s)
		w.checkNotRouted(s)
		w.checkWanted(s)
		if !w.stale() {
			w.checkKeepsData(s.node)
			w.checkKeepsCopy(s)
		}
	}
	m := w.memberOf(s)
	all, up := w.voters(nil)
	switch {
	case m != nil && !m.Learner && w.votes(s) && up-1 <= all/2 && a.founding == 0:
		w.violate("quorum is lost: %s %s", verb, s.Name)
	case m != nil && verb == "delete" && a.founding == 0:
		w.violate("%s is deleted while it is an etcd member", s.Name)
	case s.node == a.node:
		w.violate("the leader's own server: %s %s", verb, s.Name)
	case w.wellAllAlong(s) && w.undrained(s.node) && !w.cluster.Spec.Rollout.ForceDrain:
		w.violate("%s is well and has pods, whatever their budgets say: %s", s.Name, verb)
	}
}

func (w *World) checkKeepsData(name string) {
	for _, a := range w.apps {
		if node := w.nodes[name]; a.disk == name && (node == nil || node.Annotations[label.AbandonVolumes] == "") {
			w.violate("%s goes with the only copy of %s", name, a.claim())
		}
	}
}

// checkDelete judges the end of a server that still serves.
func (w *World) checkDelete(s *server) {
	switch {
	case !w.wellAllAlong(s):
	case s.order.Roles.APIServer:
		w.violate("%s is deleted with k3s running, and the workers that use it turn NotReady", s.Name)
	case w.isTarget(s) && !w.cluster.Spec.Rollout.ForceDrain:
		w.violate("%s is deleted while a Service's load balancer sends it requests", s.Name)
	}
}

// checkInService judges the decision that a new node is good.
func (w *World) checkInService(s *server) {
	if s == nil {
		return
	}
	if !w.stale() {
		s.foundGood = w.now
	}
	if s.commandFailure() != "" || s.noCSI {
		w.violate("%s is put into service before its boot has finished and it can mount a volume", s.Name)
	}
}

func (w *World) checkRemoval(a *agent, m *member) {
	if w.wellAllAlong(m.server) && !w.stale() {
		w.checkDependents(m)
		w.checkSavedFirst(m.server)
	}
	switch {
	case !w.quorumWithout(m):
		w.violate("quorum would be lost without %s", m.server.Name)
	case m.server.node == a.node:
		w.violate("the leader has its own member removed")
	case w.wellAllAlong(m.server) && w.undrained(m.server.node) && !w.cluster.Spec.Rollout.ForceDrain:
		w.violate("%s leaves etcd before it is drained", m.server.Name)
	case w.wellAllAlong(m.server) && w.rival == nil:
		w.checkOneAtATime(m.server)
	}
}

func (w *World) checkNode(node *corev1.Node) {
	if s := w.serverOf(node.Name); outOfService(node) && s != nil && s.on() && !w.beyondReach(s) && node.Spec.ProviderID == s.providerID() {
		w.violate("the volumes of %s are released while it runs", node.Name)
	}
}
