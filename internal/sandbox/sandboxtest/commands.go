package sandboxtest

import (
	"context"
	"errors"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"github.com/stretchr/testify/require"
)

// commandLimit ends a command that hangs, so that the test can still explain and clean up.
const commandLimit = 5 * time.Minute

// Result is how a command ended.
type Result struct {
	Stdout, Stderr string
	Code           int
}

// Command prepares a run of lotse, for a test that signals it or reads along.
func (s *Sandbox) Command(args ...string) *exec.Cmd {
	s.t.Helper()
	return s.command(Binary(s.t), args)
}

// KubectlCommand prepares a run of kubectl.
func (s *Sandbox) KubectlCommand(args ...string) *exec.Cmd {
	kubectl := filepath.Join(filepath.SplitList(s.Getenv("PATH"))[0], "kubectl")
	return s.command(kubectl, append([]string{"--cache-dir", filepath.Join(string(s.Dir), "kubectl-cache")}, args...))
}

func (s *Sandbox) command(program string, args []string) *exec.Cmd {
	ctx, cancel := context.WithTimeout(context.Background(), commandLimit)
	s.t.Cleanup(cancel)
	command := exec.CommandContext(ctx, program, args...)
	command.Env, command.WaitDelay = s.environ, time.Second
	return command
}

// Run runs lotse, which may fail.
func (s *Sandbox) Run(args ...string) Result {
	s.t.Helper()
	return s.Finish(s.Command(args...))
}

// Finish runs a prepared command, which may fail.
func (s *Sandbox) Finish(command *exec.Cmd) Result {
	s.t.Helper()
	var stdout, stderr strings.Builder
	command.Stdout, command.Stderr = &stdout, &stderr
	if err := command.Run(); !errors.As(err, new(*exec.ExitError)) {
		require.NoError(s.t, err)
	}
	return Result{stdout.String(), stderr.String(), command.ProcessState.ExitCode()}
}

func (s *Sandbox) succeed(command *exec.Cmd) string {
	s.t.Helper()
	result := s.Finish(command)
	require.Zero(s.t, result.Code, "%s\n%s%s", command, result.Stdout, result.Stderr)
	return result.Stdout
}

// Lotse runs lotse, which must succeed, and returns its stdout.
func (s *Sandbox) Lotse(args ...string) string {
	s.t.Helper()
	return s.succeed(s.Command(args...))
}

// Kubectl runs kubectl, which must succeed, and returns its stdout.
func (s *Sandbox) Kubectl(args ...string) string {
	s.t.Helper()
	return s.succeed(s.KubectlCommand(args...))
}

// Create creates the cluster that this YAML describes, and returns when it is Ready.
func (s *Sandbox) Create(cluster string) {
	s.t.Helper()
	s.Lotse("create", "--yes", "-f", s.WriteFile("cluster.yaml", cluster))
}

// Apply applies YAML with kubectl.
func (s *Sandbox) Apply(objects string) {
	s.t.Helper()
	command := s.KubectlCommand("apply", "-f", "-") // It would split a path at a comma in the test's name.
	command.Stdin = strings.NewReader(objects)
	s.succeed(command)
}
