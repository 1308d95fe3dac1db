package hosts

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

const debianRelease = "bookworm"

var debianPackages = []string{
	"python3-cffi-backend", // debootstrap cannot resolve it as cloud-init's virtual dependency
	"systemd", "systemd-sysv", "dbus", "cloud-init", "openssh-server",
	"curl", "ca-certificates", "iproute2", "iptables", "nftables", "procps",
	"containerd", "runc", "containernetworking-plugins",
	"busybox-static", // the pause image, and something for pods to run
}

// debianRoot returns the cached root file system, and builds it if there is none.
func debianRoot(ctx context.Context, cache string, progress io.Writer) (string, error) {
	packages := strings.Join(debianPackages, ",")
	recipe := sha256.Sum256([]byte(packages))
	root := filepath.Join(cache, fmt.Sprintf("%s-%x", debianRelease, recipe[:4]))
	if exists(root) {
		return root, nil
	}
	fmt.Fprintf(progress, "Building a Debian root for the hosts in %s. This takes a minute or two, once.\n", root)
	partial := root + ".partial"
	if err := os.RemoveAll(partial); err != nil {
		return "", err
	}
	if err := debootstrap(ctx, partial, packages); err != nil {
		return "", errors.Join(err, os.RemoveAll(partial))
	}
	if err := forgetIdentity(partial); err != nil {
		return "", err
	}
	return root, os.Rename(partial, root)
}

func debootstrap(ctx context.Context, root, packages string) error {
	// debootstrap finds its own processes in /proc, which has to be that of its PID namespace.
	cmd := exec.CommandContext(ctx, "sh", "-c", `mount -t proc proc /proc && exec "$@"`, "sh",
		"debootstrap", "--variant=minbase", "--include="+packages, debianRelease, root)
	var output strings.Builder
	cmd.Stdout, cmd.Stderr = &output, &output
	if err := runIsolated(cmd); err != nil {
		lines := strings.Split(strings.TrimSpace(output.String()), "\n")
		return fmt.Errorf("debootstrap, which downloads Debian's packages, failed (%w):\n%s", err, strings.Join(lines[max(0, len(lines)-5):], "\n"))
	}
	return nil
}

// forgetIdentity removes what hosts must not share, and apt's downloads.
func forgetIdentity(root string) error {
	var errs []error
	for _, pattern := range []string{"etc/ssh/ssh_host_*", "etc/hostname", "var/lib/dbus/machine-id", "var/cache/apt/archives/*.deb", "var/lib/apt/lists/*_*"} {
		paths, err := filepath.Glob(filepath.Join(root, pattern))
		errs = append(errs, err)
		for _, path := range paths {
			errs = append(errs, os.Remove(path))
		}
	}
	for _, file := range []string{"etc/machine-id", "etc/resolv.conf"} {
		path := filepath.Join(root, file)
		errs = append(errs, os.RemoveAll(path), os.WriteFile(path, nil, 0o644))
	}
	return errors.Join(errs...)
}
