//go:build e2e

package e2e

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	coreclient "k8s.io/client-go/kubernetes/typed/core/v1"
	"sigs.k8s.io/yaml"

	"github.com/lotse-k8s/lotse/internal/keys"
	"github.com/lotse-k8s/lotse/internal/sandbox/cloudtest"
	"github.com/lotse-k8s/lotse/internal/sandbox/kubetest"
	"github.com/lotse-k8s/lotse/internal/sandbox/sandboxtest"
	"github.com/lotse-k8s/lotse/label"
)

// BenchmarkIdleLeader measures the real binary on a real API server. The Nodes and pods
// are objects alone, and the cluster is paused, so its passes observe and conclude but plan nothing.
func BenchmarkIdleLeader(b *testing.B) {
	for _, size := range []struct{ nodes, pods int }{{100, 3000}, {1000, 10000}} {
		b.Run(fmt.Sprintf("nodes=%d,pods=%d", size.nodes, size.pods), func(b *testing.B) {
			api, cloud, key := kubetest.Start(b), cloudtest.Start(b), keys.Generate()
			fillCluster(b, api, cloud, key, size.nodes, size.pods)
			leader := startLeader(b, api, cloud)
			leader.awaitPasses(b, 2)
			require.InDelta(b, size.nodes, leader.metric(`lotse_nodes{phase="active",set="web"}`), 0)

			passes := leader.metric("lotse_pass_duration_seconds_count")
			spent, cpu, since := leader.metric("lotse_pass_duration_seconds_sum"), leader.metric("process_cpu_seconds_total"), time.Now()
			time.Sleep(30 * time.Second)
			passes = leader.metric("lotse_pass_duration_seconds_count") - passes
			b.ReportMetric(100*(leader.metric("process_cpu_seconds_total")-cpu)/time.Since(since).Seconds(), "%core")
			b.ReportMetric(1000*(leader.metric("lotse_pass_duration_seconds_sum")-spent)/passes, "ms/pass")
			for field, unit := range map[string]string{"VmRSS": "MiB-resident", "RssAnon": "MiB-private", "VmHWM": "MiB-peak"} {
				b.ReportMetric(leader.memory(b, field), unit)
			}
			b.ReportMetric(0, "ns/op")
		})
	}
}

const typicalPod = `
metadata:
  labels: {app.kubernetes.io/name: shop, app.kubernetes.io/instance: shop-production, pod-template-hash: 7d9c6b5f4d}
  annotations: {prometheus.io/scrape: "true", checksum/config: 9f86d081884c7d659a2feaa0c55ad015a3bf4f1b2b0b822cd15d6c15b0f00a08}
  ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: shop-7d9c6b5f4d, uid: "1", controller: true}]
spec:
  containers:
    - name: shop
      image: registry.example.com/shop:1.2.3
      env: [{name: DATABASE_HOST, value: db.default.svc}, {name: LOG_LEVEL, value: info}]
      ports: [{containerPort: 8080}]
      resources: {requests: {cpu: 10m, memory: 64Mi}}
      readinessProbe: {httpGet: {path: /ready, port: 8080}}
      volumeMounts: [{name: config, mountPath: /config}]
  volumes: [{name: config, configMap: {name: shop}}]
`

