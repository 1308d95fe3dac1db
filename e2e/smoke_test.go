//go:build e2e

package e2e

import (
	"errors"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lotse-k8s/lotse/internal/sandbox/sandboxtest"
)

// The run that passes is a step of .ci/run.
func TestLongSmokeLeavesNothingHoweverItEnds(t *testing.T) {
	t.Parallel()
	s := sandboxtest.Start(t, "--server-limit", "5")
	program := filepath.Join(t.TempDir(), "smoke")
	output, err := exec.Command("go", "build", "-o", program, "./smoke").CombinedOutput()
	require.NoError(t, err, string(output))
	smoke := func(answer string) *exec.Cmd {
		command := s.Command("-no-traffic", "-lotse", sandboxtest.Binary(t)) // for its settings and its time limit
		command.Path, command.Stdin = program, strings.NewReader(answer)
		return command
	}

	t.Run("it names the cost, and buys nothing without a yes", func(t *testing.T) {
		result := s.For(t).Finish(smoke(""))
		assert.Equal(t, 1, result.Code)
		assert.Regexp(t, `about 0\.\d\d EUR`, result.Stderr)
		assert.Empty(t, s.Requests().Writes())
	})
	t.Run("after a failure", func(t *testing.T) {
		s.Lotse("sandbox", "fault", "server-limit", "1")
		defer s.Lotse("sandbox", "fault", "server-limit", "5")
		result := s.For(t).Finish(smoke("y\n"))
		assert.Equal(t, 1, result.Code)
		assert.Contains(t, result.Stderr, `"Create 1 API server and 1 worker" failed`)
		assert.Contains(t, result.Stdout, "Nothing is left")
		assert.Empty(t, s.Servers())
	})
	t.Run("after Ctrl-C, again and again", func(t *testing.T) {
		var stdout strings.Builder
		command := smoke("y\n")
		command.Stdout, command.Stderr, command.SysProcAttr = &stdout, t.Output(), &syscall.SysProcAttr{Setpgid: true}
		require.NoError(t, command.Start())
		// As a terminal does, it signals the whole group.
		ctrlC := func() { _ = syscall.Kill(-command.Process.Pid, syscall.SIGINT) }
		defer ctrlC()
		s.For(t).Await("a volume and the Service's load balancer", func() error {
			if r := s.Requests(); len(r.Matching("POST /volumes")) == 0 || len(r.Matching("POST /load_balancers")) < 2 {
				return errors.New("not both are bought")
			}
			return nil
		})
		s.For(t).Await("the servers' deletion", func() error {
			if ctrlC(); len(s.Servers()) > 0 {
				return errors.New("some are left")
			}
			return nil
		})
		require.EqualError(t, command.Wait(), "exit status 1")
		assert.Contains(t, stdout.String(), "Nothing is left")
		volumes, err := s.Console.Volume.All(t.Context())
		require.NoError(t, err)
		assert.Empty(t, volumes)
	})
}
