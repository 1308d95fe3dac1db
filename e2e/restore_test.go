//go:build e2e

package e2e

import (
	"bytes"
	"compress/bzip2"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/lotse-k8s/lotse/internal/externalgrpc/scalertest"
	"github.com/lotse-k8s/lotse/internal/keys"
	"github.com/lotse-k8s/lotse/internal/sandbox/cloud"
	"github.com/lotse-k8s/lotse/internal/sandbox/sandboxtest"
	"github.com/lotse-k8s/lotse/internal/snapshots/s3test"
	"github.com/lotse-k8s/lotse/label"
	"github.com/lotse-k8s/lotse/model"
)

const backedUpCluster = `
apiVersion: lotse.dev/v1
kind: Cluster
metadata: {name: prod, labels: {tier: gold}, annotations: {owner: ops}}
spec:
  versions: {kubernetes: v1.35}
  nodeSets:
    - {name: api, apiServer: true, serverType: cx23, replicas: 3, locations: [fsn1]}
    - {name: web, serverType: cx23, replicas: 1, locations: [fsn1]}
`

// The subtests tell one story, in order.
func TestLongRestoreAfterLosingAllAPIServersAndTheLaptop(t *testing.T) {
	t.Parallel()
	s3 := s3test.Start(t)
	s := sandboxtest.Start(t, "--service", s3.Client.EndpointURL().Host)
	ownCA := string(scalertest.NewAuthority(t).Secret["ca.crt"])
	require.NotEmpty(t, ownCA)
	s.With("LOTSE_CA=" + ownCA).Create(backedUpCluster)
	key, err := keys.Load(s.Getenv("LOTSE_HOME"), "prod")
	require.NoError(t, err)
	keyFile, folder := s.WriteFile("prod.key", key.Reveal()), "lotse/"+key.ClusterID()+"/"
	download := filepath.Join(t.TempDir(), "prod.db")
	newLaptop := s.With("LOTSE_HOME="+t.TempDir(), "KUBECONFIG="+filepath.Join(t.TempDir(), "config"),
		"AWS_ENDPOINT_URL="+s3.Endpoint, "AWS_ACCESS_KEY_ID="+s3test.AccessKey, "AWS_SECRET_ACCESS_KEY="+s3test.SecretKey)
	step := func(name string, test func(t *testing.T, s *sandboxtest.Sandbox)) {
		require.True(t, t.Run(name, func(t *testing.T) { test(t, s.For(t)) }))
	}

	step("an edit of spec.backup starts snapshots and replaces no node", func(t *testing.T, s *sandboxtest.Sandbox) {
		s.Edit(func(c *model.Cluster) { c.Spec.Backup = model.BackupSpec{S3SecretName: "s3", Retention: 2} })
		s.AwaitCluster("a warning", func(c *model.Cluster) bool {
			warning := meta.FindStatusCondition(c.Status.Conditions, model.ConditionWarning)
			return warning != nil && strings.Contains(warning.Message, `secrets "s3" not found`)
		})
		_, err := s.Kube().Core.Secrets("kube-system").Create(t.Context(),
			&corev1.Secret{ObjectMeta: metav1.ObjectMeta{Name: "s3"}, Data: s3.Secret("lotse")}, metav1.CreateOptions{})
		require.NoError(t, err)
		s.Lotse("backup")
		s.Lotse("backup")
		s.Kubectl("create", "configmap", "before", "--from-literal=says=kept")
		s.Kubectl("run", "watcher", "--image=watcher", `--overrides={"spec": {"nodeName": "prod-web-1"}}`)
		s.Kubectl("wait", "--for=condition=Ready", "pod/watcher")
		newest := s.Lotse("backup")

		status := s.AwaitCluster("pruning", func(c *model.Cluster) bool { return c.Status.Backup.Count == 2 }).Status.Backup
		assert.Equal(t, "s3://backups/"+folder+status.Newest+"\n", newest)
		files := s3.Files(t, folder)
		require.Len(t, files, 2)
		assert.Equal(t, status.Newest, files[1])
		assert.Len(t, s.Requests().Matching("POST /servers"), 4)
	})

	step("a download has its spec and release beside it", func(t *testing.T, s *sandboxtest.Sandbox) {
		s.Kubectl("patch", "cluster", "prod", "--type=merge", "-p", `{"metadata": {"labels": {"team": "shop"}}, "spec": {"repair": {"unhealthyAfter": "9m"}}}`)
		namesake := t.TempDir()
		require.NoError(t, keys.Save(namesake, "prod", keys.Generate()))
		s.With("LOTSE_HOME="+namesake).Lotse("backup", "--download", download) // The key is the connected cluster's.
		notes, err := os.ReadFile(download + ".yaml")
		require.NoError(t, err)
		assert.Contains(t, string(notes), label.SnapshotVersion+": v1.35.")
		assert.Contains(t, string(notes), "s3SecretName: s3")
		assert.Contains(t, s.Run("backup", "--download", download).Stderr, "exists already")
	})

	step("a damaged snapshot, a wrong key or no answer changes nothing", func(t *testing.T, s *sandboxtest.Sandbox) {
		whole, err := os.ReadFile(download)
		require.NoError(t, err)
		wrongKey, writes := s.WriteFile("wrong.key", keys.Generate().Reveal()), len(s.Requests().Writes())
		for want, args := range map[string][]string{
			"the snapshot is damaged":     {s.WriteFile("cut.db", string(whole[:len(whole)/2])), "--key", keyFile, "--yes"},
			"does not open this snapshot": {download, "--key", wrongKey, "--yes"},
			"has no snapshot":             {"s3://backups/lotse", "--key", wrongKey, "--yes"},
			"add --yes":                   {download, "--key", keyFile},
		} {
			result := newLaptop.For(t).Run(append([]string{"restore"}, args...)...)
			assert.Equal(t, 2, result.Code, want)
			assert.Contains(t, result.Stderr, want)
		}
		assert.Len(t, s.Requests().Writes(), writes)
		assert.NoFileExists(t, keys.Path(newLaptop.Getenv("LOTSE_HOME"), "prod"))
	})

	step("a restore that cannot buy a server powers none off", func(t *testing.T, s *sandboxtest.Sandbox) {
		before := serverStates(s)
		s.Fault(cloud.Fault{Kind: cloud.ServerLimit, Limit: len(before)})
		result := s.Run("restore", download, "--key", keyFile, "--yes")
		s.Fault(cloud.Fault{Kind: cloud.ServerLimit})
		assert.Equal(t, 1, result.Code)
		assert.Contains(t, result.Stderr, "a restore needs room for one more server")
		assert.Equal(t, before, serverStates(s))
		assert.Empty(t, s.Requests().Matching("POST /servers/*/actions/poweroff"))
	})

	s.Kubectl("create", "configmap", "after")
	s.Lotse("scale", "web", "2", "--wait")
	address := s.Cluster().Status.APIEndpoint
	s.Fault(cloud.Fault{Kind: cloud.Destroy, Server: "prod-api-1"})
	s.Fault(cloud.Fault{Kind: cloud.Destroy, Server: "prod-api-2"})
	s.Fault(cloud.Fault{Kind: cloud.Hang, Server: "prod-api-3"})

	step("the cluster returns at its address, held, and deletes no newer server", func(t *testing.T, s *sandboxtest.Sandbox) {
		restore := []string{"restore", "s3://backups/lotse", "--key", keyFile, "--yes", "--timeout", "2m"}
		var told strings.Builder
		colleague := newLaptop.For(t).With("LOTSE_HOME="+t.TempDir(), "KUBECONFIG="+filepath.Join(t.TempDir(), "config")).Command(restore...)
		colleague.Stderr = &told
		require.NoError(t, colleague.Start())
		newLaptop.For(t).Lotse(restore...)
		require.NoError(t, colleague.Wait(), &told)
		held := s.AwaitCluster("the hold, through the old kubeconfig", func(c *model.Cluster) bool {
			stalled := meta.FindStatusCondition(c.Status.Conditions, model.ConditionStalled)
			newer, _ := c.Status.Node("prod-web-2")
			return stalled != nil && stalled.Reason == "Restored" && newer != nil
		})
		assert.Equal(t, address, held.Status.APIEndpoint)
		assert.Equal(t, "v1.35", held.Spec.Versions.Kubernetes)
		assert.Equal(t, "kept", s.Kubectl("get", "configmap", "before", "-o", "jsonpath={.data.says}"))
		assert.Empty(t, s.Kubectl("get", "configmap", "after", "--ignore-not-found"))
		s.Kubectl("wait", "--for=jsonpath={.status.containerStatuses[0].restartCount}=1", "pod/watcher") // It may have seen "after".
		assert.Equal(t, ownCA, s.Kubectl("-n", "kube-system", "get", "configmap", "lotse", "-o", "jsonpath={.data.LOTSE_CA}"), "this laptop has none")

		assert.Contains(t, s.Run("backup", "--timeout", "2s").Stderr, "has not answered", "a held agent leaves the bucket alone")

		plan := newLaptop.For(t).Run("resume")
		assert.Equal(t, 2, plan.Code, "nobody has agreed")
		assert.Contains(t, plan.Stdout, "prod-api-3")
		states := serverStates(s)
		assert.Len(t, states, 4, "two restores at once buy one server")
		assert.Equal(t, hcloud.ServerStatusOff, states["prod-api-3"])
		assert.Equal(t, hcloud.ServerStatusRunning, states["prod-web-2"])
	})

	step("once resumed it rebuilds its control plane and keeps its workers", func(t *testing.T, s *sandboxtest.Sandbox) {
		latest := &model.Cluster{TypeMeta: metav1.TypeMeta{APIVersion: "lotse.dev/v1", Kind: model.Kind}, Spec: s.Cluster().Spec}
		latest.Name, latest.Spec.NodeSet("web").Replicas = "prod", new(int32(2))
		file, err := json.Marshal(latest)
		require.NoError(t, err)
		assert.Contains(t, s.Lotse("apply", "-f", s.WriteFile("latest.json", string(file)), "--yes"), "is held after its restore")
		newLaptop.For(t).Lotse("resume", "--yes")
		ready := s.AwaitReady()
		assert.Equal(t, "5/5", ready.Status.Nodes)
		assert.True(t, strings.HasPrefix(ready.Status.Versions.Current, "v1.35."), ready.Status.Versions.Current)
		states := serverStates(s)
		assert.Len(t, states, 5)
		for i := 1; i <= 2; i++ {
			assert.Contains(t, states, fmt.Sprint("prod-web-", i))
		}
		assert.NotContains(t, states, "prod-api-3")
		assert.Empty(t, s.Requests().Where(func(r cloud.Request) bool { return strings.HasSuffix(r.Path, "/poweron") }))
		assert.Contains(t, newLaptop.For(t).Run("resume").Stderr, "nothing to resume")
		s.Lotse("backup")
	})

	step("with every server lost, the token and the key lead to the bucket", func(t *testing.T, s *sandboxtest.Sandbox) {
		s.Kubectl("create", "configmap", "in-the-bucket")
		s.Lotse("backup")
		s3.Put(t, folder+"prod-20990101T000000Z.db.gz.age", []byte("planted"))
		s3.Put(t, folder+time.Now().UTC().Add(time.Minute).Format("prod-20060102T150405Z.db"), readFile(t, download))
		s.Fault(cloud.Fault{Kind: cloud.Destroy, Server: "prod-*"})
		result := s.With("LOTSE_HOME="+t.TempDir()).Run("restore", "--key", keyFile, "--yes", "--timeout", "3m")
		require.Contains(t, result.Stdout, "prod is restored and Ready: 5/5 nodes", result.Stderr)
		assert.Contains(t, result.Stderr, "not sealed")
		s.Kubectl("get", "configmap", "in-the-bucket")
		for _, request := range s.Requests() {
			assert.NotContains(t, request.Body, s3test.SecretKey)
		}
	})

	step("a deleted cluster returns from a file, with another spec", func(t *testing.T, s *sandboxtest.Sandbox) {
		s.Lotse("delete", "prod", "--yes")
		smaller := strings.NewReplacer("replicas: 3", "replicas: 1", "replicas: 1", "replicas: 0", "cx23", "cx33").Replace(backedUpCluster)
		s.Lotse("restore", download, "--key", keyFile, "-f", s.WriteFile("smaller.yaml", smaller), "--yes", "--hold", "--timeout", "2m")
		restored := s.Cluster()
		assert.Empty(t, restored.Spec.Backup.S3SecretName, "nothing of the snapshot's spec is left")
		assert.NotEqual(t, 9*time.Minute, restored.Spec.Repair.UnhealthyAfter.Duration)
		assert.Equal(t, []string{"shop", "gold", "ops"}, []string{restored.Labels["team"], restored.Labels["tier"], restored.Annotations["owner"]})
		s.Lotse("resume", "--yes")
		assert.Equal(t, "1/1", s.AwaitReady().Status.Nodes)
		assert.Equal(t, "kept", s.Kubectl("get", "configmap", "before", "-o", "jsonpath={.data.says}"))
		require.Len(t, s.Servers(), 1)
		assert.Equal(t, "cx33", s.Servers()[0].ServerType.Name)
	})
}

