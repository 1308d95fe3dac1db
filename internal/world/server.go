package world

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/lotse-k8s/lotse/label"
	"github.com/lotse-k8s/lotse/model"
	"github.com/lotse-k8s/lotse/model/cloud"
)

// brokenImage boots, and never starts k3s.
const brokenImage = "broken"

type server struct {
	cloud.Server
	order model.Order
	software
	// machine is true of one that a node driver has made, of which Hetzner knows nothing.
	machine bool
	// own is set for a host, which is a machine too.
	own *ownMachine
	// monthly is the price that it was bought at, and keeps.
	monthly float64
	// node is the name of its Node. Someone else's server has none.
	node string

	unstarted bool      // ordered to stay off
	runsAt    time.Time // while it is starting
	goneAt    time.Time // while it is being deleted
	failure   string    // of a follow-up action
	bootFail  string    // what keeps k3s from starting

	handOver *model.HandOver
	snapshot *snapshot // that it is to start from
	data     *snapshot // what its etcd has, once that hears of no more
	copies   []kept    // oldest first
	planted  []string
	// joinsAt is when k3s next moves on, until it has registered.
	joinsAt    time.Time
	joined     bool // it has been a member, or has been let in as a worker
	registered bool
	removed    bool // from etcd: the tombstone keeps it from starting
	superseded bool // by a restore
	fenced     bool // powered off by a restore
	stopped    bool // its k3s, until it boots
	// startsVia is k3s's `server:`.
	startsVia string
	// known are the members that an API server without etcd has heard of, at knownAt.
	known   []*member
	knownAt time.Time
	// fromTheFuture is true while its pods hold caches that are newer than a restored etcd.
	fromTheFuture bool
	lastRejoin    string
	// targetUntil is when Services' load balancers drop it, once its Node has been excluded.
	targetUntil, excluded time.Time
	// born holds the labels that it was ordered with.
	born map[string]string

	hung   bool // until a reset
	wedged bool // its kubelet alone, until a reset
	dead   bool // for good
	deaf   bool // its etcd alone, until a reset
	noCSI  bool // the registry refuses its address
	// switchedOn is when it was last powered on or reset.
	switchedOn time.Time
	// troubled is the last time that it was not serving, or was wedged.
	troubled       time.Time
	foundGood      time.Time // when it was put into service
	certifiedUntil time.Time
	failsNext      bool // a job that was pending
}

func (s *server) providerID() string {
	if s.machine {
		return "lotse://" + s.ID
	}
	return "hcloud://" + s.ID
}

func (s *server) on() bool { return s.State == cloud.ServerRunning }

// reachable reports whether the server answers on the network.
func (w *World) reachable(s *server) bool {
	return s != nil && s.on() && !s.hung && !s.dead && s.downUntil.IsZero() && s.Location != w.faults.cutOff
}

// serving reports whether k3s runs on the server as part of the cluster.
func (w *World) serving(s *server) bool {
	return w.reachable(s) && s.joined && !s.removed && !s.stopped
}

func (w *World) serverByID(id string) *server {
	return w.findServer(func(s *server) bool { return s.ID == id })
}

func (w *World) serverOf(node string) *server {
	return w.findServer(func(s *server) bool { return s.node == node })
}

func (w *World) findServer(test func(*server) bool) *server {
	if i := slices.IndexFunc(w.servers, test); i >= 0 {
		return w.servers[i]
	}
	return nil
}

func (w *World) newID() string {
	w.lastID++
	return fmt.Sprint(w.lastID)
}

func (w *World) addServer(order model.Order) *server {
	id, born := w.newID(), maps.Clone(order.Labels)
	if ours(born) {
		born[label.Nonce] = "nonce" + id
	}
	s := &server{
		Server: cloud.Server{
			ID: id, Name: order.Name, State: "initializing", Created: w.now, Labels: born,
			ServerType: order.ServerType, Architecture: order.Architecture, Location: order.Location,
			PublicIP: fmt.Sprintf("198.18.%d.%d", w.lastID/250, w.lastID%250+1), PlacementGroupID: order.PlacementGroupID,
		},
		order: order,
		born:  born,
		noCSI: w.faults.registryRefuses && born[label.Restoring] == "", // Only a person could help a first server.

		node:     order.Labels[label.Node],
		runsAt:   w.now.Add(startTime),
		bootFail: w.faults.bootFailure,
	}
	if order.Private {
		s.PublicIP, s.unstarted = "", true
	}
	s.monthly = w.listPrice(order.ServerType, order.Location, order.Private)
	s.Cores, s.MemoryGB = w.catalog.ServerTypes[order.ServerType].Cores, w.catalog.ServerTypes[order.ServerType].MemoryGB
	if strings.HasPrefix(order.ImageID, brokenImage) || order.Version == w.faults.brokenRelease {
		s.bootFail = "ERROR: k3s exited with status 1"
	}
	if w.faults.failingOrders > 0 {
		w.faults.failingOrders--
		s.failure = "attach_to_network: unknown_error"
	} else if order.Location == w.faults.failingIn {
		s.failure = "start_server: unknown_error"
	}
	w.servers = append(w.servers, s)
	return s
}

