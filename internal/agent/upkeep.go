package agent

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/lotse-k8s/lotse/env"
	"github.com/lotse-k8s/lotse/internal/clock"
	"github.com/lotse-k8s/lotse/manifests"
	"github.com/lotse-k8s/lotse/model/pair"
	"github.com/lotse-k8s/lotse/model/plan"
)

const upkeepEvery = 3 * time.Second

// The Events that the agent raises by itself. The model raises the others. The manual shows each comment.
const (
	// A new Hetzner token is in use.
	reasonTokenChanged = "TokenChanged"
	// A new Hetzner token has yet to reach some pod. The message says why.
	reasonTokenAwaited = "TokenAwaited"
	// The agents are moving to `versions.agentImage`.
	reasonAgentImageChanged = "AgentImageChanged"
	// The agent has put back one of its Secrets, ConfigMaps or CRDs.
	reasonPutBack = "PutBack"
)

// upkeep looks after the installation itself, beside the loop.
type upkeep struct {
	*loop
	// spread is the token that every reader is known to have.
	spread  *env.Secret
	changed tokenChange
	// image is the spec's agentImage that the DaemonSet is known to have.
	image string
	keeping
	// parted holds when a pod was last evicted to move it.
	parted map[pair.Pair]time.Time
}

// keepUp runs until ctx ends.
func (l *loop) keepUp(ctx context.Context) {
	u := &upkeep{loop: l, parted: map[pair.Pair]time.Time{}}
	failures := complaint{log: l.Log, message: "upkeep failed"}
	for {
		var err error
		within(ctx, stageLimit, func(ctx context.Context) {
			err = errors.Join(u.readToken(ctx), u.spreadToken(ctx), u.followImage(ctx), u.keepPairs(ctx), u.refuseStrangers(ctx), u.putBack(ctx), u.copyCluster(ctx))
		})
		if ctx.Err() != nil {
			return
		}
		failures.about(err)
		_ = clock.Sleep(ctx, upkeepEvery)
	}
}

// followImage makes the DaemonSet run versions.agentImage. Going back to a built
// image is `lotse upgrade`'s work, since it has to be put on the servers first.
func (u *upkeep) followImage(ctx context.Context) error {
	cluster := u.record.last()
	if cluster == nil {
		return nil
	}
	wanted, _ := u.wantedImage.Load().(string)
	if wanted == "" || wanted == u.image {
		u.image = wanted
		return nil
	}
	daemonSets := u.apps.DaemonSets(manifests.Namespace)
	set, err := daemonSets.Get(ctx, manifests.Agent, metav1.GetOptions{})
	if err != nil {
		return err
	}
	if containers := set.Spec.Template.Spec.Containers; containers[0].Image != wanted {
		patch := imagePatch(containers, wanted)
		if _, err := daemonSets.Patch(ctx, manifests.Agent, types.JSONPatchType, patch, metav1.PatchOptions{}); err != nil {
			return fmt.Errorf("follow versions.agentImage: %w", err)
		}
		u.events.aboutCluster(cluster, reasonAgentImageChanged, "the agents are moving to "+wanted)
	}
	u.image = wanted
	return nil
}

// imagePatch moves every container that runs the agent's image, and none that someone has added.
func imagePatch(containers []corev1.Container, image string) []byte {
	type edit struct {
		Op    string `json:"op"`
		Path  string `json:"path"`
		Value string `json:"value"`
	}
	var edits []edit
	for i, container := range containers {
		if container.Image == containers[0].Image {
			path := fmt.Sprintf("/spec/template/spec/containers/%d/", i)
			edits = append(edits, edit{"replace", path + "image", image}, edit{"replace", path + "imagePullPolicy", string(corev1.PullIfNotPresent)})
		}
	}
	patch, _ := json.Marshal(edits) // strings cannot fail
	return patch
}

// refuseStrangers tells whoever applied a Cluster of another name why nothing happens.
func (u *upkeep) refuseStrangers(ctx context.Context) error {
	select {
	case <-u.record.strangers:
	default:
		return nil
	}
	all, err := u.clusters.List(ctx)
	for _, cluster := range all {
		if plan.MarkStranger(u.identity, cluster) {
			err = errors.Join(err, u.clusters.SaveStatus(ctx, cluster))
		}
	}
	if err != nil {
		signal(u.record.strangers)
	}
	return err
}
