//go:build e2e

package bench

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/lotse-k8s/lotse/internal/clusters"
	"github.com/lotse-k8s/lotse/internal/sandbox/cloud"
	"github.com/lotse-k8s/lotse/internal/sandbox/cloudtest"
	"github.com/lotse-k8s/lotse/internal/sandbox/sandboxtest"
	"github.com/lotse-k8s/lotse/model"
)

const (
	actionTime = 10 * time.Second
	bootTime   = 30 * time.Second
	// patience ends a row that makes no headway.
	patience    = 8 * time.Minute
	clusterName = "bench"
)

// boots is so many boot times, in seconds.
func boots(n float64) float64 { return n * bootTime.Seconds() }

// A row measures one kind of work. It first brings the cluster to the state that it needs, so each can run alone.
type row struct {
	name    string
	measure func(*rig)
}

// rig is the cluster that some rows share.
type rig struct {
	*sandboxtest.Sandbox
	b    *testing.B
	file string
	// kube is zero until the cluster exists, and creating is how long that took.
	kube     sandboxtest.Kube
	creating time.Duration
	pods     int
}

func runRows(b *testing.B, file string, rows ...row) { runRowsWith(b, nil, file, rows...) }

// runRowsWith takes further flags for the sandbox.
func runRowsWith(b *testing.B, flags []string, file string, rows ...row) {
	s := sandboxtest.Start(b, append(flags, "--action-time", actionTime.String(), "--boot-time", bootTime.String())...)
	r := &rig{file: file}
	for _, row := range rows {
		b.Run(row.name, func(b *testing.B) {
			r.Sandbox, r.b = s.For(b), b
			if r.creating == 0 {
				start := time.Now()
				r.Create(file)
				r.creating, r.kube = time.Since(start), r.Kube()
			}
			row.measure(r)
		})
	}
}

// set changes one field of the nth node set, and returns when it was asked for.
func (r *rig) set(n int, field, value string) time.Time {
	patch := fmt.Sprintf(`[{"op": "add", "path": "/spec/nodeSets/%d/%s", "value": %s}]`, n, field, value)
	asked := time.Now()
	_, err := r.kube.Dynamic.Resource(clusters.Resource).Patch(r.b.Context(), clusterName, types.JSONPatchType, []byte(patch), metav1.PatchOptions{})
	require.NoError(r.b, err)
	return asked
}

func (r *rig) scale(n, replicas int) time.Time { return r.set(n, "replicas", fmt.Sprint(replicas)) }

// resize scales the set web for a row's preparation.
func (r *rig) resize(replicas int) {
	r.scale(web, replicas)
	r.await(sandboxtest.IsReady)
}

// await watches the Cluster until it passes a test, and returns when that was.
func (r *rig) await(passes func(*model.Cluster) bool) (at time.Time) {
	ctx, stop := context.WithTimeout(r.b.Context(), patience)
	defer stop()
	r.kube.Clusters.Watch(ctx, clusterName, func(cluster *model.Cluster) {
		if at.IsZero() && cluster != nil && passes(cluster) {
			at = time.Now()
			stop()
		}
	})
	require.False(r.b, at.IsZero(), "the cluster did not get there in %s", patience)
	return at
}

// serves is true once the nth set has all its nodes in service, and none of them is outdated.
func serves(n int) func(*model.Cluster) bool {
	return func(cluster *model.Cluster) bool {
		set := cluster.Status.NodeSet(cluster.Spec.NodeSets[n].Name)
		return cluster.Status.ObservedGeneration == cluster.Generation && set.Active-set.Outdated == set.Target
	}
}

// calls returns Lotse's own calls to Hetzner since a time, without those of the add-ons.
func (r *rig) calls(since time.Time) cloudtest.Requests {
	return r.Requests().Since(since).ToAPI().Where(func(call cloud.Request) bool { return strings.HasPrefix(call.UserAgent, "lotse") })
}

// firstCall waits for a call such as "POST /servers", and returns the seconds until it came.
func (r *rig) firstCall(pattern string, since time.Time) float64 {
	var found cloudtest.Requests
	r.Await(pattern, func() error {
		if found = r.calls(since).Matching(pattern); len(found) == 0 {
			return errors.New("it has not come")
		}
		return nil
	})
	return found[0].Time.Sub(since).Seconds()
}

// createPods makes pods as a Helm chart's would be, a hundred to an app.
func (r *rig) createPods(count int, cpu string, place func(i int, pod *corev1.Pod)) {
	var creating errgroup.Group
	creating.SetLimit(8)
	for range count {
		pod := newPod(r.pods, cpu)
		place(r.pods, pod)
		r.pods++
		creating.Go(func() error {
			_, err := r.kube.Core.Pods(metav1.NamespaceDefault).Create(r.b.Context(), pod, metav1.CreateOptions{})
			return err
		})
	}
	require.NoError(r.b, creating.Wait())
}

func newPod(i int, cpu string) *corev1.Pod {
	app := fmt.Sprint("application-", i/100)
	return &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprintf("%s-5d8f7c9b64-%05d", app, i), Labels: map[string]string{
			"app.kubernetes.io/name": app, "app.kubernetes.io/instance": app, "app.kubernetes.io/managed-by": "Helm", "pod-template-hash": "5d8f7c9b64",
		}},
		Spec: corev1.PodSpec{Containers: []corev1.Container{{
			Name: app, Image: "example.com/" + app,
			Resources: corev1.ResourceRequirements{Requests: corev1.ResourceList{corev1.ResourceCPU: resource.MustParse(cpu)}},
		}}},
	}
}