// freePrivateIP reuses addresses, as Hetzner is assumed to.
func (w *World) freePrivateIP() string {
	for i := 2; ; i++ {
		address := fmt.Sprintf("10.0.0.%d", i)
		if w.findServer(func(s *server) bool { return s.PrivateIP == address }) == nil {
			return address
		}
	}
}

func (w *World) dropServer(s *server) {
	s.State = "gone"
	w.closeBill(s)
	w.servers = slices.DeleteFunc(w.servers, func(other *server) bool { return other == s })
	for i := range w.resources.LoadBalancers {
		balancer := &w.resources.LoadBalancers[i]
		isIt := func(id string) bool { return id == s.ID }
		balancer.Targets, balancer.PublicTargets = slices.DeleteFunc(balancer.Targets, isIt), slices.DeleteFunc(slices.Clone(balancer.PublicTargets), isIt)
	}
}

func (w *World) tickServer(s *server) {
	switch {
	case s.State == cloud.ServerDeleting:
		if w.passed(s.goneAt) {
			w.dropServer(s)
		}
	case !s.runsAt.IsZero() && w.passed(s.runsAt):
		s.runsAt, s.State = time.Time{}, cloud.ServerRunning
		if s.failure != "" {
			s.State = cloud.ServerOff
		} else if s.order.NetworkID != "" && s.PrivateIP == "" {
			s.PrivateIP = w.freePrivateIP()
		}
		if s.unstarted {
			s.State = cloud.ServerOff
		}
		w.boot(s)
	case s.handOver != nil && !s.registered && s.bootFail == "" && w.downloads(s) && w.reachable(s) && !s.removed && w.passed(s.joinsAt):
		w.join(s)
	}
	w.tickKnownMembers(s)
	if !w.serving(s) || s.wedged || s.deaf || s.fromTheFuture {
		s.troubled = w.now
	} else if w.now.After(s.certifiedUntil) {
		w.violate("the certificates of %s have expired", s.Name)
	}
}

// startK3s renews the certificates only in their last 120 days, and registers a Node that is missing.
func (w *World) startK3s(s *server) {
	const day = 24 * time.Hour
	s.stopped, s.started = false, w.now
	if s.certifiedUntil.Sub(w.now) < 120*day {
		s.certifiedUntil = w.now.Add(365 * day)
	}
	if w.nodes[s.node] == nil {
		s.registered = false
	}
}

// join takes a server that has had its hand-over one step closer to being a Node.
func (w *World) join(s *server) {
	switch {
	case s.own != nil && !w.admitsHost(s):
		return
	case s.joined:
		if m := w.memberOf(s); w.apiUp() && (m == nil || !m.Learner) {
			w.register(s)
		}
		return
	case s.handOver.Founder:
		if w.founded = true; s.snapshot != nil {
			w.comeBack(s)
		}
		w.addMember(s).Learner = false
	case !w.apiUp() || !w.answersAt(s.handOver.JoinEndpoint):
		return
	case s.order.Roles.Etcd:
		if !w.etcdAdmits(s) {
			return
		}
		if m := w.addMember(s); w.faults.learnersDie > 0 {
			w.faults.learnersDie--
			w.tell("fault", "%s has become a learner, and dies before it has a name", s.node)
			m.Name, s.dead = "", true
		}
		s.joinsAt = w.now.Add(promoteTime)
	}
	w.checkSkew(s)
	s.joined, s.joinsAt = true, later(s.joinsAt, w.now).Add(registerTime)
	w.passed(s.joinsAt)
}

func (w *World) answersAt(endpoint string) bool {
	address := hostOf(endpoint)
	return w.findServer(func(s *server) bool {
		behind := slices.ContainsFunc(w.resources.LoadBalancers, func(b cloud.LoadBalancer) bool {
			return b.PublicIP == address && slices.Contains(b.Targets, s.ID)
		})
		return s.order.Roles.ControlPlane() && w.serving(s) && (behind || s.PrivateIP == address || s.PublicIP == address)
	}) != nil
}

func later(a, b time.Time) time.Time {
	if a.After(b) {
		return a
	}
	return b
}
