package image

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
)

const module = "github.com/lotse-k8s/lotse"

// sourceHints starts with where this file was compiled, which finds the source
// of a `go install`. A build with -trimpath does not record that.
func sourceHints(executable string) []string {
	var hints []string
	if _, file, _, ok := runtime.Caller(0); ok && filepath.IsAbs(file) {
		hints = append(hints, filepath.Dir(file))
	}
	hints = append(hints, filepath.Dir(executable))
	if workDir, err := os.Getwd(); err == nil {
		hints = append(hints, workDir)
	}
	return hints
}

func (s search) compile(ctx context.Context, architecture string) (*Image, error) {
	source, ok := findSource(s.sourceHints)
	if !ok {
		return nil, errors.New("lotse's source is neither around this binary nor around the working directory")
	}
	cache, err := os.UserCacheDir()
	if err != nil {
		return nil, err
	}
	goarch := goArchitectures[architecture]
	binary := filepath.Join(cache, "lotse", "lotse-linux-"+goarch)
	fmt.Fprintf(s.progress, "Compiling the agent for linux/%s from %s; the first time takes a few minutes\n", goarch, source)

	build := exec.CommandContext(ctx, "go", "build", "-trimpath", "-ldflags=-s -w", "-o", binary, ".")
	build.Dir = source
	build.Env = append(build.Environ(), "CGO_ENABLED=0", "GOOS=linux", "GOARCH="+goarch)
	if output, err := build.CombinedOutput(); err != nil {
		return nil, fmt.Errorf("compiling %s failed: %w %s", source, err, bytes.TrimSpace(output))
	}
	return open(binary, architecture, "")
}

// findSource returns the root of our module, looking upwards from each hint in turn.
func findSource(hints []string) (string, bool) {
	for _, dir := range hints {
		for ; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
			definition, _ := os.ReadFile(filepath.Join(dir, "go.mod"))
			if words := bytes.Fields(definition); len(words) > 1 && string(words[1]) == module {
				return dir, true
			}
		}
	}
	return "", false
}
