package sandbox

import (
	"context"
	"io"

	"github.com/lotse-k8s/lotse/internal/sandbox/hosts"
	"github.com/lotse-k8s/lotse/internal/sandbox/kubebin"
	"github.com/lotse-k8s/lotse/internal/sandbox/light"
	"github.com/lotse-k8s/lotse/internal/sandbox/machine"
)

// kit is what one kind of server is made from.
type kit struct {
	kubeDir string
	k3s     func(version string) []byte // nil: the cloud's placeholder
	start   func(machine.Env) (machine.Backend, error)
}

// prepare fetches or builds whatever the user's cache lacks.
func prepare(ctx context.Context, options Options, progress io.Writer) (kit, error) {
	if options.Hosts {
		assets, err := hosts.Prepare(ctx, progress)
		return kit{assets.KubeDir, assets.K3s, func(env machine.Env) (machine.Backend, error) { return hosts.New(env, assets) }}, err
	}
	kubeDir, err := kubebin.ControlPlane(ctx, progress)
	return kit{kubeDir, nil, func(env machine.Env) (machine.Backend, error) { return light.New(env), nil }}, err
}
