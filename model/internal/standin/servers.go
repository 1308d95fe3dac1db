package standin

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/lotse-k8s/lotse/label"
	"github.com/lotse-k8s/lotse/model"
	"github.com/lotse-k8s/lotse/model/cloud"
	"github.com/lotse-k8s/lotse/model/internal/pass"
)

// servers is Hetzner's servers and the drivers' machines.
type servers struct {
	*scene
	resources *resources
	byID      map[string]cloud.Server
}

func (s *servers) ListServers(context.Context) ([]cloud.Server, error) {
	return slices.AppendSeq(make([]cloud.Server, 0, len(s.byID)), maps.Values(s.byID)), nil
}

func (s *servers) GetServer(_ context.Context, id string) (cloud.Server, error) {
	if server, found := s.byID[id]; found || s.first.Lost[id].Disowned {
		return server, nil
	}
	return cloud.Server{}, model.ErrNotFound
}

func (s *servers) FindServer(_ context.Context, name string) (cloud.Server, error) {
	for _, server := range s.byID {
		if server.Name == name {
			return server, nil
		}
	}
	return cloud.Server{}, model.ErrNotFound
}

func (s *servers) OrderServer(_ context.Context, order model.Order) (cloud.Server, error) {
	sold := s.first.Catalog.Value.ServerTypes[order.ServerType]
	server := cloud.Server{
		ID: s.newID(), Name: order.Name, State: cloud.ServerRunning, Created: s.p.Now,
		ServerType: order.ServerType, Architecture: order.Architecture, Cores: sold.Cores, MemoryGB: sold.MemoryGB, Location: order.Location,
		Labels: label.Edited(order.Labels, map[string]string{label.Nonce: "new"}, nil), PlacementGroupID: order.PlacementGroupID, NetworkID: order.NetworkID,
	}
	if order.Driver != nil {
		server.ID = fmt.Sprintf("%s/%s", order.Driver.Name, order.Name)
	}
	if !order.Private {
		server.PublicIP = s.newAddress(order.Name)
	}
	if order.NetworkID != "" {
		server.PrivateIP = s.newAddress(order.Name)
	}
	s.byID[server.ID] = server
	return server, s.changed()
}

// start ends the boot of a server that was ordered before the forecast.
func (s *servers) start(server cloud.Server) {
	if server.State, server.FirewallPending = cloud.ServerRunning, false; server.Labels[label.Private] == "" {
		server.PublicIP = cmp.Or(server.PublicIP, s.newAddress(server.Name))
	}
	server.PrivateIP = cmp.Or(server.PrivateIP, s.newAddress(server.Name))
	s.byID[server.ID] = server
	s.Changes++
}

func (s *servers) OrderFailure(context.Context, string) (string, error) { return "", nil }

func (s *servers) SetServerLabels(_ context.Context, id string, labels map[string]string) error {
	return s.editServer(id, func(server *cloud.Server) { server.Labels = labels })
}

func (s *servers) editServer(id string, edit func(*cloud.Server)) error {
	server, found := s.byID[id]
	if !found {
		return model.ErrNotFound
	}
	edit(&server)
	s.byID[id] = server
	return s.changed()
}

func (s *servers) DeleteServer(_ context.Context, id string) error {
	if s.byID[id].Protected {
		return fmt.Errorf("%w: it has Hetzner's delete protection", model.ErrRefused)
	}
	delete(s.byID, id)
	for i := range s.resources.all.LoadBalancers {
		b := &s.resources.all.LoadBalancers[i]
		if slices.Contains(b.Targets, id) {
			b.Targets = without(b.Targets, id)
		}
	}
	for i := range s.resources.all.FloatingIPs {
		if address := &s.resources.all.FloatingIPs[i]; address.ServerID == id {
			address.ServerID = ""
		}
	}
	return s.changed()
}

// ReadVolumes takes each to follow its pod, and so to stay the cluster's.
func (s *servers) ReadVolumes(context.Context) ([]cloud.Volume, error) {
	volumes := slices.Clone(s.first.Volumes.Value)
	for i := range volumes {
		volumes[i].ServerID, volumes[i].Labels = "", s.first.Identity.LabelsFor(nil)
	}
	return volumes, s.first.Volumes.Err
}

// runs is false of a server whose Node is Ready only in an old snapshot.
func (s *servers) runs(n *pass.Node) bool {
	return s.byID[n.CloudID].State == cloud.ServerRunning && !s.p.PredatesRestore(n)
}
