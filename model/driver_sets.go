package model

import (
	"context"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/lotse-k8s/lotse/label"
)

// Drivers is the ability of [Actions] to supply workers through node drivers. Its [Servers] then
// answer for those machines too, from memory, and never with an error that is about Hetzner.
type Drivers interface {
	// ReadDrivers makes no request. It returns nil where drivers cannot be seen at all.
	ReadDrivers() *DriverReport
}

// DriverReport is what is known of the node drivers.
type DriverReport struct {
	// Err says why the rest is not known yet.
	Err      error
	Drivers  map[string]*NodeDriver
	Machines []Machine
}

// IsMachineID tells the id of a driver's machine, <driver>/<name>, from that of a Hetzner server.
func IsMachineID(id string) bool { return strings.Contains(id, "/") }

func (n *node) onMachine() bool { return IsMachineID(n.CloudID) }

// supplier names whoever runs the node's server.
func (n *node) supplier() string {
	if driver, _, found := strings.Cut(n.CloudID, "/"); found {
		return "driver " + driver
	}
	return "Hetzner"
}

// readDrivers looks at every machine in every pass, since that costs no request.
func (p *Pass) readDrivers(ctx context.Context, act Actions) {
	drivers, able := act.(Drivers)
	if !able {
		return
	}
	if p.memory.drivers = drivers.ReadDrivers(); p.memory.drivers == nil {
		return
	}
	for _, n := range p.nodes.where((*node).exists, (*node).onMachine) {
		if !n.gone {
			_ = p.look(ctx, act, n) // What was known of it stays.
		}
	}
}

// driverOffers returns a driver's one offer if it can supply the set, and otherwise says why not.
func (p *Pass) driverOffers(set *nodeSet) []offer {
	ref, report := set.spec.Driver, p.memory.drivers
	stall := func(field, format string, args ...any) {
		fault := p.fault(set.spec, "driver."+field, format, args...)
		p.report(reasonDriverUnusable, "%v", fault)
		set.waitFor("its driver: %v", fault)
	}
	switch {
	case p.founding():
		return nil // Only the agent runs drivers.
	case report == nil:
		return []offer{{}}
	case report.Err != nil:
		set.waitFor("the node drivers: %v", report.Err)
		return nil
	}
	driver := report.Drivers[ref.Name]
	switch {
	case ref.Name == BuiltinDriver:
		stall("name", "hetzner is built in; remove driver, and give the set a serverType and locations")
	case driver == nil:
		stall("name", "there is no NodeDriver %s; apply one, or see `lotse drivers`", ref.Name)
	case driver.Activity() == nil:
		set.waitFor("driver %s to be installed", ref.Name)
	case driver.Activity().Status != metav1.ConditionTrue:
		// A driver that is turned off harms no set that has its nodes.
		if why := driver.Activity(); why.Reason != driverDeactivated && why.Reason != driverDeleting || p.lacksNodes(set) {
			stall("name", "NodeDriver %s is not active: %s", ref.Name, why.Message)
		}
	default:
		field, err := driver.checkConfig(ref)
		if err == nil {
			return []offer{{}}
		}
		stall(field, "%v", err)
	}
	return nil
}

func (p *Pass) lacksNodes(set *nodeSet) bool {
	return set.nodes.count((*node).upToDate, (*node).onMachine, func(n *node) bool { return !p.awaitsDriver(n) }) < set.Target
}

// awaitsDriver reports whether the node's machine is still queued, and its driver may not make it.
func (p *Pass) awaitsDriver(n *node) bool {
	return n.in(Creating) && n.onMachine() && p.memory.drivers != nil && slices.ContainsFunc(p.memory.drivers.Machines, func(m Machine) bool {
		return m.Name == n.Name && m.queued() && !p.driverMayCreate(m.Driver)
	})
}

func (p *Pass) driverMayCreate(name string) bool {
	report := p.memory.drivers
	return report != nil && report.Drivers[name] != nil && report.Drivers[name].mayCreate()
}

// Steer brings a machine in line with the spec, since its driver is called between passes. It follows [Pass.Plan].
func (p *Pass) Steer(m *Machine) {
	n := p.byName[m.Name]
	m.MayCreate = !p.frozen && !p.blind && n != nil && n.booting() && p.driverMayCreate(m.Driver)
	set := p.spec.NodeSet(m.Labels[label.NodeSet])
	// The Secret of a set that has changed its driver is for another provider.
	if set != nil && set.Driver != nil && set.Driver.Name == m.Driver && !slices.Contains(ownSecrets, set.Driver.SecretName) {
		m.SecretName = set.Driver.SecretName
	}
}

func (p *Pass) reportMachines() {
	if p.memory.drivers == nil {
		return
	}
	for _, m := range p.memory.drivers.Machines {
		switch {
		case m.Stage == MachineLost:
			p.report(reasonMachineLeaked, "a machine named %s may be left at the provider of driver %s, and billed: %s; delete it there, then `kubectl -n %s delete secret %[1]s`",
				m.Name, m.Driver, m.Cause(), MachineNamespace)
		case m.Trouble != "":
			p.report(reasonDriverFailing, "%s: %s", m.Name, m.Trouble)
		}
	}
}

// MayHaveMachines reports whether the cluster is a mesh whose agent may still run. Its firewall is all that tells.
func (e *Estate) MayHaveMachines() bool {
	return e.State() == EstateFounded && slices.ContainsFunc(e.Firewalls, func(f Firewall) bool {
		return slices.ContainsFunc(f.Rules, func(r FirewallRule) bool { return r.Port == wireGuardPorts })
	})
}
