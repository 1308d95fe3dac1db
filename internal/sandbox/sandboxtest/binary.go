package sandboxtest

import (
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/gofrs/flock"
	"github.com/stretchr/testify/require"
)

// Binary returns the path of a static lotse, built from this checkout once per test run.
// LOTSE_TEST_BINARY names one to use instead.
func Binary(t testing.TB) string {
	t.Helper()
	path, err := build()
	require.NoError(t, err)
	return path
}

var build = sync.OnceValues(func() (string, error) {
	if path := os.Getenv("LOTSE_TEST_BINARY"); path != "" {
		return filepath.Abs(path)
	}
	module, err := exec.Command("go", "env", "GOMOD").Output()
	if err != nil {
		return "", fmt.Errorf("find the checkout: %w", err)
	}
	checkout := filepath.Dir(strings.TrimSpace(string(module)))
	if err := dependOn(checkout); err != nil {
		return "", err
	}
	// At a fixed path, go links only if something has changed.
	path := filepath.Join(checkout, "bin", "test", "lotse")
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return "", err
	}
	lock := flock.New(path + ".lock")
	if err := lock.Lock(); err != nil {
		return "", err
	}
	defer lock.Close()
	command := exec.Command("go", "build", "-buildvcs=false", "-trimpath", "-ldflags=-s -w", "-o", path, ".")
	command.Dir, command.Env = checkout, append(os.Environ(), "CGO_ENABLED=0")
	if output, err := command.CombinedOutput(); err != nil {
		return "", fmt.Errorf("build lotse: %w\n%s", err, output)
	}
	return path, nil
})

// dependOn reads every source folder, so that `go test` does not reuse a result from before an edit.
func dependOn(checkout string) error {
	return filepath.WalkDir(checkout, func(_ string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() && (entry.Name() == ".git" || entry.Name() == ".cache" || entry.Name() == "bin") {
			return filepath.SkipDir
		}
		return err
	})
}