// The files in testdata/first-release are what that release's create and backup --download left, in its sandbox.
func TestLongASnapshotOfTheFirstReleaseRestores(t *testing.T) {
	t.Parallel()
	const keyFile = "testdata/first-release/first.key"
	key, err := keys.ReadFile(keyFile)
	require.NoError(t, err)
	snapshot, err := io.ReadAll(bzip2.NewReader(bytes.NewReader(readFile(t, "testdata/first-release/first.db.bz2"))))
	require.NoError(t, err)
	s3 := s3test.Start(t)
	stored := "lotse/" + key.ClusterID() + "/first-20261231T060000Z.db"
	s3.Put(t, stored, snapshot)
	s3.Put(t, stored+".yaml", readFile(t, "testdata/first-release/first.db.yaml"))
	s := sandboxtest.Start(t, "--service", s3.Client.EndpointURL().Host).
		With("AWS_ENDPOINT_URL="+s3.Endpoint, "AWS_ACCESS_KEY_ID="+s3test.AccessKey, "AWS_SECRET_ACCESS_KEY="+s3test.SecretKey)

	for _, source := range []string{s.WriteFile("first.db", string(snapshot)), "s3://backups/lotse"} {
		result := s.Run("restore", source, "--key", keyFile, "--yes", "--timeout", "3m")
		require.Contains(t, result.Stdout, "first is restored and Ready: 2/2 nodes", result.Stderr)
		assert.Equal(t, "kept", s.Kubectl("get", "secret", "heirloom", "-o", "go-template={{.data.says | base64decode}}"))
		s.Lotse("delete", "first", "--yes")
	}
}

func readFile(t *testing.T, path string) []byte {
	t.Helper()
	content, err := os.ReadFile(path)
	require.NoError(t, err)
	return content
}

func serverStates(s *sandboxtest.Sandbox) map[string]hcloud.ServerStatus {
	states := map[string]hcloud.ServerStatus{}
	for _, server := range s.Servers() {
		states[server.Name] = server.Status
	}
	return states
}
