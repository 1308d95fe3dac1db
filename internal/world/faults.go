package world

import (
	"errors"
	"fmt"
	"time"

	"github.com/lotse-k8s/lotse/model"
	"github.com/lotse-k8s/lotse/model/cloud"
	"github.com/lotse-k8s/lotse/model/kube"
)

// faults is all that is wrong with the world. The zero value is a good day.
type faults struct {
	others  shelf
	refused map[string]error // by the kind of request

	cloudError      error
	budget          *budget
	soldOut         map[string]bool // by location, or by type and location
	quota           int
	failingOrders   int
	failingIn       string // a location
	losesOrder      bool
	bootFailure     string
	brokenRelease   string
	votersDie       int
	learnersDie     int
	registryRefuses bool
	coreQuota       string // a type
	cutOff          string // a location
	channelsDown    bool
	snapshotsFail   bool
	fullDisk        *server
	panicsFor       string // a node
	admitsAll       bool

	// mishap befalls the call of that number.
	mishap     mishap
	mishapCall int

	// While they are stale, the caches and the list of servers stand still.
	staleUntil time.Time
	staleKube  *kube.Cluster
	staleList  []cloud.Server
	// unlisted is a server that lists leave out.
	unlisted *server
}

type mishap string

const (
	crashBefore mishap = "crash-before"
	crashAfter  mishap = "crash-after"
	lostReply   mishap = "lose-reply"
)

// budget is what is left of the request budget. It refills by one request a second.
type budget struct {
	emptyAt time.Time
}

var (
	errCrashed  = errors.New("the process has died")
	errTimeout  = errors.New("no answer")
	errConflict = errors.New("the Cluster has changed")
	errAPIDown  = errors.New("the Kubernetes API does not answer")
)

// callKind says where a call goes and whether it changes anything.
type callKind struct {
	cloud, kube, change bool
	// finishes is true of a change to a dead Node that someone else has deleted, which a pause does not hold up.
	finishes bool
	// protects is true of one that only adds the network's mark of deletion protection, which a pause does not hold up either.
	protects bool
}

var (
	cloudRead  = callKind{cloud: true}
	cloudWrite = callKind{cloud: true, change: true}
	kubeRead   = callKind{kube: true}
	kubeWrite  = callKind{kube: true, change: true}
	hostRead   = callKind{}
	hostWrite  = callKind{change: true}
)

// call does something for an agent, subject to every fault that can befall a call.
func (a *agent) call(kind callKind, do func() error) error {
	w := a.world
	if a.crashed {
		return errCrashed
	}
	w.counts.Calls++
	var befalls mishap
	if w.counts.Calls == w.faults.mishapCall {
		befalls = w.faults.mishap
	}
	if a.crashed = befalls == crashBefore; a.crashed {
		return errCrashed
	}
	err := w.refusal(kind)
	if err == nil {
		if kind.change {
			w.counts.Changes++
		}
		if kind.change && !kind.finishes {
			w.checkMayChange(a, kind)
		}
		err = do()
	}
	switch a.crashed = befalls == crashAfter; {
	case a.crashed:
		return errCrashed
	case befalls == lostReply && kind.cloud:
		return fmt.Errorf("%w: %w", model.ErrUnavailable, errTimeout)
	case befalls == lostReply:
		return errTimeout
	}
	return err
}

func (w *World) refusal(kind callKind) error {
	switch {
	case kind.kube && !w.apiUp():
		return errAPIDown
	case !kind.cloud:
		return nil
	case w.faults.budget != nil:
		if w.now.Sub(w.faults.budget.emptyAt) < time.Second {
			return model.ErrRateLimited
		}
		w.faults.budget.emptyAt = w.faults.budget.emptyAt.Add(time.Second)
	}
	w.counts.Requests++
	return w.faults.cloudError
}

// answer is call for an action with a result, which a failed call never gives.
func answer[T any](a *agent, kind callKind, do func() (T, error)) (result T, err error) {
	var got T
	if err = a.call(kind, func() (err error) { got, err = do(); return err }); err == nil {
		result = got
	}
	return result, err
}

func (w *World) stale() bool { return !w.passed(w.faults.staleUntil) }

// spares reports whether the cluster could get over the loss of some servers. Faults
// never go further, so that any loss of quorum is the agent's doing.
func (w *World) spares(lost func(*server) bool) bool {
	var voters, up int
	for _, m := range w.members {
		if !m.Learner {
			voters++
			if w.votes(m.server) && !m.server.wedged && !m.server.goesDown() && !lost(m.server) {
				up++
			}
		}
	}
	return up > voters/2 && w.findServer(func(s *server) bool {
		node := w.nodes[s.node]
		return s.order.Roles.APIServer && w.serving(s) && !s.wedged && !s.goesDown() && !lost(s) && w.recorded(s.node, model.Active, model.Replace) &&
			holds(node, readyCondition) && node.DeletionTimestamp == nil
	}) != nil
}
