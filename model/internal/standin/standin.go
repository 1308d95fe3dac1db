// Package standin is a copy of a cluster in which all that the agent asks for succeeds, so that its passes can be played to their end.
//
// It embeds no real Actions, and keeps only their reading half: a new action does not compile until it has its effect here.
package standin

import (
	"context"
	"maps"
	"slices"

	"github.com/lotse-k8s/lotse/model"
	"github.com/lotse-k8s/lotse/model/backup"
	"github.com/lotse-k8s/lotse/model/cloud"
	"github.com/lotse-k8s/lotse/model/driver"
	"github.com/lotse-k8s/lotse/model/ingress"
	"github.com/lotse-k8s/lotse/model/internal/is"
	"github.com/lotse-k8s/lotse/model/internal/pass"
	"github.com/lotse-k8s/lotse/model/kube"
	"github.com/lotse-k8s/lotse/model/notify"
	"github.com/lotse-k8s/lotse/model/system"
)

// Source is what a stand-in may still ask the real world, once for each question.
type Source interface {
	Parts(ctx context.Context, setup system.Setup) ([]system.Part, error)
	Dialled(ctx context.Context, bucketSecret, notifySecret string) ([]string, error)
	ReadIngress(ctx context.Context, wantsIssuer bool) (*ingress.Seen, error)
}

// World is the stand-in. Its passes must take their steps one by one.
// Each subject keeps its own state and knows only those listed before it. An action that needs a later one is a method of World.
type World struct {
	// A rehearsal takes no backup and sends no alert, so these are nil.
	backup.Store
	notify.Sender

	*scene
	*resources
	*servers
	*etcd
	*pods
	*nodes
	*systems
	*addons
}

// answer is what the real world said.
type answer[T any] struct {
	value T
	err   error
}

// New copies what a pass has read. Its nodes have the parts that the pass wants of them, but for those that their status says are due.
func New(source Source, p *pass.State) *World {
	s, known := &scene{first: p.Memory, p: p, owners: map[string]string{}}, new(*p.Kube)
	w := &World{scene: s}
	w.resources = &resources{scene: s, all: copyOf(p.Memory.Resources.Value)}
	w.servers = &servers{scene: s, resources: w.resources, byID: map[string]cloud.Server{}}
	w.etcd = &etcd{scene: s, servers: w.servers}
	w.pods = &pods{scene: s, kube: known}
	w.nodes = &nodes{scene: s, servers: w.servers, etcd: w.etcd, pods: w.pods, kube: known, likeness: map[nodeKind]*likeness{}}
	w.systems = &systems{
		scene: s, source: source, nodes: w.nodes,
		reports: map[string]*system.Report{}, woken: map[string]bool{}, parts: map[string]answer[[]system.Part]{},
	}
	w.addons = &addons{scene: s, source: source, kube: known}
	for id, server := range p.Memory.Servers {
		w.byID[id] = *server
	}
	for _, n := range p.Nodes.Where(is.Etcd, is.TakesPart) {
		if (n.HasServed() && !n.In(model.Deleting) || n.Ready() && n.Booting()) && !p.PredatesRestore(n) {
			w.addMember(n)
		}
	}
	w.copyKube()
	if founder := p.Nodes.First(is.APIServer, is.Etcd, is.Booting, w.runs); founder != nil && len(w.members) == 0 { // Its k3s is starting.
		w.register(founder)
	}
	w.takeStock()
	return w
}

// Settle lets all happen that the pass has set in motion: servers start, Nodes register, and pods find their places.
func (w *World) Settle() {
	for _, n := range w.p.Nodes {
		server, known := w.byID[n.CloudID]
		if n.In(model.Creating) && known && (server.State != cloud.ServerRunning || server.FirewallPending) {
			w.start(server)
		}
		if n.In(model.Joining) && !n.Healthy() && !n.Gone || w.woken[n.Name] {
			w.register(n)
		}
	}
	clear(w.woken)
	w.takeStock()
	w.schedule()
}

// SetPower takes a server that is started or reset to come back.
func (w *World) SetPower(_ context.Context, id string, power model.Power) error {
	return w.editServer(id, func(server *cloud.Server) {
		if server.State = cloud.ServerOff; power != model.PowerOff {
			server.State = cloud.ServerRunning
			w.wake(server.NodeName(), system.Reboot)
		} else {
			w.silence(server.NodeName())
		}
	})
}

func (w *World) DeleteNode(_ context.Context, name string) error {
	w.displace(name, func(*kube.Pod) bool { return true })
	delete(w.nodes.kube.Nodes, name)
	delete(w.nodes.kube.Pods, name)
	delete(w.reports, name)
	return w.changed()
}

// ReadDrivers takes the drivers to stay as they are.
func (w *World) ReadDrivers() *driver.Report { return w.first.Drivers }

// ReadChannels returns the first reading.
func (w *World) ReadChannels(context.Context) (map[string]string, error) {
	return maps.Clone(w.first.Channels.Value), w.first.Channels.Err
}

// CheckRelease returns the first reading, which was of the same release.
func (w *World) CheckRelease(context.Context, string) error { return w.first.Release.Err }

func without[T comparable](list []T, item T) []T {
	return slices.DeleteFunc(slices.Clone(list), func(other T) bool { return other == item })
}
