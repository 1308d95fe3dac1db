package kubebin

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"os/exec"
	"slices"
	"strings"
)

// condaForge installs programs with micromamba.
type condaForge struct {
	micromamba string
	progress   io.Writer
}

func (c condaForge) fetch(ctx context.Context, scratch string, programs []string) error {
	var packages []string
	for _, name := range programs {
		if pkg := condaPackage(name); !slices.Contains(packages, pkg) {
			packages = append(packages, pkg)
		}
	}
	fmt.Fprintf(c.progress, "Installing %s from conda-forge (only needed once)\n", strings.Join(packages, ", "))
	args := append([]string{"create", "--yes", "--quiet", "--prefix", scratch, "--channel", "conda-forge"}, packages...)
	if out, err := exec.CommandContext(ctx, c.micromamba, args...).CombinedOutput(); err != nil {
		return fmt.Errorf("micromamba: %w: %s", err, bytes.TrimSpace(out))
	}
	return nil
}

func condaPackage(program string) string {
	switch program {
	case "etcd", "etcdctl":
		return "etcd"
	case "kubectl":
		return "kubernetes-client=" + Version
	case "kubelet", "kube-proxy":
		return "kubernetes-node=" + Version
	default:
		return "kubernetes-server=" + Version
	}
}
