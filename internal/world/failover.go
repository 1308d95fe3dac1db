package world

import (
	"context"
	"maps"
	"reflect"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/lotse-k8s/lotse/label"
	"github.com/lotse-k8s/lotse/model"
	"github.com/lotse-k8s/lotse/model/cloud"
	"github.com/lotse-k8s/lotse/model/kube"
)

// Leases that go quiet, and the pods of servers that are gone or off.

var _ = add(subject{
	commands: map[string]command{
		"fail-over":   (*World).failOver,          // fail-over destroy c-web-1, or poweroff: on a good day its pods must leave in time
		"poweron":     (*World).startByHand,       // poweron c-web-1: a person does
		"stall-watch": timed((*World).stallWatch), // the agent sees no Lease renewed for so long, while all is well
		"flap-watch":  timed((*World).flapWatch),  // the same, for half of every 20 seconds
	},
	tick:     (*World).tickFailOver,
	mismatch: (*World).taintMismatch,
})

const (
	// quietTime is until a Lease is overdue, if its kubelet has stopped just after a renewal.
	quietTime = 15 * time.Second
	// failOverTime leaves the pods of a lost server 10 of their 30 seconds to start elsewhere.
	failOverTime = 20 * time.Second
)

// leases is what the agent's watch has found quiet.
type leases struct{ quiet map[string]bool }

type leaseFaults struct{ stalledUntil, flapsUntil time.Time }

func (w *World) stallWatch(d time.Duration) { faultsOf[leaseFaults](w).stalledUntil = w.now.Add(d) }
func (w *World) flapWatch(d time.Duration)  { faultsOf[leaseFaults](w).flapsUntil = w.now.Add(d) }

func (w *World) watchStalls() bool {
	const half = 10 * time.Second
	faults := faultsOf[leaseFaults](w)
	if w.passed(faults.flapsUntil) {
		return !w.passed(faults.stalledUntil)
	}
	w.passed(w.now.Truncate(half).Add(half))
	return w.now.Sub(w.now.Truncate(2*half)) < half
}

func (w *World) tickFailOver() {
	if !w.apiUp() {
		return
	}
	quiet := map[string]bool{}
	if w.watchStalls() {
		for name := range w.nodes {
			quiet[name] = true
		}
	}
	for name, since := range w.silent {
		if w.passed(since.Add(quietTime)) {
			quiet[name] = true
		}
		if outOfService(w.nodes[name]) {
			w.evictByTaint(name)
		}
	}
	if state := stateOf[leases](w); !maps.Equal(quiet, state.quiet) {
		state.quiet, w.kube = quiet, nil
	}
}

// evictByTaint does not wait for the Node to be NotReady. The pods then wait for their kubelet.
func (w *World) evictByTaint(node string) {
	for _, a := range w.apps {
		for _, pod := range a.pods {
			if pod.Spec.NodeName == node && !a.Tolerant {
				w.stop(pod)
			}
		}
	}
}

func (a *agent) EndPod(_ context.Context, ended *kube.Pod) error {
	return a.call(kubeWrite, func() error {
		w := a.world
		for _, app := range w.apps {
			app.pods = slices.DeleteFunc(app.pods, func(pod *corev1.Pod) bool {
				if pod.Name != ended.Name {
					return false
				}
				if s := w.serverOf(pod.Spec.NodeName); s != nil && s.State != cloud.ServerOff {
					w.violate("pod %s is ended by force while %s may run it", pod.Name, s.Name)
				} else if pod.DeletionTimestamp == nil {
					w.violate("pod %s is ended by force, though it tolerates the loss of its node", pod.Name)
				}
				w.kube = nil
				return true
			})
		}
		return nil
	})
}

func (w *World) startByHand(ref string) error {
	s := w.pick(ref)
	if s == nil {
		return missing(ref)
	}
	if s.State == cloud.ServerOff && s.failure == "" && !s.machine && !s.superseded && !s.fenced && w.recorded(s.node, model.Active, model.Replace) {
		w.switchPower(s, model.PowerOn)
	}
	return nil
}

func (w *World) failOver(args string) error {
	_, ref, _ := strings.Cut(args, " ")
	s := w.pick(ref)
	if s == nil {
		return missing(ref)
	}
	faults := w.faults
	faults.others = nil
	goodDay := w.mismatch() == "" && reflect.ValueOf(faults).IsZero() && !s.machine && w.nodes[s.node].Annotations[label.Cordoned] == "" &&
		w.now.Sub(s.switchedOn) > time.Minute // An agent that has just asked for its start cannot know that this is over.
	if err := w.Do(args); err != nil || !goodDay || s.on() {
		return err
	}
	before, limit := w.podsOn(s.node), failOverTime
	if s.node == w.leader.node {
		limit += leaseTime
	}
	w.Run(limit)
	for _, a := range w.apps {
		if !a.Tolerant && slices.ContainsFunc(a.pods, func(pod *corev1.Pod) bool { return slices.Contains(before, pod) }) {
			w.violate("%s still holds a pod of %s, %s after it was lost", s.Name, a.name, limit)
		}
	}
	return nil
}

func (w *World) taintMismatch(*model.ClusterSpec) string {
	for name, node := range w.nodes {
		if outOfService(node) || slices.ContainsFunc(node.Spec.Taints, func(t corev1.Taint) bool { return t.Key == label.OffTaint }) {
			return name + " keeps a taint of its fail-over"
		}
	}
	return ""
}
