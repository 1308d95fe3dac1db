// Package kubebin finds or fetches the etcd and Kubernetes programs that the sandbox runs.
package kubebin

import (
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"time"

	"github.com/gofrs/flock"
)

// Version is the release of Kubernetes that the sandbox runs.
const Version = "1.34.3"

var (
	controlPlanePrograms = []string{"etcd", "etcdctl", "kube-apiserver", "kube-controller-manager", "kube-scheduler", "kubectl"}
	nodePrograms         = []string{"kubelet", "kube-proxy"}
)

// ControlPlane returns a folder that holds etcd, etcdctl, kube-apiserver,
// kube-controller-manager, kube-scheduler and kubectl, as plain files.
// It fetches what the user's cache lacks, and reports that to progress.
func ControlPlane(ctx context.Context, progress io.Writer) (string, error) {
	return ensureCached(ctx, progress, controlPlanePrograms)
}

// WithNode is ControlPlane with kubelet and kube-proxy as well.
func WithNode(ctx context.Context, progress io.Writer) (string, error) {
	return ensureCached(ctx, progress, slices.Concat(controlPlanePrograms, nodePrograms))
}

func ensureCached(ctx context.Context, progress io.Writer, programs []string) (string, error) {
	userCache, err := os.UserCacheDir()
	if err != nil {
		return "", fmt.Errorf("find a place for the Kubernetes programs: %w", err)
	}
	var sources []source
	if micromamba, err := exec.LookPath("micromamba"); err == nil {
		sources = append(sources, condaForge{micromamba: micromamba, progress: progress})
	}
	sources = append(sources, releases{kubernetesURL: kubernetesURL, etcdURL: etcdURL, progress: progress})
	c := cache{dir: filepath.Join(userCache, "lotse", "kubernetes-"+Version), sources: sources, progress: progress}
	return c.dir, c.ensure(ctx, programs)
}

// A source puts programs into the folder bin below an empty scratch folder.
type source interface {
	fetch(ctx context.Context, scratch string, programs []string) error
}

// cache is a folder in which a program is either whole or absent.
type cache struct {
	dir      string
	sources  []source // in order of preference
	progress io.Writer
}

func (c cache) ensure(ctx context.Context, programs []string) error {
	if len(c.missing(programs)) == 0 {
		return nil
	}
	if err := os.MkdirAll(c.dir, 0o755); err != nil {
		return err
	}
	lock := flock.New(c.dir + ".lock")
	if _, err := lock.TryLockContext(ctx, 100*time.Millisecond); err != nil {
		return fmt.Errorf("wait for another process that fills %s: %w", c.dir, err)
	}
	defer lock.Close()

	// Whoever held the lock may have done the work.
	if programs = c.missing(programs); len(programs) == 0 {
		return nil
	}
	var err error
	for _, from := range c.sources {
		if err != nil {
			fmt.Fprintf(c.progress, "Trying another source: %v\n", err)
		}
		if err = c.fill(ctx, from, programs); err == nil || ctx.Err() != nil {
			return err
		}
	}
	return fmt.Errorf("%w\nTo go on without a download, put %v into %s", err, programs, c.dir)
}

func (c cache) missing(programs []string) []string {
	return slices.DeleteFunc(slices.Clone(programs), func(name string) bool {
		_, err := os.Stat(filepath.Join(c.dir, name))
		return err == nil
	})
}

func (c cache) fill(ctx context.Context, from source, programs []string) error {
	// The name is fixed so that what a killed process left is cleared by the next one.
	scratch := c.dir + ".partial"
	if err := os.RemoveAll(scratch); err != nil {
		return err
	}
	defer os.RemoveAll(scratch)

	if err := from.fetch(ctx, scratch, programs); err != nil {
		return err
	}
	for _, name := range programs {
		if err := os.Rename(filepath.Join(scratch, "bin", name), filepath.Join(c.dir, name)); err != nil {
			return fmt.Errorf("keep %s: %w", name, err)
		}
	}
	return nil
}
