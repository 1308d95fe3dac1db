package model

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/lotse-k8s/lotse/label"
	"github.com/lotse-k8s/lotse/model/event"
	"github.com/lotse-k8s/lotse/model/kube"
	"github.com/lotse-k8s/lotse/model/wait"
)

// vacateLimit is how long a server is left off for its pods and volumes to leave. Its etcd may be missed.
const vacateLimit = 15 * time.Second

var wasOff = corev1.Taint{Key: label.OffTaint, Effect: corev1.TaintEffectNoSchedule}

// failOverGone does not wait for the node's turn in etcd: a server that is gone writes to no volume.
func failOverGone(ctx context.Context, act Actions, s *Step) error {
	if n := s.Node; !n.Gone || !n.Dead || n.OnMachine() || !releaseIsDue(s) {
		return nil
	}
	s.WakeIn(time.Second)
	return failOver(ctx, act, s, "gone")
}

// failOverLeaver is for a server that is switched off while it is drained. Its pods would wait for the repair to give it up.
func failOverLeaver(ctx context.Context, act Actions, s *Step) error {
	n := s.Node
	if !n.In(Delete, Draining) || n.Dead || n.OnMachine() {
		return nil
	}
	if spent := n.SpentTaints(); spent != nil { // It runs again, and its removal may be held for days.
		return act.PatchNode(ctx, kube.Patch{Name: n.Name, RemoveTaints: spent})
	}
	if !n.Off() || !releaseIsDue(s) {
		return nil
	}
	if err := s.look(ctx, act); err != nil || !n.Off() {
		return err
	}
	s.WakeIn(time.Second)
	return failOver(ctx, act, s, "off", wasOff)
}

// releaseIsDue is true while Kubernetes has yet to be told, or waits for a kubelet that it takes for alive.
func releaseIsDue(s *Step) bool {
	node := s.Node.Kube
	return node != nil && holdsPods(s) && (!node.HasTaint(label.OutOfServiceTaint) || node.Ready && slices.ContainsFunc(s.Pods, isStopping))
}

func isStopping(pod *kube.Pod) bool { return pod.Movable() && !pod.Deadline.IsZero() }

// failOver is only for a server that a direct look has found gone or, in this step, off. The taint has Kubernetes delete the pods.
// It would end them only once the Node is NotReady, and a StatefulSet and a volume wait for that.
func failOver(ctx context.Context, act Actions, s *Step, state string, beside ...corev1.Taint) error {
	n := s.Node
	if n.Kube.HasTaint(label.OutOfServiceTaint) {
		var errs []error
		for _, pod := range s.Pods {
			if isStopping(pod) {
				errs = append(errs, act.EndPod(ctx, pod))
			}
		}
		return errors.Join(errs...)
	}
	if err := releaseVolumes(ctx, act, n, beside...); err != nil {
		return err
	}
	s.event(event.FailedOver, "the server of %s is %s, so its pods and volumes are released", n.Name, state)
	return nil
}

// vacates is true while a server that is off waits for its pods and volumes to leave. A driver's word on a machine may be old.
func vacates(s *Step) bool {
	n := s.Node
	if n.OnMachine() || n.Kube == nil || n.Kube.HasTaint(label.OffTaint) && !n.Kube.HasTaint(label.OutOfServiceTaint) {
		return false
	}
	return holdsPods(s) && !s.Reached(n.Notes.Off.Add(vacateLimit))
}

// powerOn lets the pods go first, since nobody knows whether the server will start.
func powerOn(ctx context.Context, act Actions, s *Step) error {
	n := s.Node
	if !s.askAgain(time.Minute) {
		return s.waitFor(wait.PowerOn.Of())
	}
	if vacates(s) && !releaseIsDue(s) {
		return s.lookAgainIn(time.Second, wait.PodsReleased.Of())
	}
	// The list may be behind, and only what is still ours, off and not kept is touched.
	if err := s.look(ctx, act); err != nil || !n.Off() || n.ServerSaysKept() {
		return err
	}
	if vacates(s) {
		return errors.Join(failOver(ctx, act, s, "off", wasOff), s.lookAgainIn(time.Second, wait.PodsReleased.Of()))
	}
	if err := endRelease(ctx, act, n); err != nil {
		return err
	}
	if err := act.SetPower(ctx, n.CloudID, PowerOn); err != nil {
		return fmt.Errorf("power its server on: %w", err)
	}
	n.Notes.asked = s.Now
	s.event(event.PoweredOn, "%s was off, and is being powered on", n.Name)
	return s.waitFor(wait.PowerOn.Of())
}

// endRelease does not go by the cache, which may be behind. Without the taint a failure is no reason to
// leave the server off: the webhook that refuses the change may be one of its own pods.
func endRelease(ctx context.Context, act Actions, n *Observed) error {
	if n.OnMachine() || n.Kube == nil {
		return nil
	}
	patch := kube.Patch{Name: n.Name, SetTaints: []corev1.Taint{wasOff}, RemoveTaints: []corev1.Taint{outOfService}}
	if err := act.PatchNode(ctx, patch); err != nil && n.Kube.HasTaint(label.OutOfServiceTaint) {
		return fmt.Errorf("mark its Node as in service again: %w", err)
	}
	return nil
}

// SpentTaints returns those of a fail-over that a node is to lose. It takes pods once its kubelet is heard again.
func (n *Observed) SpentTaints() []corev1.Taint {
	switch {
	case n.Kube == nil || !n.Kube.HasTaint(label.OffTaint):
	case n.Healthy() && !n.Quiet:
		return []corev1.Taint{wasOff, outOfService}
	case n.Server != nil && !n.Off() && n.Kube.HasTaint(label.OutOfServiceTaint): // Someone else has started it.
		return []corev1.Taint{outOfService}
	}
	return nil
}
