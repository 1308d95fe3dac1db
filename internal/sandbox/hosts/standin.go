package hosts

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
)

// standInSource is the k3s stand-in's package in a checkout. It is no part of the lotse binary.
const standInSource = "e2e/k3s"

// standIn builds the k3s stand-in where there is a checkout and Go, and otherwise returns the last one built.
func standIn(ctx context.Context, cache string, progress io.Writer) ([]byte, error) {
	binary := filepath.Join(cache, "k3s")
	workDir, _ := os.Getwd() // either may be unknown; the other can still lead to a checkout
	executable, _ := os.Executable()
	checkout := findCheckout(workDir, executable)
	if _, err := exec.LookPath("go"); err != nil || checkout == "" {
		if exists(binary) {
			return os.ReadFile(binary)
		}
		return nil, errors.New("--hosts builds its stand-in for k3s from Lotse's source: run it once inside a checkout, with go on the PATH")
	}
	fmt.Fprintln(progress, "Building the k3s stand-in.")
	build := exec.CommandContext(ctx, "go", "build", "-trimpath", "-buildvcs=false", "-ldflags=-s -w", "-o", binary, "./"+standInSource)
	build.Dir, build.Env = checkout, append(os.Environ(), "CGO_ENABLED=0", "GOOS=", "GOARCH=")
	if out, err := build.CombinedOutput(); err != nil {
		return nil, fmt.Errorf("build the k3s stand-in in %s: %w\n%s", checkout, err, bytes.TrimSpace(out))
	}
	return os.ReadFile(binary)
}

// findCheckout returns the first checkout that holds one of the paths, or "".
func findCheckout(paths ...string) string {
	for _, dir := range paths {
		for ; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
			module, _ := os.ReadFile(filepath.Join(dir, "go.mod")) // most directories have none
			if bytes.HasPrefix(module, []byte("module github.com/lotse-k8s/lotse\n")) && exists(filepath.Join(dir, standInSource)) {
				return dir
			}
		}
	}
	return ""
}
