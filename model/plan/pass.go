// Package plan is one pass of the loop:
//
//	pass := memory.Observe(ctx, act, cluster, now)
//	pass.Plan()
//	// Save the status. If that fails, stop here: record, then act.
//	pass.Prepare(ctx, act)
//	for _, node := range pass.Due() { // side by side
//		node.MakeProgress(ctx, act, pass.Step(node))
//	}
//	pass.Conclude()
//	// Save the status, then publish pass.Events().
//
// The planners are listed in planners.go, in the order of their priority.
package plan

import (
	"context"
	"time"

	"github.com/lotse-k8s/lotse/model"
	"github.com/lotse-k8s/lotse/model/backup"
	"github.com/lotse-k8s/lotse/model/driver"
	"github.com/lotse-k8s/lotse/model/internal/addons"
	"github.com/lotse-k8s/lotse/model/internal/autoscale"
	"github.com/lotse-k8s/lotse/model/internal/egress"
	"github.com/lotse-k8s/lotse/model/internal/infra"
	"github.com/lotse-k8s/lotse/model/internal/ledger"
	"github.com/lotse-k8s/lotse/model/internal/observe"
	"github.com/lotse-k8s/lotse/model/internal/pass"
	"github.com/lotse-k8s/lotse/model/internal/retry"
	"github.com/lotse-k8s/lotse/model/notify"
)

// Actions is all that a pass can do to the world.
type Actions interface {
	model.Actions
	backup.Store
	driver.Reporter
	notify.Sender
}

// Memory is what one pass leaves to the next: what the cloud last said, and timers.
// Its brakes are in the status too, so losing it costs only a few requests. Only one pass at a time may use it.
type Memory struct {
	shared  *pass.Memory
	scaling autoscale.Notes
	backup  backupMemory
	addons  addons.Memory
	notify  notify.Memory
	found   map[pass.Reason]bool
	// rehearses leaves out the alerts, the backups and the bill, which change nothing in the cluster.
	rehearses bool
}

// NewMemory returns the memory of a process that has just started, or has just become the leader.
func NewMemory(identity model.Identity, runner model.Runner) *Memory {
	return &Memory{shared: pass.NewMemory(identity, runner), scaling: autoscale.NewNotes(), found: map[pass.Reason]bool{}}
}

// NewRehearsal returns the memory of passes that are played only to see what they would do.
func NewRehearsal(identity model.Identity, runner model.Runner) *Memory {
	m := NewMemory(identity, runner)
	m.rehearses, m.scaling.Prompt = true, true
	return m
}

// Pass is one turn of the loop. The package's comment gives the order of its methods.
type Pass struct {
	memory *Memory
	state  *pass.State
	steps  map[*model.NodeStatus]*model.Step
}

// Observe begins a pass by reading the world, as far as that is due. It changes
// nothing outside, and never fails: what it cannot read, the pass does not act on.
// The pass works on the cluster's status in place.
func (m *Memory) Observe(ctx context.Context, act Actions, cluster *model.Cluster, now time.Time) *Pass {
	p := m.shared.NewState(cluster, act.ReadKube(), now)
	ledger.Recall(p)
	observe.ReadDrivers(ctx, act, p, act.ReadDrivers())
	observe.World(ctx, act, p)
	return &Pass{memory: m, state: p, steps: map[*model.NodeStatus]*model.Step{}}
}

// Plan decides which nodes to add, replace and remove, and writes that into the
// status. The status must be saved before any of it is acted on.
func (p *Pass) Plan() {
	decide(p.state, &p.memory.scaling)
	addons.Record(p.state)
	noteKernels(p.state)
	ledger.RecordBackoffs(p.state)
}

// Prepare does the work that belongs to no one node: the gateway, the alerts, the backups, the ingress, and all that surrounds the servers.
func (p *Pass) Prepare(ctx context.Context, act Actions) {
	egress.Ensure(ctx, act, p.state) // First, since pods wait for it.
	if !p.memory.rehearses {
		sendAlerts(ctx, p.state, act, &p.memory.notify)
		backUp(ctx, p.state, act, &p.memory.backup)
	}
	addons.Tend(ctx, act, p.state, &p.memory.addons)
	infra.Ensure(ctx, act, p.state)
	infra.NoteAllowance(p.state)
}

// Due returns the nodes that have a step to take in this pass.
func (p *Pass) Due() (due []*model.NodeStatus) {
	for _, n := range p.state.Nodes {
		if !hasWork(p.state, n) {
			if n.InService() {
				n.Notes.Retry = retry.Backoff{}
			}
		} else if !n.Notes.Retry.Holds(p.state.Now) && !p.state.Now.Before(n.Notes.Rest) {
			due, p.steps[n.NodeStatus] = append(due, n.NodeStatus), stepFor(p.state, n)
		}
	}
	return due
}

// Step returns what a node that is due makes progress with.
func (p *Pass) Step(node *model.NodeStatus) *model.Step { return p.steps[node] }

// Conclude ends a pass: it sums up the status, derives the conditions and trims the history.
func (p *Pass) Conclude() {
	for _, n := range p.state.Nodes {
		if step := p.steps[n.NodeStatus]; step != nil {
			takeOutcome(p.state, n, step)
		}
	}
	conclude(p.state)
	if !p.memory.rehearses && !p.state.Memory.Listed.IsZero() {
		p.state.Status.Cost = p.state.Cost()
	}
	decideAlerts(p.state, p.memory.found)
	ledger.RecordBackoffs(p.state)
	ledger.RecordTimers(p.state)
}
