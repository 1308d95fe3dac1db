//go:build e2e

package e2e

import (
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lotse-k8s/lotse/internal/sandbox/sandboxtest"
)

func TestHostsLeaveNothingBehind(t *testing.T) {
	t.Run("after the program that started them is ended, as by Ctrl-C", func(t *testing.T) {
		owner := exec.CommandContext(t.Context(), "sleep", "600")
		require.NoError(t, owner.Start())
		left := bootBareHost(t, sandboxtest.Start(t, "--hosts", "--owner", strconv.Itoa(owner.Process.Pid)))
		require.NoError(t, owner.Process.Kill())
		require.Error(t, owner.Wait())
		left.assertGone(t)
	})
	t.Run("after the sandbox is killed", func(t *testing.T) {
		s := sandboxtest.Start(t, "--hosts")
		left := bootBareHost(t, s)
		daemon, err := os.FindProcess(s.PID)
		require.NoError(t, err)
		require.NoError(t, daemon.Kill())
		left.assertGone(t)
	})
}

func bootBareHost(t *testing.T, s *sandboxtest.Sandbox) footprint {
	order, _, err := s.Console.Server.Create(t.Context(), hcloud.ServerCreateOpts{
		Name: "bare", ServerType: &hcloud.ServerType{Name: "cx23"}, Image: &hcloud.Image{Name: "ubuntu-24.04"},
		Location: &hcloud.Location{Name: "fsn1"}, UserData: "#cloud-config\nruncmd: [touch /booted]\n",
	})
	require.NoError(t, err)
	s.Await("the host to boot", func() error {
		_, err := os.Stat(filepath.Join(diskOf(s, order.Server), "booted"))
		return err
	})
	return footprintOf(t, s)
}

// diskOf holds the files that a host has written.
func diskOf(s *sandboxtest.Sandbox, server *hcloud.Server) string {
	return filepath.Join(s.Dir.Machines(), fmt.Sprintf("%s.%d", server.Name, server.ID), "upper")
}

// A footprint is what a sandbox's hosts hold of this machine.
type footprint struct {
	dir        string
	cgroup     string
	namespaces map[string]bool // such as net:[4026532500]
}

func footprintOf(t *testing.T, s *sandboxtest.Sandbox) footprint {
	f := footprint{dir: string(s.Dir), cgroup: fmt.Sprint("lotse-sandbox-", s.PID), namespaces: namespacesOf(fmt.Sprint("/proc/", s.PID))}
	for _, process := range processesWith("cgroup", f.cgroup+"/") {
		for namespace := range namespacesOf(process) {
			f.namespaces[namespace] = true
		}
	}
	for namespace := range namespacesOf("/proc/self") {
		delete(f.namespaces, namespace)
	}
	for kind, found := range f.remains() {
		require.NotEmpty(t, found, "running hosts have %s", kind)
	}
	return f
}

func (f footprint) assertGone(t *testing.T) {
	assert.EventuallyWithT(t, func(c *assert.CollectT) {
		for kind, found := range f.remains() {
			assert.Empty(c, found, kind)
		}
	}, time.Minute, 200*time.Millisecond)
}

func (f footprint) remains() map[string][]string {
	var cgroups, namespaces []string
	_ = filepath.WalkDir("/sys/fs/cgroup", func(path string, _ fs.DirEntry, _ error) error { // groups come and go
		if filepath.Base(path) != f.cgroup {
			return nil
		}
		cgroups = append(cgroups, path)
		return fs.SkipDir
	})
	for _, process := range processesWith("stat", "") {
		for namespace := range namespacesOf(process) {
			if f.namespaces[namespace] {
				namespaces = append(namespaces, process+" "+namespace)
			}
		}
	}
	return map[string][]string{
		"processes": processesWith("cgroup", f.cgroup+"/"), "mounts": processesWith("mountinfo", f.dir),
		"cgroups": cgroups, "namespaces": namespaces,
	}
}

// processesWith lists the folders under /proc in which a file holds a text.
func processesWith(file, text string) (found []string) {
	processes, _ := filepath.Glob("/proc/[0-9]*") // the pattern is valid
	for _, process := range processes {
		if content, err := os.ReadFile(filepath.Join(process, file)); err == nil && strings.Contains(string(content), text) {
			found = append(found, process)
		}
	}
	return found
}

var namespaceName = regexp.MustCompile(`^(net|mnt|pid|uts|ipc|cgroup):\[\d+\]$`)

// namespacesOf lists those that a process is in or holds open.
func namespacesOf(process string) map[string]bool {
	namespaces := map[string]bool{}
	links, _ := filepath.Glob(process + "/[nf][sd]/*") // ns and fd
	for _, link := range links {
		if target, _ := os.Readlink(link); namespaceName.MatchString(target) {
			namespaces[target] = true
		}
	}
	return namespaces
}
