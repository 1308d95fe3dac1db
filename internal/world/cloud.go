package world

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/lotse-k8s/lotse/label"
	"github.com/lotse-k8s/lotse/model"
	"github.com/lotse-k8s/lotse/model/cloud"
)

var ourSelector = label.OfCluster(clusterID)

func (w *World) view(s *server) cloud.Server {
	view := s.Server
	for _, firewall := range w.resources.Firewalls {
		if covers(firewall, s.Labels) || s.Labels[label.APIServer] == "true" {
			view.Firewalls++
		}
	}
	return view
}

func (w *World) list() []cloud.Server {
	list := make([]cloud.Server, 0, len(w.servers))
	for _, s := range w.servers {
		if ours(s.Labels) && !s.machine && s != w.faults.unlisted {
			list = append(list, w.view(s))
		}
	}
	return list
}

func (a *agent) ListServers(context.Context) ([]cloud.Server, error) {
	return answer(a, cloudRead, func() ([]cloud.Server, error) {
		w := a.world
		w.counts.Requests += max(0, len(w.servers)-1) / 50
		if w.stale() {
			return slices.Concat(w.faults.staleList, a.listMachines()), nil
		}
		if a.snapshot != nil && !a.listed { // A restore cannot fence a server of which it never hears.
			defer func(s *server) { w.faults.unlisted = s }(w.faults.unlisted)
			w.faults.unlisted, a.listed = nil, true
		}
		a.listed = true
		return append(w.list(), a.listMachines()...), nil
	})
}

func (a *agent) getServer(test func(*server) bool) (cloud.Server, error) {
	return answer(a, cloudRead, func() (cloud.Server, error) {
		if s := a.world.findServer(test); s != nil && !s.machine {
			return a.world.view(s), nil
		}
		return cloud.Server{}, model.ErrNotFound
	})
}

func (a *agent) GetServer(_ context.Context, id string) (cloud.Server, error) {
	if isMachine(id) {
		return a.getMachine(id)
	}
	return a.getServer(func(s *server) bool { return s.ID == id })
}

func (a *agent) FindServer(_ context.Context, name string) (cloud.Server, error) {
	if r := a.machine(name); r != nil {
		server, exists := r.Server()
		if !exists {
			server.Labels = nil
		}
		return server, nil
	}
	return a.getServer(func(s *server) bool { return s.Name == name })
}

func (a *agent) OrderServer(_ context.Context, order model.Order) (cloud.Server, error) {
	if order.Name == a.world.faults.panicsFor {
		panic(plantedBug)
	} else if order.Driver != nil {
		return a.orderMachine(order)
	}
	return answer(a, cloudWrite, func() (cloud.Server, error) {
		w := a.world
		if err := w.refuseOrder(order); err != nil {
			if errors.Is(err, model.ErrUnavailable) {
				stateOf[outages](w).last = w.now
			}
			return cloud.Server{}, err
		}
		w.checkOrder(a, order)
		w.counts.Orders++
		bought := w.view(w.addServer(order))
		if w.faults.losesOrder {
			w.faults.losesOrder = false
			return bought, model.ErrUnavailable
		}
		return bought, nil
	})
}

func (w *World) refuseOrder(order model.Order) error {
	var grouped int
	for _, s := range w.servers {
		if s.PlacementGroupID == order.PlacementGroupID {
			grouped++
		}
	}
	sale, sold := w.catalog.ServerTypes[order.ServerType].Offers[order.Location]
	switch {
	case w.findServer(func(s *server) bool { return s.Name == order.Name }) != nil:
		return model.ErrNameTaken
	case w.faults.refused[order.Labels[label.NodeSet]] != nil:
		return w.faults.refused[order.Labels[label.NodeSet]]
	case w.faults.refused[order.Location] != nil && !w.faults.losesOrder:
		return w.faults.refused[order.Location]
	case w.faults.refused[order.ServerType+"/"+order.Location] != nil:
		return w.faults.refused[order.ServerType+"/"+order.Location]
	case order.Private && slices.ContainsFunc(w.resources.Firewalls, func(f cloud.Firewall) bool { return covers(f, order.Labels) }):
		return fmt.Errorf("%w: private_net_only_server", model.ErrRefused)
	case w.faults.quota > 0 && count(w.servers, func(s *server) bool { return !s.machine }) >= w.faults.quota:
		return fmt.Errorf("%w: server limit reached", model.ErrQuota)
	case w.faults.coreQuota == order.ServerType:
		return fmt.Errorf("%w: dedicated core limit exceeded", model.ErrQuota)
	case !sold || !sale.Retires.IsZero() && w.now.After(sale.Retires):
		return model.ErrSoldOut
	case w.faults.soldOut[order.Location] || w.faults.soldOut[order.ServerType] || w.faults.soldOut[order.ServerType+"/"+order.Location]:
		w.noteSoldOut(order)
		return model.ErrSoldOut
	case order.PlacementGroupID == "":
		return nil
	case !slices.ContainsFunc(w.resources.PlacementGroups, func(g cloud.PlacementGroup) bool { return g.ID == order.PlacementGroupID }):
		return model.ErrNotFound
	case grouped >= 10:
		return model.ErrGroupFull
	}
	return nil
}

