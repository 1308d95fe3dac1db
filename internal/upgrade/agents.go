package upgrade

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/lotse-k8s/lotse/internal/clock"
	"github.com/lotse-k8s/lotse/manifests"
)

const lookEvery = 250 * time.Millisecond

// awaitAgents returns once every API server runs the DaemonSet's present pod, Ready.
// The pods are replaced one at a time, so each new one starts the wait anew.
func (u *Upgrade) awaitAgents(ctx context.Context) error {
	var updated int32
	for deadline := time.Now().Add(u.patience); time.Now().Before(deadline); {
		set, err := u.apps.DaemonSets(manifests.Namespace).Get(ctx, manifests.Agent, metav1.GetOptions{})
		switch {
		case err != nil || set.Status.ObservedGeneration < set.Generation:
		case rolledOut(set.Status):
			return nil
		case set.Status.UpdatedNumberScheduled > updated:
			updated, deadline = set.Status.UpdatedNumberScheduled, time.Now().Add(u.patience)
			u.progress("Waiting for agent %d of %d", updated, set.Status.DesiredNumberScheduled)
		}
		if err := clock.Sleep(ctx, lookEvery); err != nil {
			return err
		}
	}
	return fmt.Errorf("the agent did not become Ready within %s: %s", u.patience, u.trouble(ctx))
}

func rolledOut(status appsv1.DaemonSetStatus) bool {
	wanted := status.DesiredNumberScheduled
	return wanted > 0 && status.UpdatedNumberScheduled == wanted && status.NumberAvailable == wanted
}

// trouble says what the kubelets report of the agents that are not Ready.
func (u *Upgrade) trouble(ctx context.Context) string {
	pods, err := u.core.Pods(manifests.Namespace).List(ctx, metav1.ListOptions{LabelSelector: manifests.AgentSelector})
	if err != nil {
		return err.Error()
	}
	var troubles []string
	for _, pod := range pods.Items {
		for _, container := range pod.Status.ContainerStatuses {
			if !container.Ready {
				troubles = append(troubles, "on "+pod.Spec.NodeName+" "+describe(container))
			}
		}
	}
	return cmp.Or(strings.Join(troubles, "; "), "see `kubectl -n "+manifests.Namespace+" describe daemonset "+manifests.Agent+"`")
}

func describe(container corev1.ContainerStatus) string {
	if ended := cmp.Or(container.State.Terminated, container.LastTerminationState.Terminated); ended != nil {
		return strings.TrimSpace(fmt.Sprintf("it exited with code %d %s", ended.ExitCode, ended.Message))
	}
	if waiting := container.State.Waiting; waiting != nil {
		return strings.TrimSpace("it is in " + waiting.Reason + " " + waiting.Message)
	}
	return "it fails its readiness probe"
}
