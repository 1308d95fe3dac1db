package world

import (
	"errors"
	"maps"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"github.com/lotse-k8s/lotse/label"
	"github.com/lotse-k8s/lotse/model"
	"github.com/lotse-k8s/lotse/model/cloud"
	"github.com/lotse-k8s/lotse/model/driver"
)

// One node driver, "ocean", and its provider. The agent's side is in fleet.go.

var _ = add(subject{
	commands: map[string]command{
		"driver":        (*World).applyDriver,                                                             // driver {active: false}
		"fail-driver":   worded(func(w *World, what string) { faultsOf[driverFaults](w).failing = what }), // download, create, crash, look or remove
		"wrong-token":   plain(func(w *World) { faultsOf[driverFaults](w).wrongAccount = true }),          // the set's Secret is given another account's
		"tidy-machines": plain(func(w *World) { stateOf[provider](w).tidied = true }),                     // from now on, a person deletes those that status calls lost
	},
	views:    map[string]func(*World){"machines": (*World).showMachines},
	tick:     (*World).tickDrivers,
	snapshot: (*World).snapshotMachines,
	mismatch: (*World).machineMismatch,
})

const driverName = "ocean"

type provider struct {
	// nodeDriver and records are in etcd.
	nodeDriver *driver.NodeDriver
	records    map[string]record
	tidied     bool
}

type driverFaults struct {
	failing      string
	wrongAccount bool
}

func (w *World) applyDriver(patch string) error {
	p := stateOf[provider](w)
	if p.nodeDriver == nil {
		p.nodeDriver = &driver.NodeDriver{ObjectMeta: metav1.ObjectMeta{Name: driverName}, Spec: driver.Spec{URL: "ocean.zip", Active: true, UserDataFlag: "ocean-userdata"}}
		p.records = map[string]record{}
	}
	p.nodeDriver = p.nodeDriver.DeepCopy()
	p.nodeDriver.Generation++
	return yaml.UnmarshalStrict([]byte(patch), &p.nodeDriver.Spec)
}

func (w *World) tickDrivers() {
	p := stateOf[provider](w)
	if p.nodeDriver == nil {
		return
	}
	if w.leader != nil && w.apiUp() {
		w.leader.runFleet()
	}
	if p.tidied {
		w.tidyMachines(p)
	}
	for _, s := range w.servers {
		if _, recorded := p.records[s.node]; s.machine && s.own == nil && !recorded {
			w.violate("machine %s is billed, and nothing tells of it", s.Name)
		}
	}
}

// beyondReach is true of a machine that its driver cannot find or remove, and that is or will be reported as lost.
func (w *World) beyondReach(s *server) bool {
	if !s.machine {
		return false
	}
	r := stateOf[provider](w).records[s.node]
	return r.Gone || r.Stage == driver.MachineLost
}

func (w *World) machineOf(name string) *server {
	return w.findServer(func(s *server) bool { return s.machine && s.node == name })
}

// beginMachine is the start of a driver's create, which may leave a machine whatever its outcome.
func (w *World) beginMachine(a *agent, r *record) {
	current := a.sawVersion == w.version && !a.sawAt.IsZero()
	switch {
	case w.machineOf(r.Name) != nil:
		w.violate("a second machine is made for %s", r.Name)
	case current && (w.cluster.Spec.Paused || w.restoreHeld()):
		w.violate("machine %s is made while nothing is to change", r.Name)
	}
	if faultsOf[driverFaults](w).wrongAccount {
		return
	}
	w.tell("driver", "create %s", r.Name)
	w.counts.Orders++
	order := r.order
	order.Location, order.ServerType = "far", "cx23"
	s := w.addServer(order)
	s.machine, s.ID = true, r.ID()
	s.Labels, s.born = r.Labels, r.Labels
}

var errDriver = errors.New("the provider answers 500")

// callDriver ends a task.
func (w *World) callDriver(r *record, task driver.MachineTask) driver.MachineOutcome {
	faults, s := faultsOf[driverFaults](w), w.machineOf(r.Name)
	switch {
	case task == driver.TaskCreate && faults.failing == "crash":
		return driver.MachineOutcome{Began: true, Err: errors.New("the driver has crashed")}
	case task == driver.TaskCreate:
		if r.saved = true; faults.failing == "create" || s == nil {
			return driver.MachineOutcome{Began: true, Answered: true, Err: errDriver}
		}
		return driver.MachineOutcome{Began: true, Answered: true}
	case r.saved && faults.failing == string(task):
		return driver.MachineOutcome{Err: errDriver}
	case !r.saved || s == nil || r.wrongAccount:
		return driver.MachineOutcome{Err: model.ErrNotFound}
	case task == driver.TaskLook:
		return driver.MachineOutcome{State: s.State, PublicIP: s.PublicIP}
	case task == driver.TaskRemove:
		if w.wellAllAlong(s) && w.recorded(s.node, inServicePhases...) {
			w.violate("machine %s is in service, and is removed", s.Name)
		}
		w.tell("driver", "remove %s", s.Name)
		w.dropServer(s)
	case s.State == cloud.ServerRunning || s.State == cloud.ServerOff:
		w.tell("driver", "power %s %s", task, s.Name)
		w.switchPower(s, model.Power(task))
	}
	return driver.MachineOutcome{}
}

// tidyMachines knows only what the status says.
func (w *World) tidyMachines(p *provider) {
	for _, c := range w.cluster.Status.Conditions {
		for name := range p.records {
			if strings.Contains(c.Message, "delete secret "+name+"`") {
				w.forgetMachine(p, name)
				if node := w.nodes[name]; node != nil {
					w.deleteNode(node)
				}
			}
		}
	}
}

func (w *World) forgetMachine(p *provider, name string) {
	if s := w.machineOf(name); s != nil {
		w.dropServer(s)
	}
	delete(p.records, name)
	if w.leader != nil {
		delete(from[fleet](&w.leader.states).machines, name)
	}
}

// snapshotMachines has the operator delete the machines that are newer than the snapshot, as the manual tells them to.
func (w *World) snapshotMachines() func() {
	p := stateOf[provider](w)
	records := maps.Clone(p.records)
	return func() {
		for name := range p.records {
			if !records[name].saved {
				w.forgetMachine(p, name)
			}
		}
		clear(p.records)
		maps.Copy(p.records, records)
	}
}

func (w *World) machineMismatch(*model.ClusterSpec) string {
	for name, r := range stateOf[provider](w).records {
		if s := w.machineOf(name); s == nil || r.Stage != driver.MachineMade || r.Labels[label.Nonce] != s.born[label.Nonce] {
			return "the record of machine " + name + " is left over"
		}
	}
	return ""
}

func (w *World) showMachines() {
	records := stateOf[provider](w).records
	for _, name := range slices.Sorted(maps.Keys(records)) {
		w.print("%s: %s on record, %s", name, records[name].Stage, map[bool]string{true: "billed", false: "not at the provider"}[w.machineOf(name) != nil])
	}
}

// createTime is how long a driver's create takes.
const createTime = 15 * time.Second
