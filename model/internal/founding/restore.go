package founding

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/lotse-k8s/lotse/label"
	"github.com/lotse-k8s/lotse/model"
	"github.com/lotse-k8s/lotse/model/cloud"
	"github.com/lotse-k8s/lotse/model/internal/nodeset"
	"github.com/lotse-k8s/lotse/model/internal/observe"
	"github.com/lotse-k8s/lotse/model/internal/pass"
	"github.com/lotse-k8s/lotse/model/internal/retry"
	"github.com/lotse-k8s/lotse/model/internal/words"
	"github.com/lotse-k8s/lotse/model/wait"
)

// PlanRestorer goes on with the server that a like restore has bought, or else names one.
func PlanRestorer(p *pass.State) {
	nodeset.CountFailures(p)
	noteOldControlPlane(p)
	i := slices.IndexFunc(p.Sets, func(s *pass.Set) bool {
		return s.Target > 0 && len(s.Offers) > 0 && s.Spec.Roles() == model.Roles{APIServer: true, Etcd: true}
	})
	if i < 0 || FindFounder(p) != nil || !p.Versions.Next.Known() {
		return
	}
	set := p.Sets[i]
	for _, server := range restorers(p) {
		claimed, fresh := p.Network().Labels[label.Founder] == server.NodeName(), p.Now.Sub(server.Created) < p.Spec.Repair.JoinTimeout.Duration
		switch err := model.CheckSameRestore(server, p.Memory.Runner.Restore); {
		case claimed && (err != nil || !fresh || !p.RestoreHeld() || server.State != cloud.ServerRunning): // That restore is over, and this one follows it.
		case err == nil:
			observe.Adopt(p, set, server.NodeName(), server.ID, "a restore of the same snapshot has bought it").TakeDetails()
			return
		case fresh:
			p.Report(pass.ReasonStepFailing, "%v", err)
			return
		default:
			p.Enter(set, &model.NodeStatus{Name: server.NodeName(), CloudID: server.ID}, model.Delete, "a restore that did not end has left it")
		}
	}
	if missing, _ := nodeset.BackOff(p, set, 1, 0); missing > 0 {
		nodeset.NewNode(p, set, restorerName(p, set)).Phases[0].Reason = "it restores the cluster"
	}
}

// restorers returns the servers that restores have bought since the cluster was last founded, that founder included.
func restorers(p *pass.State) (found []*cloud.Server) {
	for _, id := range slices.Sorted(maps.Keys(p.Memory.Servers)) {
		s := p.Memory.Servers[id]
		if p.Network() != nil && s.Labels[label.Restoring] != "" && s.State != cloud.ServerDeleting && !s.Created.Before(p.RestoredAt()) && p.ByName[s.NodeName()] == nil {
			found = append(found, s)
		}
	}
	return found
}

// restorerName is the same for two restores that begin together, and Hetzner sells a name once.
// It ends in a letter, since the snapshot may know of any number.
func restorerName(p *pass.State, set *pass.Set) string {
	seed := p.Memory.Runner.Restore
	if network := p.Network(); network != nil && network.Labels[label.Founder] != "" {
		seed = network.Labels[label.Founder]
	}
	stem := nodeset.NextName(p, set)
	stem = stem[:len(stem)-len(model.NumberIn(stem))]
	for {
		seed = words.Digest(seed)
		if name := stem + seed[:4] + "r"; p.ByName[name] == nil {
			return name
		}
	}
}

// noteOldControlPlane remembers the servers that must be off before a restored cluster starts, since a later list may leave one out.
// One that has lost the label of its set may be any.
func noteOldControlPlane(p *pass.State) {
	m := &p.Memory.Restore
	for id, s := range p.Memory.Servers {
		if mayBeControlPlane(p, s) && !slices.Contains(m.OldControlPlane, id) {
			m.OldControlPlane = append(m.OldControlPlane, id)
		}
	}
	slices.Sort(m.OldControlPlane)
}

// stillRunning looks directly at those of them that the list lacks.
func stillRunning(ctx context.Context, act model.Actions, p *pass.State) (running []*cloud.Server, err error) {
	for _, id := range p.Memory.Restore.OldControlPlane {
		s := p.Memory.Servers[id]
		if s == nil {
			found, err := act.GetServer(ctx, id)
			if errors.Is(err, model.ErrNotFound) {
				continue
			} else if s = &found; err != nil {
				return nil, fmt.Errorf("look at server %s of the old control plane: %w", id, err)
			}
		}
		if p.Owns(s.Labels) && mayBeControlPlane(p, s) && s.State != cloud.ServerOff && p.ByName[s.NodeName()] == nil {
			running = append(running, s)
		}
	}
	return running, nil
}

func mayBeControlPlane(p *pass.State, s *cloud.Server) bool {
	set := p.Spec.NodeSet(s.Labels[label.NodeSet])
	return model.RolesOf(s.Labels).ControlPlane() || s.Labels[label.NodeSet] == "" || set != nil && set.Roles().ControlPlane()
}

// fenceOldControlPlane powers it off, but only once the founder has installed k3s and lacks nothing else.
func fenceOldControlPlane(ctx context.Context, act model.Actions, p *pass.State, s *model.Step) (wait.Reason, error) {
	m := &p.Memory.Restore
	running, err := stillRunning(ctx, act, p)
	if len(running) == 0 {
		return wait.None, err
	}
	if m.Installed != p.Founder.CloudID {
		if lacking := s.BootLacks(ctx, act, model.BootInstalled); lacking.Any() {
			return lacking, nil
		}
		m.Installed = p.Founder.CloudID
		s.WakeIn(0)
		return wait.OldControlPlane.Of(), nil
	}
	for _, server := range running {
		if !slices.Contains(m.PoweredOff, server.ID) {
			m.PoweredOff = append(m.PoweredOff, server.ID)
		}
		if err := act.SetPower(ctx, server.ID, model.PowerOff); err != nil && !retry.IsAny(err, model.ErrBusy, model.ErrNotFound) {
			return wait.None, fmt.Errorf("power %s off: %w", server.Name, err)
		}
	}
	p.Memory.ListAgain = true
	s.WakeIn(time.Second)
	return wait.OldControlPlane.Of(), nil
}

// undoRestore gives the old control plane its network labels and its power back, unless the founder has been started.
func undoRestore(ctx context.Context, act model.Actions, p *pass.State, network *cloud.Network) error {
	m := &p.Memory.Restore
	if p.Nodes.Has(func(n *pass.Node) bool { return n.Exists() && n.CloudID != "" && !n.Released && !n.Gone }) {
		return nil
	}
	if m.LabelsBefore != nil && !maps.Equal(m.LabelsBefore, network.Labels) {
		if err := act.SetNetworkLabels(ctx, network.ID, m.LabelsBefore); err != nil {
			return fmt.Errorf("take the restore's labels off the network: %w", err)
		}
	}
	for len(m.PoweredOff) > 0 {
		if err := act.SetPower(ctx, m.PoweredOff[0], model.PowerOn); err != nil && !errors.Is(err, model.ErrNotFound) {
			return fmt.Errorf("power the old control plane on again: %w", err)
		}
		m.PoweredOff = m.PoweredOff[1:]
	}
	return nil
}
