//go:build e2e

package bench

import (
	"fmt"
	"math"
	"os/exec"
	"regexp"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/lotse-k8s/lotse/internal/sandbox/sandboxtest"
	"github.com/lotse-k8s/lotse/internal/trace"
	"github.com/lotse-k8s/lotse/internal/world"
	"github.com/lotse-k8s/lotse/label"
	"github.com/lotse-k8s/lotse/model"
)

// BenchmarkBills replays three weeks on the virtual clock. The autoscaler was tuned on another seed.
func BenchmarkBills(b *testing.B) {
	const seed, days = 1, 7
	b.Run("wave", func(b *testing.B) { bill(b, "a daily wave", trace.Wave(seed, days)) })
	b.Run("bursts", func(b *testing.B) { bill(b, "batch bursts", trace.Bursts(seed, days)) })
	b.Run("growth", func(b *testing.B) { bill(b, "growth, then decline", trace.Growth(seed, days)) })
}

func bill(b *testing.B, name string, week trace.Trace) {
	servers, err := world.TraceServers()
	require.NoError(b, err)
	bound := week.LowerBound(servers)
	mixed, err := world.Replay(week, world.TraceTypes...)
	require.NoError(b, err)
	report("a week of "+name+": the bill with serverTypes, over the lower bound", mixed.Bill/bound, 1.10, "×")
	report("  evictions a pod a day", float64(mixed.Evictions)/week.PodDays(), 2, "")
	report("  pods without a node at the end of a step, in all steps", float64(mixed.Unserved), untargeted, "")

	best, bestType := world.Replayed{Bill: math.Inf(1)}, ""
	for _, serverType := range world.TraceTypes {
		single, err := world.Replay(week, serverType)
		require.NoError(b, err)
		if single.Bill < best.Bill {
			best, bestType = single, serverType
		}
	}
	report("  baseline: the bill with the best single type, "+bestType, best.Bill/bound, untargeted, "×")
	report("  its evictions a pod a day", float64(best.Evictions)/week.PodDays(), untargeted, "")
}

// BenchmarkPlanning runs the model's own benchmarks, which reach into its internal packages.
func BenchmarkPlanning(b *testing.B) {
	run := func(name string) func(*testing.B) {
		return func(b *testing.B) {
			out, err := exec.CommandContext(b.Context(), "go", "test", "../../model/plan", "-run", "^$", "-bench", name, "-benchtime", "10x").CombinedOutput()
			require.NoError(b, err, "%s", out)
			results := regexp.MustCompile(`(?m)^Benchmark(\S+?)(?:-\d+)?\s.*\s([\d.]+) cpu-ms/op`).FindAllSubmatch(out, -1)
			require.NotEmpty(b, results, "%s", out)
			for _, result := range results {
				ms, _ := strconv.ParseFloat(string(result[2]), 64)
				report("processor time: "+string(result[1]), ms, 200, "ms")
			}
		}
	}
	b.Run("pack", run("5000PodsOver10Types"))
	b.Run("consolidate", run("Consolidate1000Nodes"))
}

const spareCluster = `
apiVersion: lotse.dev/v1
kind: Cluster
metadata: {name: bench}
spec:
  nodeSets:
  - {name: api, apiServer: true, serverType: cx23, locations: [fsn1], replicas: 1}
  - {name: warm, serverTypes: [cx23, cx33, cx43], locations: [fsn1], autoscaling: {min: 0, max: 5, spare: {cpu: 2, memory: 4Gi}}}
  - {name: cold, serverTypes: [cx23, cx33, cx43], locations: [fsn1], autoscaling: {min: 0, max: 5}}
`

func BenchmarkSpare(b *testing.B) { runRows(b, spareCluster, row{"spare", spare}) }

func spare(r *rig) {
	r.await(func(cluster *model.Cluster) bool {
		return cluster.Status.NodeSet("warm").Active > 0 && sandboxtest.IsReady(cluster)
	})
	began := time.Now()
	report("a burst of 8 pods that fits spare, first created to last Running", r.burst("warm"), 5, "s")
	report("  to the order of the server behind it", r.firstCall("POST /servers", began), untargeted, "s")
	report("  baseline: the same burst on a set without spare", r.burst("cold"), untargeted, "s")
	require.Regexp(r.b, `warm +2\.\d of `, r.Lotse("status"))
}

// burst requests two cores of a set, and returns the seconds until all its pods run.
func (r *rig) burst(set string) float64 {
	began := time.Now()
	r.createPods(8, "250m", func(_ int, pod *corev1.Pod) { pod.Spec.NodeSelector = map[string]string{label.NodeSet: set} })
	r.Await("the pods to run", func() error {
		pods, err := r.kube.Core.Pods(metav1.NamespaceDefault).List(r.b.Context(), metav1.ListOptions{FieldSelector: "status.phase!=Running"})
		if err == nil && len(pods.Items) > 0 {
			return fmt.Errorf("%d do not", len(pods.Items))
		}
		return err
	})
	return time.Since(began).Seconds()
}
