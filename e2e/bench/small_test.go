//go:build e2e

package bench

import (
	"errors"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/lotse-k8s/lotse/internal/sandbox/cloud"
	"github.com/lotse-k8s/lotse/internal/sandbox/sandboxtest"
	"github.com/lotse-k8s/lotse/label"
	"github.com/lotse-k8s/lotse/model"
	"github.com/lotse-k8s/lotse/model/kube"
)

const smallCluster = `
apiVersion: lotse.dev/v1
kind: Cluster
metadata: {name: bench}
spec:
  nodeSets:
  - {name: api, apiServer: true, serverType: cx23, locations: [fsn1, nbg1, hel1], replicas: 3}
  - {name: base, serverType: cx23, locations: [fsn1, nbg1, hel1], replicas: 3}
  - {name: web, serverType: cx23, locations: [fsn1, nbg1, hel1], replicas: 0}
  - {name: auto, serverType: cx33, locations: [fsn1, nbg1, hel1], autoscaling: {min: 0, max: 20}}
`

// web is the place of that set in both clusters.
const web = 2

func BenchmarkSmall(b *testing.B) {
	runRows(b, smallCluster,
		row{"create", create},
		row{"grow20", grow20},
		row{"roll", roll},
		row{"patch", patch},
		row{"remove", remove},
		row{"replace", replace},
		row{"autoscale", autoscale},
		row{"failover", failover},
		row{"restore", restore},
	)
}

func create(r *rig) {
	report("create, 3 API servers + 3 workers", r.creating.Seconds(), boots(1.5), "s")
	report("  the leader's peak memory, as it packs its own image", r.leader().memory("VmHWM"), untargeted, "MiB")
}

func grow20(r *rig) {
	edited := r.scale(web, 20)
	report("0 → 20 workers, edit to all active", r.await(serves(web)).Sub(edited).Seconds(), boots(1.1), "s")
	report("  Hetzner requests", float64(len(r.calls(edited))), 50, "")
	report("  edit to first order", r.firstCall("POST /servers", edited), 0.3, "s")
}

func roll(r *rig) {
	r.resize(20)
	edited := r.set(web, "serverType", `"cx33"`)
	report("roll 20 workers at 25% surge, edit to all new ones active", r.await(serves(web)).Sub(edited).Seconds(), boots(1.15*4), "s")
	report("  to the last old server and Node gone", r.await(sandboxtest.IsReady).Sub(edited).Seconds(), untargeted, "s")
}

func patch(r *rig) {
	const release, nodes = "v1.36.6+k3s1", 20
	r.resize(nodes - 6)
	r.Fault(cloud.Fault{Kind: cloud.Channel, Channel: "v1.36", Version: release})
	edited := time.Now()
	r.Edit(func(cluster *model.Cluster) { cluster.Spec.Versions.Kubernetes = release })
	done := r.await(func(cluster *model.Cluster) bool {
		return cluster.Status.Versions.Current == release && sandboxtest.IsReady(cluster)
	})
	require.Equal(r.b, nodes, strings.Count(r.Kubectl("get", "nodes"), release))
	// To replace the workers alone, at 25% surge, takes four boots.
	report("a patch release on 3 + 17 nodes, edit to Ready", done.Sub(edited).Seconds(), boots(4), "s")
	report("  servers ordered", float64(len(r.calls(edited).Matching("POST /servers"))), 0, "")
}

func remove(r *rig) {
	r.resize(20)
	report("remove an empty node, edit to delete call", r.firstCall("DELETE /servers/*", r.scale(web, 19)), 2, "s")
	r.await(sandboxtest.IsReady)
}

func replace(r *rig) {
	const victim = "bench-base-1"
	destroyed := time.Now()
	r.Fault(cloud.Fault{Kind: cloud.Destroy, Server: victim})
	lastReady := destroyed
	r.Await("its Node to be NotReady", func() error {
		asked := time.Now()
		node, err := r.kube.Core.Nodes().Get(r.b.Context(), victim, metav1.GetOptions{})
		if err == nil && kube.NodeFrom(node).Ready {
			lastReady = asked
			return errors.New("it is Ready")
		}
		return err
	})
	ordered := r.firstCall("POST /servers", destroyed)
	report("a destroyed worker, NotReady to its replacement's order", ordered-lastReady.Sub(destroyed).Seconds(), 5, "s")
}

func autoscale(r *rig) {
	start := time.Now()
	r.createPods(200, "190m", func(_ int, pod *corev1.Pod) { pod.Spec.NodeSelector = map[string]string{label.NodeSet: "auto"} })
	arrived := time.Now()
	r.await(func(cluster *model.Cluster) bool { return cluster.Status.NodeSet("auto").Active > 0 })
	orders := r.calls(start).Matching("POST /servers").Containing("bench-auto-")
	last := orders[len(orders)-1]
	report("200 pending pods, last pod to last order", last.Time.Sub(arrived).Seconds(), 3, "s")
	report("  first order to last", last.Time.Sub(orders[0].Time).Seconds(), untargeted, "s")
}

func failover(r *rig) {
	r.await(sandboxtest.IsReady)
	replicas, stopping := r.Cluster().Status.NodeSet("web").Target, r.leader()
	stopped := time.Now()
	require.NoError(r.b, r.kube.Core.Pods("kube-system").DeleteCollection(r.b.Context(), metav1.DeleteOptions{},
		metav1.ListOptions{LabelSelector: "app.kubernetes.io/name=lotse-agent", FieldSelector: "spec.nodeName=" + stopping.node}))
	r.Await("the leader to stop", func() error {
		if _, err := os.Stat(stopping.proc); err == nil {
			return errors.New("it runs")
		}
		return nil
	})
	r.scale(web, replicas+1)
	report("leader stopped cleanly, to the next one's first order", r.firstCall("POST /servers", stopped), 2, "s")

	// Its server loses power, because a killed process is restarted, and need not wait for its own Lease.
	victim, killed := r.leader().node, time.Now()
	r.Fault(cloud.Fault{Kind: cloud.PowerOff, Server: victim})
	report("leader killed, to the next one's first repair", r.firstCall("POST /servers/*/actions/poweron", killed), 20, "s")
}

func restore(r *rig) {
	for _, loss := range []struct {
		what      string
		destroyed int
	}{{"2 of 3 API servers destroyed, `lotse restore` to Ready", 2}, {"  all 3, from a worker's copy", 3}} {
		var members []string
		r.await(func(cluster *model.Cluster) bool {
			members = nil
			for _, n := range cluster.Status.NodeSet("api").Nodes {
				if n.InService() {
					members = append(members, n.Name)
				}
			}
			return sandboxtest.IsReady(cluster) && len(members) == 3
		})
		r.Lotse("backup") // An older snapshot may lack the workers of another row, and would wait for a resume.
		for _, name := range members[:loss.destroyed] {
			r.Fault(cloud.Fault{Kind: cloud.Destroy, Server: name})
		}
		began := time.Now()
		require.Contains(r.b, r.Lotse("restore", "--cluster", clusterName, "--yes"), "restored and Ready")
		report(loss.what, time.Since(began).Seconds(), boots(2.5), "s")
	}
}
