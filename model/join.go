package model

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/lotse-k8s/lotse/label"
)

// bootLogLimit is how long past its deadline a node is kept for the sake of its boot log.
const bootLogLimit = time.Minute

// awaitServer waits until the server runs, has its addresses, and is behind its firewalls.
func (p *Pass) awaitServer(ctx context.Context, act Actions, n *node) error {
	if n.server != nil && n.server.Failure != "" {
		p.failJoin(n, n.server.Failure)
		return nil
	}
	lacking := p.serverLacks(n)
	if lacking == "" {
		p.setbacksFor(n.set).forget(n.bought())
		return p.advance(n, Installing, "its server runs at %s", n.PublicIP)
	}
	held := p.awaitsDriver(n)
	if held {
		lacking = n.supplier() + " to be active"
	}
	if p.overdue(n, held) {
		p.failJoin(n, fmt.Sprintf("after %s it still waited for %s", brief(p.spec.Repair.JoinTimeout.Duration), lacking))
		return nil
	}
	if p.orderSuspect(n) && p.memory.listed.After(n.notes.asked) {
		failure, err := act.OrderFailure(ctx, n.CloudID)
		if err != nil && !errors.Is(err, ErrNotFound) {
			return err
		}
		if n.notes.asked = p.now; failure != "" {
			p.failJoin(n, "its order failed: "+failure)
			return nil
		}
	}
	return n.waitFor("%s", lacking)
}

// orderSuspect reports whether an accepted order may have failed, which leaves a server that is off and billed.
// A sound one is off for a moment too, and asking about each would double the requests, so it takes two lists.
func (p *Pass) orderSuspect(n *node) bool {
	stopped := n.off() || n.server != nil && n.server.State == ServerRunning && !n.server.FirewallPending
	if stopped && n.notes.stopped.IsZero() {
		n.notes.stopped = p.now
	}
	return stopped && p.memory.listed.After(n.notes.stopped) || p.now.Sub(n.notes.joining) > time.Minute
}

func (p *Pass) serverLacks(n *node) string {
	switch s := n.server; {
	case s == nil || s.State != ServerRunning:
		return "its server to start"
	case n.PublicIP == "":
		return "its public address"
	case n.ClusterIP == "" && p.onNetwork(n.Roles):
		return "its private address"
	case s.FirewallPending:
		return "its firewall to take effect"
	}
	return ""
}

// overdue reports whether a node's time to join is up. Time in which it waits for us does not count.
func (p *Pass) overdue(n *node, waitsForUs bool) bool {
	if waitsForUs || n.notes.joining.IsZero() {
		n.notes.joining = p.now
	}
	return p.reached(n.notes.joining.Add(p.spec.Repair.JoinTimeout.Duration))
}

// handOver gives the server its secrets, which lets it start k3s.
func (p *Pass) handOver(ctx context.Context, act Actions, n *node) error {
	if n.kube != nil {
		return p.advance(n, Joining, "its Node has registered")
	}
	blocked := n.blocked
	if blocked == "" && !p.founding() && (p.network() == nil || p.network().Labels[label.Founded] == "") {
		blocked = "the network to be labelled as founded"
	}
	if p.overdue(n, blocked != "") {
		return p.timeOut(ctx, act, n)
	}
	if blocked != "" || n.server == nil {
		return n.waitFor("%s", cmp.Or(blocked, "its server to be listed"))
	}
	if n.off() {
		return p.powerOn(ctx, act, n)
	}
	err := p.deliver(ctx, act, n)
	switch {
	case errors.Is(err, ErrPending):
		return n.waitFor("%s", cmp.Or(n.WaitingFor, "its hand-over over SSH"))
	case err != nil:
		return err
	case n == p.founder:
		return p.advance(n, Joining, "it starts the cluster")
	}
	return p.advance(n, Joining, "it joins through %s", n.JoinEndpoint)
}