func (a *agent) OrderFailure(_ context.Context, id string) (string, error) {
	if isMachine(id) {
		server, err := a.getMachine(id)
		return server.Failure, err
	}
	return answer(a, cloudRead, func() (string, error) {
		s := a.world.serverByID(id)
		if s == nil {
			return "", model.ErrNotFound
		}
		if !s.runsAt.IsZero() {
			return "", nil
		}
		return s.failure, nil
	})
}

// changeServer does something to a server that exists and is not busy starting.
func (a *agent) changeServer(id, verb string, change func(*server)) error {
	return a.call(cloudWrite, func() error {
		w := a.world
		s := w.serverByID(id)
		switch {
		case s == nil:
			return model.ErrNotFound
		case w.faults.refused[verb] != nil:
			return w.faults.refused[verb]
		case s.State == cloud.ServerDeleting && verb == "delete":
			return nil
		case s.State == cloud.ServerDeleting || !s.runsAt.IsZero():
			return model.ErrBusy
		}
		w.tell("cloud", "%s %s", verb, s.Name)
		w.checkTouch(a, s, verb)
		change(s)
		return nil
	})
}

func (a *agent) SetPower(_ context.Context, id string, power model.Power) error {
	verbs := map[model.Power]string{model.PowerOn: "power on", model.PowerOff: "power off", model.PowerReset: "reset"}
	if isMachine(id) {
		return a.wish(id, verbs[power], func(r *record) { r.Power = power })
	}
	return a.changeServer(id, verbs[power], func(s *server) { a.world.switchPower(s, power) })
}

func (w *World) switchPower(s *server, power model.Power) {
	switch {
	case power == model.PowerOff:
		s.State = cloud.ServerOff
	case power == model.PowerReset || !s.on():
		s.unstarted, s.switchedOn = false, w.now
		s.State, s.runsAt = "starting", w.now.Add(startTime)
		s.hung, s.wedged, s.deaf, s.fromTheFuture = false, false, false, false
	}
}

func (a *agent) SetServerLabels(_ context.Context, id string, labels map[string]string) error {
	return a.call(cloudWrite, func() error {
		s := a.world.serverByID(id)
		if s == nil {
			return model.ErrNotFound
		} else if !ours(s.Labels) {
			a.world.violate("%s is not ours, and is labelled", s.Name)
		}
		a.world.tell("cloud", "label %s", s.Name)
		s.Labels = labels
		return nil
	})
}

func (a *agent) DeleteServer(_ context.Context, id string) error {
	if isMachine(id) {
		return a.wish(id, "delete", func(r *record) { r.Unwanted = true })
	}
	return a.changeServer(id, "delete", func(s *server) { s.State, s.goneAt = cloud.ServerDeleting, a.world.now.Add(deleteTime) })
}

func (a *agent) ReadCatalog(context.Context, []string) (*cloud.Catalog, error) {
	return answer(a, cloudRead, func() (*cloud.Catalog, error) {
		a.world.counts.Requests += 3
		return a.world.catalog, a.world.faults.refused["catalog"]
	})
}

func (a *agent) ReadChannels(context.Context) (map[string]string, error) {
	return answer(a, hostRead, func() (map[string]string, error) {
		if a.world.faults.channelsDown {
			return nil, errTimeout
		}
		return maps.Clone(a.world.channels), nil
	})
}

// CheckRelease knows the patches from 4 to 12 of each minor that has a channel.
func (a *agent) CheckRelease(_ context.Context, version string) error {
	return a.call(hostRead, func() error {
		var minor, patch int
		if _, err := fmt.Sscanf(version, "v1.%d.%d+k3s1", &minor, &patch); err != nil || patch < 4 || patch > 12 || a.world.channels[fmt.Sprint("v1.", minor)] == "" {
			return model.ErrNotFound
		}
		return nil
	})
}
