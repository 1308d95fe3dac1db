//go:build e2e

package e2e

import (
	"errors"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lotse-k8s/lotse/internal/sandbox/cloudtest"
	"github.com/lotse-k8s/lotse/internal/sandbox/sandboxtest"
)

func TestLongDemoHealsAWorkerAndTheFirstAPIServer(t *testing.T) {
	t.Parallel()
	s := sandboxtest.Prepare(t)
	usersOwn := cloudtest.Start(t)
	result := s.With("HCLOUD_TOKEN="+usersOwn.Token, "HCLOUD_ENDPOINT="+usersOwn.Endpoint()).Run("demo", "--keep")
	s.Attach()
	require.Zero(t, result.Code, result.Stderr)
	assert.Empty(t, usersOwn.Requests(), "the demo must not touch the user's project")
	assert.Contains(t, result.Stderr, "demo-worker-5 ", "the set grew")
	assert.Len(t, s.Requests().Matching("POST /servers"), 10, "6 at first, 2 to grow and 2 to heal")

	var names []string
	for _, server := range s.Servers() {
		names = append(names, server.Name)
	}
	assert.Len(t, names, 6)
	assert.Subset(t, names, []string{"demo-api-4", "demo-worker-6"})
	assert.NotContains(t, names, "demo-api-1")
	assert.ElementsMatch(t, names, strings.Fields(s.Kubectl("get", "nodes", "-o", "jsonpath={.items[*].metadata.name}")))

	s.Lotse("delete", "demo", "--yes")
	assert.Empty(t, s.Servers())
	requests := s.Requests()
	t.Run("the whole run fits Hetzner's OpenAPI document", func(t *testing.T) { cloudtest.CheckOpenAPI(t, requests) })
}

func TestLongDemoLeavesNothingAfterCtrlC(t *testing.T) {
	t.Parallel()
	s := sandboxtest.Prepare(t)
	demo := s.With("TMPDIR=" + string(s.Dir)).Command("demo")
	require.NoError(t, demo.Start())
	s.Await("a control plane", func() error {
		if running := strings.Join(sandboxtest.Processes(s.Dir), "\n"); !strings.Contains(running, "kube-apiserver") {
			return errors.New(running)
		}
		return nil
	})
	require.NoError(t, demo.Process.Signal(os.Interrupt))
	require.EqualError(t, demo.Wait(), "exit status 1")
	assert.Empty(t, sandboxtest.Processes(s.Dir))
	left, err := os.ReadDir(string(s.Dir))
	require.NoError(t, err)
	assert.Empty(t, left)
}
