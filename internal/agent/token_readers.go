package agent

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/lotse-k8s/lotse/manifests"
	"github.com/lotse-k8s/lotse/model/kube"
)

// tokenChange is the restart of the token's readers, while a disruption budget draws it out.
type tokenChange struct {
	digest string
	// outdated holds the pods that had the old token, and have not been evicted.
	outdated map[types.UID]bool
	// bare names those of them that nothing would start again.
	evicted, bare []string
}

// news tells what was done. Whether the pods' successors have started is not looked at.
func (c tokenChange) news() string {
	news := "the agent uses the new Hetzner token, and has evicted no pod"
	if len(c.evicted) > 0 {
		news = "the agent uses the new Hetzner token, and has evicted the pods that had the old one in their environment: " + strings.Join(c.evicted, ", ")
	}
	if len(c.bare) > 0 {
		news += "; these have no controller, and keep the old one until you start them anew: " + strings.Join(c.bare, ", ")
	}
	return news
}

// restartTokenReaders evicts each pod that has the token in its environment and a controller to bring it back.
// It lists them each time, since the eviction of a pod that someone else has ended succeeds too.
func (u *upkeep) restartTokenReaders(ctx context.Context, digest string) error {
	pods, err := u.core.Pods(manifests.Namespace).List(ctx, metav1.ListOptions{})
	if err != nil {
		return fmt.Errorf("look for the pods that have it: %w", err)
	}
	readers, change := slices.DeleteFunc(pods.Items, func(pod corev1.Pod) bool { return !holdsToken(&pod) }), &u.changed
	if change.digest != digest {
		*change = tokenChange{digest: digest, outdated: map[types.UID]bool{}}
		for _, pod := range readers {
			change.outdated[pod.UID] = true
		}
	}
	var errs []error
	change.bare = nil
	for _, pod := range readers {
		if !change.outdated[pod.UID] {
			continue
		}
		if metav1.GetControllerOf(&pod) == nil {
			change.bare = append(change.bare, pod.Name)
		} else if err := u.kube.EvictPod(ctx, kube.PodFrom(&pod)); err != nil {
			errs = append(errs, fmt.Errorf("%s cannot be evicted: %w", pod.Name, err))
		} else {
			change.evicted, change.outdated[pod.UID] = append(change.evicted, pod.Name), false
		}
	}
	return errors.Join(errs...)
}

// holdsToken is true of a pod that goes on running with the token that it started with.
func holdsToken(pod *corev1.Pod) bool {
	ended := pod.DeletionTimestamp != nil || pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed
	return !ended && slices.ContainsFunc(slices.Concat(pod.Spec.InitContainers, pod.Spec.Containers), readsToken)
}

func readsToken(container corev1.Container) bool {
	byKey := func(variable corev1.EnvVar) bool {
		from := variable.ValueFrom
		return from != nil && from.SecretKeyRef != nil && from.SecretKeyRef.Name == manifests.TokenSecret && from.SecretKeyRef.Key == manifests.TokenKey
	}
	whole := func(from corev1.EnvFromSource) bool {
		return from.SecretRef != nil && from.SecretRef.Name == manifests.TokenSecret
	}
	return slices.ContainsFunc(container.Env, byKey) || slices.ContainsFunc(container.EnvFrom, whole)
}