func fillCluster(b *testing.B, api *kubetest.API, cloud *cloudtest.Cloud, key keys.Recovery, nodes, pods int) {
	ctx, core := context.Background(), coreclient.NewForConfigOrDie(api.Admin)
	nodeName := func(i int) string { return fmt.Sprint("prod-web-", 1+i%nodes) }
	var pod corev1.Pod
	require.NoError(b, yaml.UnmarshalStrict([]byte(typicalPod), &pod))
	var group errgroup.Group
	group.SetLimit(16)
	for i := range nodes {
		group.Go(func() error {
			made, _, err := cloud.Console.Server.Create(ctx, hcloud.ServerCreateOpts{
				Name: nodeName(i), ServerType: &hcloud.ServerType{Name: "cx23"}, Image: &hcloud.Image{Name: "ubuntu-24.04"},
				Labels: map[string]string{label.ClusterID: key.ClusterID(), label.NodeSet: "web", label.Node: nodeName(i)},
			})
			if err == nil {
				_, err = core.Nodes().Create(ctx, &corev1.Node{
					ObjectMeta: metav1.ObjectMeta{Name: nodeName(i), Finalizers: []string{label.Finalizer}},
					Spec:       corev1.NodeSpec{ProviderID: fmt.Sprint("hcloud://", made.Server.ID)},
					Status:     corev1.NodeStatus{Conditions: []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}}},
				}, metav1.CreateOptions{})
			}
			return err
		})
	}
	for i := range pods {
		group.Go(func() error {
			pod := pod.DeepCopy()
			pod.Name, pod.Spec.NodeName = fmt.Sprint("shop-7d9c6b5f4d-", i), nodeName(i)
			_, err := core.Pods("default").Create(ctx, pod, metav1.CreateOptions{})
			return err
		})
	}
	require.NoError(b, group.Wait())
	api.Apply(b, fmt.Sprintf(`
{apiVersion: v1, kind: Secret, metadata: {name: hcloud, namespace: kube-system}, stringData: {token: %q}}
---
{apiVersion: v1, kind: Secret, metadata: {name: lotse, namespace: kube-system}, stringData: {name: prod, recovery-key: %s,
  network-mode: mesh, ip-range: 10.0.0.0/16, pod-range: 10.128.0.0/13, service-range: 10.43.0.0/16}}
---
{apiVersion: lotse.dev/v1, kind: Cluster, metadata: {name: prod}, spec: {paused: true, network: {mode: mesh, podRange: 10.128.0.0/13}, nodeSets: [
  {name: api, apiServer: true, serverType: cx23, locations: [fsn1], replicas: 1},
  {name: web, serverType: cx23, locations: [fsn1], replicas: %d}]}}`, cloud.Token, key.Reveal(), nodes-1))
}

// leaderProcess is `lotse agent`.
type leaderProcess struct {
	pid     int
	address string
}

func startLeader(b *testing.B, api *kubetest.API, cloud *cloudtest.Cloud) leaderProcess {
	kubeconfig := filepath.Join(b.TempDir(), "kubeconfig")
	require.NoError(b, os.WriteFile(kubeconfig, fmt.Appendf(nil, `{current-context: c, contexts: [{name: c, context: {cluster: c, user: c}}],
  clusters: [{name: c, cluster: {server: %q, certificate-authority: %q}}], users: [{name: c, user: {token: %q}}]}`,
		api.Agent.Host, api.Agent.CAFile, api.Agent.BearerToken), 0o600))
	free, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(b, err)
	require.NoError(b, free.Close())

	agent := exec.Command(sandboxtest.Binary(b), "agent", "--log-level=error")
	agent.Env, agent.Stderr = []string{"NODE_NAME=prod-api-1", "KUBECONFIG=" + kubeconfig, "LOTSE_LISTEN=" + free.Addr().String()}, os.Stderr
	for _, name := range []string{"HCLOUD_ENDPOINT", "LOTSE_K3S_CHANNEL_URL", "LOTSE_K3S_DOWNLOAD_URL"} {
		require.NotEmpty(b, cloud.Getenv(name))
		agent.Env = append(agent.Env, name+"="+cloud.Getenv(name))
	}
	require.NoError(b, agent.Start())
	b.Cleanup(func() { _ = agent.Process.Signal(os.Interrupt); require.NoError(b, agent.Wait()) })
	return leaderProcess{pid: agent.Process.Pid, address: free.Addr().String()}
}

// metric is 0 for a series that is not there yet.
func (p leaderProcess) metric(series string) float64 {
	response, err := http.Get("http://" + p.address + "/metrics")
	if err != nil {
		return 0
	}
	defer response.Body.Close()
	text, _ := io.ReadAll(response.Body)
	_, rest, _ := strings.Cut(string(text), "\n"+series+" ")
	line, _, _ := strings.Cut(rest, "\n")
	value, _ := strconv.ParseFloat(line, 64)
	return value
}

func (p leaderProcess) awaitPasses(b *testing.B, count float64) {
	require.Eventually(b, func() bool { return p.metric(`lotse_passes_total{result="ok"}`) >= count }, 2*time.Minute, 200*time.Millisecond)
}

func (p leaderProcess) memory(b *testing.B, field string) float64 {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", p.pid))
	require.NoError(b, err)
	kibibytes, err := strconv.ParseFloat(string(regexp.MustCompile(field + `:\s+(\d+)`).FindSubmatch(status)[1]), 64)
	require.NoError(b, err)
	return kibibytes / 1024
}
