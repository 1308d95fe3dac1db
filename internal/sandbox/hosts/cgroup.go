package hosts

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
)

const (
	cgroupRoot   = "/sys/fs/cgroup"
	cgroupPrefix = "lotse-sandbox-" // followed by the id of the process that made it
)

// A cgroup is one directory in each of the machine's hierarchies. systemd-nspawn
// makes a host's own the root of what it sees, which keeps the kubelets apart.
type cgroup []string

// newSandboxCgroup makes the parent of all this process's hosts.
func newSandboxCgroup() (cgroup, error) {
	memberships, err := os.ReadFile("/proc/self/cgroup")
	if err != nil {
		return nil, err
	}
	group, err := parentCgroup(cgroupRoot, string(memberships)).child(cgroupPrefix + strconv.Itoa(os.Getpid()))
	group.raiseCPUShare()
	return group, err
}

// raiseCPUShare weighs the group as several programs. By default all hosts together
// would get what one thread gets, and their leases would lapse on a busy machine.
func (c cgroup) raiseCPUShare() {
	for _, dir := range c {
		for file, weight := range map[string]string{"cpu.shares": "10240", "cpu.weight": "1000"} {
			if path := filepath.Join(dir, file); exists(path) {
				_ = os.WriteFile(path, []byte(weight), 0) // hosts also run without it
			}
		}
	}
}

// parentCgroup is the caller's own cgroup, so that its limits hold for the hosts. On a machine
// with only cgroup v2 it is the root, since no other group can both hold processes and share out controllers.
func parentCgroup(root, memberships string) (parent cgroup) {
	if exists(filepath.Join(root, "cgroup.controllers")) {
		return cgroup{root}
	}
	for line := range strings.Lines(memberships) {
		fields := strings.SplitN(strings.TrimSpace(line), ":", 3)
		hierarchy := strings.TrimPrefix(fields[1], "name=")
		if hierarchy == "" {
			hierarchy = "unified"
		}
		if dir := filepath.Join(root, hierarchy, fields[2]); exists(dir) {
			parent = append(parent, dir)
		}
	}
	return parent
}

func (c cgroup) child(name string) (child cgroup, err error) {
	for _, parent := range c {
		dir := filepath.Join(parent, name)
		child = append(child, dir)
		if err := errors.Join(os.MkdirAll(dir, 0o755), inherit(parent, dir)); err != nil {
			return nil, errors.Join(fmt.Errorf("make a cgroup: %w", err), child.remove())
		}
	}
	return child, nil
}

// inherit gives a new cgroup what its parent has, where the kernel does not.
func inherit(parent, dir string) error {
	if controllers, err := os.ReadFile(filepath.Join(parent, "cgroup.controllers")); err == nil {
		if !strings.HasPrefix(filepath.Base(parent), cgroupPrefix) {
			return nil // not ours to change
		}
		var errs []error
		for name := range strings.FieldsSeq(string(controllers)) {
			errs = append(errs, os.WriteFile(filepath.Join(parent, "cgroup.subtree_control"), []byte("+"+name), 0))
		}
		return errors.Join(errs...)
	}
	for _, file := range []string{"cpuset.cpus", "cpuset.mems"} {
		if value, err := os.ReadFile(filepath.Join(parent, file)); err == nil {
			if err := os.WriteFile(filepath.Join(dir, file), value, 0); err != nil {
				return err
			}
		}
	}
	return nil
}

// janitorScript waits for its input to end, and then for the kernel to let go of the cgroups.
const janitorScript = `read -r _
for cgroup in "$@"; do
	tries=0
	while [ -d "$cgroup" ] && ! find "$cgroup" -depth -type d -delete && [ $((tries += 1)) -lt 300 ]; do sleep 0.1; done
done`

// removeOnExit starts a process that removes the group if this one is killed. Cgroups are
// the one thing that the kernel would keep. Calling dismiss ends that process.
func (c cgroup) removeOnExit() (dismiss func() error, err error) {
	janitor := exec.Command("sh", append([]string{"-c", janitorScript, "janitor"}, c...)...) //nolint:noctx // it must outlive everything
	janitor.Env, janitor.SysProcAttr = []string{"PATH=" + os.Getenv("PATH")}, ownSession()
	lifeline, err := janitor.StdinPipe()
	if err != nil {
		return nil, err
	}
	if err := janitor.Start(); err != nil {
		return nil, err
	}
	return func() error { return errors.Join(lifeline.Close(), janitor.Wait()) }, nil
}

func (c cgroup) remove() error {
	var errs []error
	for _, dir := range c {
		errs = append(errs, removeCgroup(dir))
	}
	return errors.Join(errs...)
}

// removeCgroup works depth first. A cgroup's files go with its directory.
func removeCgroup(dir string) error {
	entries, err := os.ReadDir(dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	for _, entry := range entries {
		if entry.IsDir() {
			err = errors.Join(err, removeCgroup(filepath.Join(dir, entry.Name())))
		}
	}
	return errors.Join(err, os.Remove(dir))
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}
