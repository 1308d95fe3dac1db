//go:build linux

package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"time"

	"github.com/lotse-k8s/lotse/internal/sandbox/control"
)

// logDir has a file for each program, with the output of its latest run.
const logDir = "/var/log/k3s"

func logOf(program string) string { return filepath.Join(logDir, filepath.Base(program)+".log") }

// logToFileAsWell keeps a copy of what goes to the journal, which can be read from outside the host.
func logToFileAsWell() error {
	if err := os.MkdirAll(logDir, 0o700); err != nil {
		return err
	}
	file, err := os.OpenFile(logOf("k3s"), os.O_CREATE|os.O_APPEND|os.O_WRONLY, 0o600)
	if err == nil {
		slog.SetDefault(slog.New(slog.NewTextHandler(io.MultiWriter(os.Stderr, file), nil)))
	}
	return err
}

// runProgram runs what k3s has built in. The program dies with this process, and any end is an error.
func runProgram(ctx context.Context, program string, args ...string) error {
	if err := os.MkdirAll(logDir, 0o700); err != nil {
		return err
	}
	_ = os.Rename(logOf(program), logOf(program)+".old") // there is none at the first start
	log, err := os.Create(logOf(program))
	if err != nil {
		return err
	}
	defer log.Close()
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Env = []string{"PATH=" + os.Getenv("PATH")}
	cmd.Stdout, cmd.Stderr = log, log
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	if err = cmd.Run(); err == nil {
		err = errors.New("exit status 0")
	}
	output, _ := os.ReadFile(logOf(program)) // only to explain the exit
	return fmt.Errorf("%s exited: %w: %s", filepath.Base(program), err, lastLine(output))
}

// startEssential starts a program without which k3s exits.
func (n *node) startEssential(ctx context.Context, program string, args ...string) {
	go func() { n.fail(runProgram(ctx, program, args...)) }()
}

// keepRunning starts a program again whenever it exits, as one does that has lost its Lease.
func keepRunning(ctx context.Context, program string, args ...string) {
	for ctx.Err() == nil {
		slog.Warn("A program stopped", "reason", runProgram(ctx, program, args...))
		control.Sleep(ctx, time.Second)
	}
}

// runTool runs a short command, and fails with the last line that it printed.
func runTool(ctx context.Context, input []byte, program string, args ...string) error {
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Stdin = bytes.NewReader(input)
	if output, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w: %s", filepath.Base(program), err, lastLine(output))
	}
	return nil
}

func lastLine(output []byte) []byte {
	output = bytes.TrimSpace(output)
	return output[bytes.LastIndexByte(output, '\n')+1:]
}

// writeFiles writes private files, by their paths.
func writeFiles(files map[string][]byte) error {
	for path, content := range files {
		if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
			return err
		}
		if err := os.WriteFile(path+".draft", content, 0o600); err != nil {
			return err
		}
		if err := os.Rename(path+".draft", path); err != nil {
			return err
		}
	}
	return nil
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}
