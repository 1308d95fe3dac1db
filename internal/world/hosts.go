package world

import (
	"cmp"
	"context"
	"errors"

	"github.com/lotse-k8s/lotse/model"
)

// onHost does something over SSH. A server that does not answer keeps the job pending.
func (a *agent) onHost(kind callKind, host model.Host, do func(*server) error) error {
	s := a.world.serverByID(host.CloudID)
	if !a.world.reachable(s) {
		return model.ErrPending
	}
	return a.call(kind, func() error { return do(s) })
}

func (a *agent) HandOver(_ context.Context, h model.HandOver) error {
	return a.onHost(hostWrite, h.Host, func(s *server) error {
		if s.handOver == nil {
			a.world.checkHandOver(s, h)
			s.handOver, s.joinsAt = &h, later(a.world.now, s.Created.Add(bootTime-registerTime))
		}
		return nil
	})
}

func (a *agent) BootError(_ context.Context, host model.Host) (line string, err error) {
	err = a.onHost(hostRead, host, func(s *server) error {
		if line = s.bootFail; line == "" {
			line = "waiting for k3s"
		}
		return nil
	})
	return line, err
}

func (a *agent) RestartK3s(_ context.Context, host model.Host, id string) error {
	return a.onHost(hostWrite, host, func(s *server) error {
		if refused := a.world.faults.refused; cmp.Or(refused["restart"], refused["restart "+s.Name]) != nil {
			return errTimeout
		}
		if s.lastRestart != id {
			s.lastRestart = id
			a.world.checkRestart(s)
			a.world.startK3s(s)
		}
		return nil
	})
}

func (a *agent) CopySnapshot(_ context.Context, from, to model.Host) error {
	return a.onHost(hostWrite, from, func(*server) error {
		if a.world.faults.snapshotsFail || !a.world.reachable(a.world.serverByID(to.CloudID)) {
			return errors.New("no space left on device")
		}
		a.world.tell("etcd", "snapshot from %s to %s", from.Name, to.Name)
		return nil
	})
}

func (a *agent) EtcdMembers(_ context.Context, host model.Host) ([]model.Member, error) {
	return answer(a, hostRead, func() (members []model.Member, err error) {
		w := a.world
		if s := w.serverByID(host.CloudID); !w.serving(s) || !s.order.Roles.Etcd {
			return nil, errTimeout
		}
		for _, m := range w.members {
			members = append(members, m.Member)
		}
		return members, nil
	})
}
