package forecast

import (
	"cmp"
	"context"
	"errors"
	"math"
	"slices"
	"time"

	"github.com/lotse-k8s/lotse/model"
	"github.com/lotse-k8s/lotse/model/internal/is"
	"github.com/lotse-k8s/lotse/model/internal/observe"
	"github.com/lotse-k8s/lotse/model/internal/pass"
	"github.com/lotse-k8s/lotse/model/internal/standin"
	"github.com/lotse-k8s/lotse/model/plan"
	"github.com/lotse-k8s/lotse/model/wait"
)

// pauses are the times until the next pass, by how many in a row have done nothing. Together they outlast every wait that ends by itself.
var pauses = []time.Duration{2 * time.Second, 3 * time.Second, 20 * time.Second, 2 * time.Second, time.Minute, 5 * time.Minute, 2 * time.Second}

// rehearsal is the agent's loop on a clock of its own.
type rehearsal struct {
	world   *standin.World
	memory  *plan.Memory
	cluster *model.Cluster
	now     time.Time
	// servers is what has been bought and deleted so far.
	servers *journal
	// spreads counts each set's tries to spread out. Those of a set that was crowded before are none of the edit's doing.
	spreads map[string]int
}

// newRehearsal takes away what only delays the changes: a pause, the window, and the job or canary that is under way.
func newRehearsal(world *standin.World, edit Edit, present *pass.State) *rehearsal {
	cluster := edit.Cluster.DeepCopy()
	cluster.Generation++
	cluster.Spec.Paused, cluster.Spec.Rollout.Window, cluster.Status.Maintenance.Canary = false, nil, nil
	cluster.Status.DropDamaged()
	spreads := map[string]int{}
	for _, set := range cluster.Status.NodeSets {
		if !set.SpreadAfter.IsZero() {
			spreads[set.Name] = math.MaxInt
		}
		for _, n := range set.Nodes {
			n.Maintenance = nil
		}
	}
	memory := plan.NewRehearsal(edit.Identity, runnerFor(present, edit.Leader))
	return &rehearsal{world: world, memory: memory, cluster: cluster, now: present.Now, servers: newJournal(present), spreads: spreads}
}

// runnerFor is `lotse create` for a new cluster. A running one's agent can give a new API server only its own binary.
func runnerFor(p *pass.State, leader string) model.Runner {
	runner := model.Runner{Architectures: []string{"x86", "arm"}}
	agents := p.Nodes.Where(is.APIServer, is.TakesPart, func(n *pass.Node) bool { return n.Server != nil && !n.Off() && !p.PredatesRestore(n) })
	if n := cmp.Or(agents.First(func(n *pass.Node) bool { return n.Name == leader }), agents.First(is.Available), agents.First()); n != nil {
		if runner.Node = n.Name; n.Server.Architecture != "" {
			runner.Architectures = []string{n.Server.Architecture}
		}
	} else if len(p.Nodes) == 0 {
		runner.Founding = model.FoundNew
	}
	return runner
}

// play returns the last pass.
func (r *rehearsal) play(ctx context.Context) (*pass.State, error) {
	idle := 0
	// A node takes a few passes for each minor, so this only guards against a bug.
	for passes, most := 0, 1; passes < most && ctx.Err() == nil; passes++ {
		p, busy := r.pass(ctx)
		if most = max(most, 500+100*len(p.Nodes)); busy {
			idle = 0
		}
		switch timeout := p.Spec.Rollout.DrainTimeout.Duration; {
		case busy && observe.AwaitsController(p): // No drain would go on any sooner.
			r.now = r.now.Add(observe.ControllerLag)
		case idle < len(pauses):
			r.now = r.now.Add(pauses[idle])
		case idle == len(pauses) && p.Nodes.Has(awaitsBudget):
			r.now = r.now.Add(timeout)
		case !r.awaitSpreading(p):
			return p, nil
		}
		idle++
	}
	return nil, cmp.Or(ctx.Err(), errors.New("the agent would never come to rest with this spec, which is a bug in Lotse"))
}

// awaitSpreading moves on to when a set that the edit has crowded into one location spreads out again.
func (r *rehearsal) awaitSpreading(p *pass.State) bool {
	for _, set := range p.Sets {
		if set.SpreadAfter.After(r.now) && r.spreads[set.Name] < set.Target {
			r.now = set.SpreadAfter.Time
			r.spreads[set.Name]++
			return true
		}
	}
	return false
}

func awaitsBudget(n *pass.Node) bool { return n.Waits.Is(wait.Eviction, wait.Budget) }

// pass reports whether anything has happened.
func (r *rehearsal) pass(ctx context.Context) (p *pass.State, busy bool) {
	changes := r.world.Changes
	turn := r.memory.Observe(ctx, r.world, r.cluster, r.now)
	p = turn.State()
	r.world.Begin(p)
	turn.Plan()
	r.servers.noteReasons(p)
	turn.Prepare(ctx, r.world)
	for _, node := range turn.Due() {
		_ = node.MakeProgress(ctx, r.world, turn.Step(node)) // The status has the error.
	}
	turn.Conclude()
	r.world.Settle()
	r.servers.noteChanges(p)
	// Reading the stand-in costs no request.
	p.Memory.ListAgain = true
	p.Memory.Resources.Expire()
	p.Memory.Volumes.Expire()
	return p, elect(p, r.world) || r.world.Changes != changes || len(p.Transitions) > 0
}

// elect gives the lead to the first server's agent, or to another if the leader asks for that.
func elect(p *pass.State, world *standin.World) (changed bool) {
	runner := &p.Memory.Runner
	if runner.Node != "" && !p.StepDown {
		return false
	}
	agents := slices.DeleteFunc(world.ReadKube().Agents, func(name string) bool { return name == runner.Node })
	if len(agents) == 0 || p.Founding() && p.Nodes.Has(func(n *pass.Node) bool { return n.In(model.Create) && !n.Undeliverable() && n.Waits == wait.Founder }) {
		return false
	}
	lasting := slices.IndexFunc(agents, func(name string) bool { return p.ByName[name].In(model.Active) })
	runner.Node, runner.Founding = agents[max(0, lasting)], 0
	return true
}
