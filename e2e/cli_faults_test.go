//go:build e2e

package e2e

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/api/meta"

	"github.com/lotse-k8s/lotse/internal/sandbox/cloud"
	"github.com/lotse-k8s/lotse/internal/sandbox/cloudtest"
	"github.com/lotse-k8s/lotse/internal/sandbox/sandboxtest"
	"github.com/lotse-k8s/lotse/model"
)

const fallbackCluster = `
apiVersion: lotse.dev/v1
kind: Cluster
metadata: {name: shop}
spec:
  nodeSets:
    - {name: api, apiServer: true, serverType: cx23, fallbackServerTypes: [cpx22], replicas: 1, locations: [fsn1, hel1]}
    - {name: web, serverType: cx33, replicas: 2, locations: [nbg1]}
`

const serviceAndVolume = `
{apiVersion: v1, kind: Service, metadata: {name: db}, spec: {type: LoadBalancer, ports: [{port: 5432}]}}
---
{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: data},
 spec: {storageClassName: hcloud-volumes, accessModes: [ReadWriteOnce], resources: {requests: {storage: 20Gi}}}}
---
{apiVersion: v1, kind: Pod, metadata: {name: db}, spec: {
 containers: [{name: db, image: db}], volumes: [{name: data, persistentVolumeClaim: {claimName: data}}]}}
`

func accepted(requests cloudtest.Requests) cloudtest.Requests {
	return requests.Writes().Where(func(r cloud.Request) bool { return r.Status < 400 })
}

// killAtEachStep runs a command again and again, and kills it as soon as it changes something
// at Hetzner or says one of the milestones for the first time. It returns the run that ended by itself.
func killAtEachStep(t *testing.T, s *sandboxtest.Sandbox, milestones []string, args ...string) (last sandboxtest.Result, kills int) {
	for ; kills < 60; kills++ {
		path := filepath.Join(t.TempDir(), "output")
		output, err := os.Create(path)
		require.NoError(t, err)
		printed := func() string { text, _ := os.ReadFile(path); return string(text) }
		command, before := s.Command(args...), len(accepted(s.Requests()))
		command.Stdout, command.Stderr = output, output
		require.NoError(t, command.Start())
		ended := make(chan error, 1)
		go func() { ended <- errors.Join(command.Wait(), output.Close()) }()
		for len(ended) == 0 && len(accepted(s.Requests())) == before {
			if len(milestones) > 0 && strings.Contains(printed(), milestones[0]) {
				milestones = milestones[1:]
				break
			}
			time.Sleep(5 * time.Millisecond)
		}
		_ = command.Process.Kill() // It may have ended.
		if <-ended; command.ProcessState.Exited() {
			return sandboxtest.Result{Stdout: printed(), Code: command.ProcessState.ExitCode()}, kills
		}
	}
	require.FailNow(t, "the command keeps changing things")
	return last, kills
}

func TestLongCreateAndDeleteKilledAtEachStep(t *testing.T) {
	t.Parallel()
	s := sandboxtest.Start(t)
	s.Fault(cloud.Fault{Kind: cloud.LostReply, Method: "POST", Path: "/servers", Count: 1})
	milestones := []string{"recovery key is in", "installing", "Waiting for k3s", "is now current"}
	created, kills := killAtEachStep(t, s, milestones, "create", "--yes", "-f", s.WriteFile("shop.yaml", fallbackCluster))
	require.Zero(t, created.Code, created.Stdout)
	t.Logf("create was killed %d times", kills)
	assert.GreaterOrEqual(t, kills, 2)

	assert.Equal(t, []string{"shop-api-1", "shop-web-1", "shop-web-2"}, serverNames(s))
	assert.Len(t, accepted(s.Requests().Matching("POST /servers")), 3)
	assert.Len(t, accepted(s.Requests().Matching("POST /networks")), 1)
	assert.Len(t, accepted(s.Requests().Matching("POST /load_balancers")), 1)
	assert.Equal(t, 1, strings.Count(s.Logs()["sandbox.log"], "control plane started"))

	s.Apply(serviceAndVolume)
	s.Kubectl("wait", "--timeout=2m", "--for=condition=Ready", "pod/db")
	s.Kubectl("wait", "--timeout=2m", "--for=jsonpath={.status.loadBalancer.ingress}", "service/db")
	deleted, kills := killAtEachStep(t, s, nil, "delete", "shop", "--yes")
	require.Zero(t, deleted.Code, deleted.Stdout)
	assert.GreaterOrEqual(t, kills, 2)
	assert.Regexp(t, `pvc-\S+ .* 20 GB .* 1\.00 EUR a month`, deleted.Stdout)
	assert.Len(t, accepted(s.Requests().Matching("POST /servers")), 3, "the agent buys nothing more")
	assert.Empty(t, s.Lotse("list"))
	balancers, err := s.Console.LoadBalancer.All(t.Context())
	require.NoError(t, err)
	assert.Empty(t, balancers)
	volumes, err := s.Console.Volume.All(t.Context())
	require.NoError(t, err)
	assert.Len(t, volumes, 1)
}

func TestLongCreateBeyondTheQuotaStallsAndNamesIt(t *testing.T) {
	t.Parallel()
	s := sandboxtest.Start(t, "--server-limit", "5")
	s.Fault(cloud.Fault{Kind: cloud.SoldOut, Location: "fsn1"})
	file := s.WriteFile("shop.yaml", strings.Replace(fallbackCluster, "replicas: 2", "replicas: 5", 1))
	created := s.Run("create", "--yes", "-f", file)
	assert.Equal(t, 1, created.Code)
	assert.Contains(t, created.Stderr, "QuotaReached")
	assert.Len(t, s.Servers(), 5)
	first := s.Servers()[0]
	assert.Equal(t, "shop-api-1 cx23 hel1", first.Name+" "+first.ServerType.Name+" "+first.Location.Name)
	conditions := s.Cluster().Status.Conditions
	assert.Equal(t, "QuotaReached", meta.FindStatusCondition(conditions, model.ConditionStalled).Reason)
	assert.Nil(t, meta.FindStatusCondition(conditions, model.ConditionBraked), "it is no rate limit and no lack of stock")

	s.Lotse("scale", "web", "4", "--wait")
}

func TestLongCreateGivesTheOthersBackWhenTheFirstServerFails(t *testing.T) {
	t.Parallel()
	s := sandboxtest.Start(t)
	s.Fault(cloud.Fault{Kind: cloud.SoldOut, ServerType: "cx23"})
	s.Fault(cloud.Fault{Kind: cloud.RefusedDownload, Server: "shop-api-*", Status: 403})
	file := s.WriteFile("shop.yaml", strings.Replace(fallbackCluster, "spec:", "spec:\n  repair: {joinTimeout: 12s}", 1))
	failed := s.Run("create", "--yes", "-f", file)
	assert.Equal(t, 1, failed.Code)
	assert.Contains(t, failed.Stderr, "403")
	s.Await("the workers to go", func() error {
		if names := serverNames(s); slices.ContainsFunc(names, func(name string) bool { return strings.Contains(name, "web") }) {
			return errors.New(strings.Join(names, ", "))
		}
		return nil
	})

	s.Clear(cloud.RefusedDownload)
	s.Create(fallbackCluster)
	require.Len(t, s.Servers(), 3)
	assert.Equal(t, "cpx22", s.Servers()[0].ServerType.Name, "the first server takes the fallback type")
}
