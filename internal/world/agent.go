package world

import (
	"context"
	"time"

	"github.com/lotse-k8s/lotse/model"
	"github.com/lotse-k8s/lotse/model/kube"
	"github.com/lotse-k8s/lotse/model/plan"
)

// agent is one process that runs passes. It is also the [model.Actions] that those passes get.
type agent struct {
	world    *World
	node     string
	founding model.Founding
	memory   *plan.Memory
	crashed  bool
	// listed and sawNetwork tell what it has had from Hetzner.
	listed, sawNetwork bool
	// snapshot is what a restore brings, and demolishes is true of `lotse delete`.
	snapshot   *snapshot
	demolishes bool
	// survivor is what a restore makes the only member, and spare what it may delete to make room.
	survivor, spare *server
	states          shelf // what subjects keep for one process

	// began is when it started, and sawAt when it last ended a pass.
	began, sawAt time.Time
	// busyAt is when it last changed or saved anything.
	busyAt time.Time
	due    time.Time
	// sawKube and sawVersion stand for the watches: a change in either calls for a pass.
	sawKube    *kube.Cluster
	sawVersion int

	// copy is what its last pass worked on. It serves the next for as long as copyOf is what is stored.
	copy, copyOf *model.Cluster

	// own is the Cluster of the CLI, or the last one that a deposed leader has read.
	own        *model.Cluster
	ownVersion int
	until      time.Time // when a deposed leader notices
}

var _ model.Actions = (*agent)(nil)

func (w *World) newAgent(node string) *agent { return w.newRunner(model.Runner{Node: node}) }

func (w *World) newRunner(runner model.Runner) *agent {
	runner.Architectures = []string{"x86"}
	return &agent{world: w, node: runner.Node, founding: runner.Founding, began: w.now, busyAt: w.now, memory: plan.NewMemory(w.identity, runner)}
}

// pass is the agent's loop, as the model's documentation gives it. Steps run in a random order.
func (a *agent) pass() *plan.Pass {
	w, ctx := a.world, context.Background()
	stored, version := w.cluster, w.version
	if a.own != nil {
		stored, version = a.own, a.ownVersion
	}
	w.counts.Passes++
	a.due, a.sawKube, a.sawVersion = w.now.Add(time.Second), a.ReadKube(), version
	cluster, began, counts := a.copy, stored, w.counts
	if a.copyOf != stored {
		cluster = withOwnStatus(stored)
	}
	a.copyOf = nil
	save := func() bool {
		if sameStatus(&cluster.Status, &stored.Status) {
			return !a.crashed
		}
		saved := a.save(cluster, version) == nil
		stored, version, a.sawVersion = a.latest()
		return saved
	}

	pass := a.memory.Observe(ctx, a, cluster, w.now)
	pass.Plan()
	for _, r := range a.machines() {
		pass.Steer(&r.Machine)
	}
	if !save() {
		return nil
	}
	pass.Prepare(ctx, a)
	due := pass.Due()
	if w.shuffles {
		w.dice.Shuffle(len(due), func(i, j int) { due[i], due[j] = due[j], due[i] })
	}
	for _, node := range due {
		if err := node.MakeProgress(ctx, a, pass.Step(node)); err != nil {
			w.checkNoPanic(err.Error())
		}
	}
	if pass.Conclude(); w.terse {
		cutHistory(&cluster.Status)
	}
	for _, condition := range cluster.Status.Conditions {
		w.checkNoPanic(condition.Message)
	}
	if !save() {
		return nil
	}
	a.copy, a.copyOf = cluster, stored
	w.tellPodEvents(pass)
	w.tellSwaps(pass)
	if w.counts.Saves == counts.Saves+2 && sameStatus(&began.Status, &stored.Status) && w.rival == nil {
		w.violate("a pass writes the status, and then writes it back")
	}
	if w.counts.Saves != counts.Saves || w.counts.Changes != counts.Changes {
		a.busyAt = w.now
	}
	a.due, a.sawAt = w.now.Add(a.rest(pass.Again())), w.now
	return pass
}