func (p *Pass) deliver(ctx context.Context, act Actions, n *node) error {
	if n.notes.retry.err == nil && n.notes.asked.IsZero() {
		n.WaitingFor, n.notes.asked = "", p.now
	}
	if n == p.founder {
		if err := p.claimFounding(ctx, act, n); err != nil {
			return err
		}
	}
	if n.planned {
		if err := p.saveSnapshot(ctx, act, n, p.peers[0], n.host()); err != nil {
			return err
		}
	}
	return act.HandOver(ctx, HandOver{
		Host:         n.host(),
		Roles:        n.Roles,
		Architecture: n.server.Architecture,
		Network:      p.spec.Network,
		Founder:      n == p.founder,
		JoinEndpoint: n.JoinEndpoint,
		APIAddress:   n.server.Labels[label.APIAddress],
		NetworkID:    p.network().ID,
		AgentImage:   p.spec.Versions.AgentImage,
	})
}

// awaitNode puts the node into service once it is Ready, with the set's labels and taints in the same write.
func (p *Pass) awaitNode(ctx context.Context, act Actions, n *node) error {
	lacking := n.nodeLacks()
	if lacking == "" {
		if err := act.PatchNode(ctx, n.markPatch(Active)); err != nil {
			return err
		}
		n.JoinEndpoint, n.PlacementGroup, n.Pinned = "", "", false
		return p.advance(n, Active, "its Node is Ready")
	}
	// A new server would wait for the same controller, so that is no reason to give this one up.
	waitsForUs := n.blocked != "" || p.blind || n.healthy() || p.isSelf(n)
	switch {
	case p.overdue(n, waitsForUs):
		return p.timeOut(ctx, act, n)
	case p.blind:
	case n.off():
		return p.powerOn(ctx, act, n)
	case n.kube == nil && !p.founding() && n.notes.asked.IsZero() && n.Created.Time.Before(p.restoredAt()):
		return p.registerAgain(ctx, act, n)
	}
	return n.waitFor("%s", cmp.Or(n.blocked, lacking))
}

func (n *node) nodeLacks() string {
	switch {
	case n.kube == nil:
		return "its Node to register"
	case !n.kube.Ready:
		return "its Node to be Ready"
	case n.Etcd && !n.kube.Voter:
		return "its etcd member to become a voter"
	case n.kube.hasTaint(label.UninitializedTaint):
		return "Hetzner's cloud controller manager to initialize its Node"
	case !n.healthy():
		return "its server to run"
	}
	return ""
}

// registerAgain brings back a worker that is newer than the restored snapshot: k3s registers its Node only when it starts.
// The restore has restarted those in [Estate.Rejoins]. This is for the rest, which would otherwise be replaced:
// a driver's machine, a server that was off, or one that the operator's machine could not reach.
func (p *Pass) registerAgain(ctx context.Context, act Actions, n *node) error {
	err := act.RestartK3s(ctx, n.host(), strconv.FormatInt(p.restoredAt().Unix(), 10))
	if err == nil {
		n.notes.asked = p.now
	} else if !errors.Is(err, ErrPending) {
		return err
	}
	return n.waitFor("its Node to register again")
}

// timeOut gives up a node that has not joined, with the cause from its boot log.
func (p *Pass) timeOut(ctx context.Context, act Actions, n *node) error {
	limit := p.spec.Repair.JoinTimeout.Duration
	cause, err := act.BootError(ctx, n.host())
	switch {
	case errors.Is(err, ErrPending) && !p.reached(n.notes.joining.Add(limit+bootLogLimit)):
		return n.waitFor("its boot log: it has not joined in %s", brief(limit))
	case errors.Is(err, ErrPending):
		cause = "it does not answer over SSH"
	case err != nil:
		cause = "its boot log cannot be read: " + err.Error()
	}
	p.failJoin(n, fmt.Sprintf("it did not join in %s: %s", brief(limit), cmp.Or(cause, "its boot log is empty")))
	return nil
}
