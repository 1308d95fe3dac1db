//go:build e2e

package bench

import (
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/lotse-k8s/lotse/internal/sandbox/cloud"
	"github.com/lotse-k8s/lotse/label"
)

const largeCluster = `
apiVersion: lotse.dev/v1
kind: Cluster
metadata: {name: bench}
spec:
  network: {mode: mesh}
  ingress: {enabled: true}
  access: {rules: [{direction: in, protocol: tcp, ports: "30000-32767", ranges: [198.51.100.0/24]}]}
  nodeSets:
  - {name: api, apiServer: true, serverType: cx33, locations: [fsn1], replicas: 1}
  - {name: base, serverTypes: [cx23, cx33], locations: [fsn1, nbg1, hel1], autoscaling: {min: 99, max: 99}}
  - {name: web, serverType: cx23, locations: [fsn1, nbg1, hel1], replicas: 0}
`

func BenchmarkLarge(b *testing.B) {
	runRows(b, largeCluster,
		row{"rest100", rest100},
		row{"grow500", grow500},
		row{"rest1000", rest1000},
	)
}

func rest100(r *rig) {
	r.runPods("base", 3000)
	r.watchRest("100 nodes and 3,000 pods", 0.5, 50)
}

func grow500(r *rig) {
	edited := r.scale(web, 500)
	report("0 → 500 workers (mesh, beside 100), edit to all active", r.await(serves(web)).Sub(edited).Seconds(), boots(2.5), "s")
	report("  Hetzner requests a server", float64(len(r.calls(edited)))/500, 2, "")
	refused := r.Requests().Where(func(call cloud.Request) bool { return call.Status == http.StatusTooManyRequests })
	report("  answers of 429", float64(len(refused)), 0, "")
}

func rest1000(r *rig) {
	r.resize(900)
	r.runPods("web", 10000)
	r.watchRest("1,000 nodes and 10,000 pods", untargeted, 100)

	edit := r.WriteFile("edit.yaml", strings.Replace(largeCluster, "cx23, locations: [fsn1, nbg1, hel1], replicas: 0", "cx33, locations: [fsn1, nbg1, hel1], replicas: 900", 1))
	seconds := make([]float64, 5)
	for i := range seconds {
		start := time.Now()
		require.Contains(r.b, r.Lotse("plan", "-f", edit), "900 to replace")
		seconds[i] = time.Since(start).Seconds()
	}
	report("  `lotse plan` of a new server type for 900, the first call", seconds[0], 2, "s")
	slices.Sort(seconds)
	report("  the median of five", seconds[2], 2, "s")
	report("  the slowest", seconds[4], untargeted, "s")
}

// runPods fills a set until so many pods run in all. They skip the scheduler, which is not what is measured.
func (r *rig) runPods(set string, total int) {
	nodes, err := r.kube.Core.Nodes().List(r.b.Context(), metav1.ListOptions{LabelSelector: label.NodeSet + "=" + set})
	require.NoError(r.b, err)
	// With a controller, a plan has to find each a new place. A ReplicaSet would make pods of its own.
	owner := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{GenerateName: "owner-"}}
	owner, err = r.kube.Core.ConfigMaps(metav1.NamespaceDefault).Create(r.b.Context(), owner, metav1.CreateOptions{})
	require.NoError(r.b, err)
	r.createPods(total-r.pods, "10m", func(i int, pod *corev1.Pod) {
		pod.Spec.NodeName = nodes.Items[i%len(nodes.Items)].Name
		pod.OwnerReferences = []metav1.OwnerReference{*metav1.NewControllerRef(owner, corev1.SchemeGroupVersion.WithKind("ConfigMap"))}
	})
	r.Await("the pods to run", func() error {
		pending, err := r.kube.Core.Pods(metav1.NamespaceDefault).List(r.b.Context(), metav1.ListOptions{FieldSelector: "status.phase=Pending", Limit: 1})
		if err == nil && len(pending.Items) > 0 {
			return errors.New(pending.Items[0].Name + " is pending")
		}
		return err
	})
}

// watchRest reports what the leader uses while it has nothing to do.
func (r *rig) watchRest(size string, mostCPU, mostMemory float64) {
	const period = time.Minute // so that one of its passes asks the API server for the Cluster's version
	leader := r.leader()
	before := leader.metrics()
	time.Sleep(period)
	resident, anonymous, peak := leader.memory("VmRSS"), leader.memory("RssAnon"), leader.memory("VmHWM")
	after := leader.metrics()
	rise := func(metric string) float64 { return after.of(metric) - before.of(metric) }

	report(fmt.Sprintf("idle at %s, the leader's CPU", size), 100*rise("process_cpu_seconds_total")/period.Seconds(), mostCPU, "% of a core")
	report("  status writes", rise("lotse_status_writes_total"), 0, "")
	report("  resident memory", resident, mostMemory, "MiB")
	report("  of that, not the binary's own pages", anonymous, mostMemory, "MiB")
	report("  its peak on the way there", peak, untargeted, "MiB")
	report("  a pass, on average", 1000*rise("lotse_pass_duration_seconds_sum")/rise("lotse_pass_duration_seconds_count"), 20, "ms")
}