// rest returns how long the agent waits for its next pass, unless a watch wakes it. One that dawdles
// is later than it was asked to be while it finds nothing to do, as if its passes were slow.
func (a *agent) rest(asked time.Duration) time.Duration {
	if !a.world.dawdles || asked == 0 {
		return asked
	}
	return max(asked, min(a.world.now.Sub(a.busyAt).Truncate(time.Second), time.Minute))
}

// withOwnStatus copies all that a pass may write.
func withOwnStatus(c *model.Cluster) *model.Cluster {
	copied := *c
	c.Status.DeepCopyInto(&copied.Status)
	return &copied
}

func (a *agent) latest() (cluster *model.Cluster, version, seen int) {
	if a.own != nil {
		return a.own, a.ownVersion, a.ownVersion
	}
	return a.world.cluster, a.world.version, a.world.version
}

func (a *agent) save(cluster *model.Cluster, version int) error {
	w := a.world
	if a.founding != 0 && !a.crashed {
		w.tellChanges(&a.own.Status, &cluster.Status)
		a.own = cluster.DeepCopy()
		return nil
	}
	return a.call(kubeRead, func() error {
		if version != w.version {
			return errConflict
		}
		w.counts.Saves++
		w.tellChanges(&w.cluster.Status, &cluster.Status)
		for _, s := range subjects {
			if s.checkSave != nil {
				s.checkSave(w, &cluster.Status)
			}
		}
		w.cluster = withOwnStatus(cluster)
		w.noteStatusSize()
		if w.version++; a.own != nil {
			a.own, a.ownVersion = w.cluster, w.version
		}
		return nil
	})
}

func (a *agent) wanted() bool {
	_, version, _ := a.latest()
	return a.world.passed(a.due) || a.ReadKube() != a.sawKube || version != a.sawVersion
}

// elect ends the lead of an agent that has died, and gives the lease to another once it has expired.
func (w *World) elect() {
	if a := w.leader; a != nil && (a.crashed || !w.serving(w.serverOf(a.node)) || !w.apiUp()) {
		w.leader, w.vacant = nil, w.now.Add(leaseTime)
	}
	if w.leader == nil && w.passed(w.vacant) && w.apiUp() {
		w.lead("")
	}
}

func (w *World) lead(except string) {
	var candidates []string
	for _, s := range w.servers {
		if s.order.Roles.APIServer && w.serving(s) && w.nodes[s.node] != nil && s.node != except {
			candidates = append(candidates, s.node)
		}
	}
	if w.leader = nil; len(candidates) == 0 {
		return
	}
	chosen := candidates[0]
	if w.shuffles {
		chosen = candidates[w.dice.IntN(len(candidates))]
	}
	w.leader = w.newAgent(chosen)
	if !w.inCrashLoop() {
		w.tell("agent", "%s leads", chosen)
	}
}

// turn lets the world and the agents do all that is due at this moment, and moves the clock on, at most to the limit.
func (w *World) turn(limit time.Time) {
	const mostPasses = 100 // The jobs of a large cluster may need one each, and they take no time here.
	for i := 0; ; i++ {
		w.tick()
		w.elect()
		if r := w.rival; r != nil && (r.crashed || w.passed(r.until) || !w.serving(w.serverOf(r.node))) {
			w.rival = nil
		}
		leader, rival := w.leader != nil && w.leader.wanted(), i < 3 && w.rival != nil && w.rival.wanted()
		if i == mostPasses {
			w.violate("the loop spins")
		}
		if !leader && !rival || i == mostPasses {
			break
		}
		if rival {
			w.rival.pass()
		}
		if leader {
			if pass := w.leader.pass(); pass != nil && pass.StepDown() {
				w.vacant = w.now.Add(leaseTime) // for itself, if nobody else takes the lease
				w.lead(w.leader.node)
			}
		}
	}
	if w.now = limit; w.wake.Before(limit) {
		w.now = w.wake
	}
}

// Run lets time pass.
func (w *World) Run(d time.Duration) {
	for end := w.now.Add(d); w.now.Before(end); {
		w.turn(end)
	}
}

func (w *World) networkLabel(key string) string {
	if len(w.resources.Networks) == 0 {
		return ""
	}
	return w.resources.Networks[0].Labels[key]
}
