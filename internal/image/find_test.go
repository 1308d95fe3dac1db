package image

import (
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// checkout makes a tiny module under our name, which compiles in a moment.
func checkout(t *testing.T) string {
	t.Helper()
	if runtime.GOOS != "linux" || runtime.GOARCH != "amd64" {
		t.Skip("these cases take the running platform for linux/amd64")
	}
	dir := t.TempDir()
	require.NoError(t, os.WriteFile(filepath.Join(dir, "go.mod"), []byte("module "+module+"\n\ngo 1.26\n"), 0o600))
	require.NoError(t, os.WriteFile(filepath.Join(dir, "main.go"), []byte("package main\n\nfunc main() {}\n"), 0o600))
	return dir
}

func build(t *testing.T, source, output string, flags ...string) string {
	t.Helper()
	command := exec.Command("go", append([]string{"build", "-o", output}, flags...)...)
	command.Dir = source
	out, err := command.CombinedOutput()
	require.NoError(t, err, string(out))
	return output
}

func TestRunningBinaryIsTakenIfItFits(t *testing.T) {
	s := search{executable: build(t, checkout(t), filepath.Join(t.TempDir(), "lotse"))}
	image, err := s.find(t.Context(), "x86")
	require.NoError(t, err)
	assert.Equal(t, "x86", image.Architecture)

	_, err = s.find(t.Context(), "arm")
	require.ErrorContains(t, err, "lotse is for linux/amd64")
	require.ErrorContains(t, err, "lotse-linux-arm64 does not exist")
	require.ErrorContains(t, err, "make install AGENTS=arm64")
}

func TestDynamicBinaryGivesWayToTheOneBesideIt(t *testing.T) {
	source, bin := checkout(t), t.TempDir()
	s := search{executable: build(t, source, filepath.Join(bin, "lotse"), "-buildmode=pie")}
	_, err := s.find(t.Context(), "x86")
	require.ErrorContains(t, err, "lotse is dynamically linked")

	beside := filepath.Join(bin, "lotse-linux-amd64")
	require.NoError(t, os.WriteFile(beside, []byte("<html>404</html>"), 0o600))
	_, err = s.find(t.Context(), "x86")
	require.ErrorContains(t, err, "lotse-linux-amd64 is not a build of lotse")

	require.NoError(t, os.Remove(beside))
	build(t, source, beside)
	_, err = s.find(t.Context(), "x86")
	require.NoError(t, err)

	link := filepath.Join(t.TempDir(), "lotse")
	require.NoError(t, os.Symlink(s.executable, link))
	_, err = search{executable: link}.find(t.Context(), "x86")
	require.NoError(t, err, "started through a link")
}

func TestStaleBinaryBesideThisOneIsRefused(t *testing.T) {
	source, bin := checkout(t), t.TempDir()
	tag := exec.Command("sh", "-c", "git init -q && git add . && git -c user.name=t -c user.email=t@example.com commit -qm t && git tag v1.0.0")
	tag.Dir = source
	require.NoError(t, tag.Run())
	build(t, source, filepath.Join(bin, "lotse-linux-amd64"), "-buildvcs=true")

	_, err := search{executable: filepath.Join(bin, "lotse.exe"), version: "v1.1.0"}.find(t.Context(), "x86")
	assert.ErrorContains(t, err, "is version v1.0.0, and this lotse is v1.1.0")
}

func TestSourceIsCompiledAsALastResort(t *testing.T) {
	source := checkout(t)
	goCache, err := exec.Command("go", "env", "GOCACHE").Output()
	require.NoError(t, err)
	t.Setenv("GOCACHE", strings.TrimSpace(string(goCache)))
	t.Setenv("XDG_CACHE_HOME", t.TempDir())

	s := search{executable: "absent", sourceHints: []string{t.TempDir(), filepath.Join(source, "docs")}, progress: io.Discard}
	first, err := s.find(t.Context(), "x86")
	require.NoError(t, err)
	second, err := s.find(t.Context(), "x86")
	require.NoError(t, err)
	assert.Equal(t, first.Reference(), second.Reference())
}
