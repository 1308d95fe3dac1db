package hosts

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/gofrs/flock"

	"github.com/lotse-k8s/lotse/internal/sandbox/kubebin"
)

// Assets are what every host is made from. They are built once and kept in the user's cache.
type Assets struct {
	// KubeDir holds etcd and the Kubernetes programs, kubelet among them.
	KubeDir string

	root    string // a Debian root file system
	standIn []byte // the program to serve as k3s
}

// programs are what hosts need on this machine, each with its Debian package.
var programs = []struct{ name, debianPackage string }{
	{"debootstrap", "debootstrap"},
	{"systemd-nspawn", "systemd-container"},
	{"ip", "iproute2"},
}

// Prepare checks that this machine can run hosts, and builds whatever the cache lacks.
func Prepare(ctx context.Context, progress io.Writer) (assets Assets, err error) {
	if err := checkMachine(runtime.GOOS, os.Geteuid(), exec.LookPath); err != nil {
		return assets, err
	}
	cache, err := os.UserCacheDir()
	if err != nil {
		return assets, err
	}
	cache = filepath.Join(cache, "lotse", "hosts")
	if err := os.MkdirAll(cache, 0o700); err != nil {
		return assets, err
	}
	lock := flock.New(cache + ".lock")
	if _, err := lock.TryLockContext(ctx, 100*time.Millisecond); err != nil {
		return assets, fmt.Errorf("wait for another process that fills %s: %w", cache, err)
	}
	defer lock.Close()
	if assets.standIn, err = standIn(ctx, cache, progress); err != nil {
		return assets, err
	}
	if assets.KubeDir, err = kubebin.WithNode(ctx, progress); err != nil {
		return assets, err
	}
	assets.root, err = debianRoot(ctx, cache, progress)
	return assets, err
}

// K3s returns what the cloud serves as the k3s binary of a release: the stand-in,
// with a last line from which it learns which release to play.
func (a Assets) K3s(version string) []byte {
	return slices.Concat(a.standIn, []byte("\n"+version))
}

// checkMachine names all that is missing at once.
func checkMachine(system string, uid int, lookPath func(string) (string, error)) error {
	if system != "linux" {
		return errors.New("real hosts are Linux containers, so --hosts works only on Linux")
	}
	var needs, names, packages []string
	if uid != 0 {
		needs = append(needs, "root (run it with sudo)")
	}
	for _, program := range programs {
		if _, err := lookPath(program.name); err != nil {
			names, packages = append(names, program.name), append(packages, program.debianPackage)
		}
	}
	if len(names) > 0 {
		needs = append(needs, fmt.Sprintf("%s on the PATH (apt-get install %s)", strings.Join(names, ", "), strings.Join(packages, " ")))
	}
	if len(needs) > 0 {
		return fmt.Errorf("--hosts needs %s", strings.Join(needs, " and "))
	}
	return nil
}
