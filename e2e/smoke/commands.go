//go:build unix

package main

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"time"
)

const (
	pollInterval = time.Second
	// graceLimit is how long an interrupted command may take to tidy up.
	graceLimit = 2 * time.Minute
)

// command runs in a process group of its own, where the terminal's Ctrl-C reaches it only through ctx.
func (c *check) command(ctx context.Context, program string, args ...string) *exec.Cmd {
	command := exec.CommandContext(ctx, program, args...)
	command.Env = append(os.Environ(), "LOTSE_HOME="+c.dir, "KUBECONFIG="+c.path("kubeconfig"), "KUBECACHEDIR="+c.path("cache"))
	command.Stdout, command.Stderr = progress{}, progress{}
	command.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	command.Cancel = func() error { return command.Process.Signal(os.Interrupt) }
	command.WaitDelay = graceLimit
	return command
}

// progress is stderr without its errors, so that a command goes on when nobody reads along any more.
type progress struct{}

func (progress) Write(text []byte) (int, error) {
	_, _ = os.Stderr.Write(text)
	return len(text), nil
}

func (c *check) lotse(ctx context.Context, args ...string) error {
	line := "lotse " + strings.Join(args, " ")
	say("$ %s", line)
	if err := c.command(ctx, c.program, args...).Run(); err != nil {
		return fmt.Errorf("%s: %w", line, err)
	}
	return nil
}

// kubectl returns what the command printed.
func (c *check) kubectl(ctx context.Context, input string, args ...string) (string, error) {
	var stdout, stderr strings.Builder
	command := c.command(ctx, "kubectl", append(args, "--request-timeout=30s")...)
	command.Stdin, command.Stdout, command.Stderr = strings.NewReader(input), &stdout, &stderr
	if err := command.Run(); err != nil {
		return "", fmt.Errorf("kubectl %s: %w: %s", strings.Join(args, " "), err, strings.TrimSpace(stderr.String()))
	}
	return strings.TrimSpace(stdout.String()), nil
}

// await repeats a look until it finds no fault. When time is up it returns the last one.
func await(ctx context.Context, what string, look func() error) error {
	say("Waiting for %s", what)
	fault := look()
	for fault != nil {
		select {
		case <-ctx.Done():
			return fmt.Errorf("gave up waiting for %s: %w", what, fault)
		case <-time.After(pollInterval):
		}
		if err := look(); err == nil || ctx.Err() == nil {
			fault = err
		}
	}
	return nil
}
