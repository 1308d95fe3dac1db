package hosts

import (
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestAllThatTheMachineLacksIsNamedAtOnce(t *testing.T) {
	without := func(missing ...string) func(string) (string, error) {
		return func(name string) (string, error) {
			if slices.Contains(missing, name) {
				return "", exec.ErrNotFound
			}
			return "/usr/bin/" + name, nil
		}
	}
	require.NoError(t, checkMachine("linux", 0, without()))
	require.EqualError(t, checkMachine("linux", 1000, without()), "--hosts needs root (run it with sudo)")
	require.EqualError(t, checkMachine("linux", 1000, without("systemd-nspawn", "ip")),
		"--hosts needs root (run it with sudo) and systemd-nspawn, ip on the PATH (apt-get install systemd-container iproute2)")
	require.ErrorContains(t, checkMachine("darwin", 0, without()), "only on Linux")
}

func TestHostsAreGivenOnlyACloudOnLoopback(t *testing.T) {
	address, err := loopbackAddress("https://127.0.0.1:4711")
	require.NoError(t, err)
	assert.Equal(t, "127.0.0.1:4711", address.String())
	for _, url := range []string{"https://203.0.113.9:443", "https://localhost:443", "https://127.0.0.1", ""} {
		_, err := loopbackAddress(url)
		assert.ErrorContains(t, err, "not a loopback address", url)
	}
}

func TestCgroupsNestInTheCallersOwn(t *testing.T) {
	root := t.TempDir()
	want := cgroup{filepath.Join(root, "systemd"), filepath.Join(root, "memory", "job"), filepath.Join(root, "unified")}
	for _, dir := range want {
		require.NoError(t, os.MkdirAll(dir, 0o755))
	}
	assert.Equal(t, want, parentCgroup(root, "9:name=systemd:/\n4:memory:/job\n3:not-mounted:/\n0::/\n"))

	require.NoError(t, os.WriteFile(filepath.Join(root, "cgroup.controllers"), nil, 0o644))
	assert.Equal(t, cgroup{root}, parentCgroup(root, "0::/user.slice\n"), "cgroup v2")
}

func TestTheJanitorRemovesItsOwnGroupAndNoOther(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("hosts need Linux")
	}
	ours, foreign := filepath.Join(t.TempDir(), "ours"), t.TempDir()
	require.NoError(t, os.MkdirAll(filepath.Join(ours, "host", "kubepods"), 0o755))
	dismiss, err := cgroup{ours}.removeOnExit()
	require.NoError(t, err)
	require.DirExists(t, ours)
	require.NoError(t, dismiss())
	assert.NoDirExists(t, ours)
	assert.DirExists(t, foreign)
}
