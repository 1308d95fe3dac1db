package cli

import (
	"cmp"
	"context"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"
	"github.com/stretchr/testify/require"

	"github.com/lotse-k8s/lotse/internal/clock"
	"github.com/lotse-k8s/lotse/internal/sandbox/cloud"
	"github.com/lotse-k8s/lotse/internal/sandbox/cloudtest"
)

// desk is an operator's machine and a Hetzner project with no machines behind it.
type desk struct {
	*cloudtest.Cloud
	t    *testing.T
	vars map[string]string
}

func newDesk(t *testing.T, configs ...cloud.Config) *desk {
	home := t.TempDir()
	return &desk{Cloud: cloudtest.Start(t, configs...), t: t, vars: map[string]string{"LOTSE_HOME": home, "KUBECONFIG": filepath.Join(home, "kubeconfig")}}
}

func (d *desk) lotse(stdin string, args ...string) (stdout, stderr string, code int) {
	return d.lotseUntil(func() bool { return false }, stdin, args...)
}

// lotseUntil interrupts the command once the condition holds.
func (d *desk) lotseUntil(interrupt func() bool, stdin string, args ...string) (stdout, stderr string, code int) {
	ctx, cancel := context.WithTimeout(d.t.Context(), 2*time.Minute)
	defer cancel()
	go func() {
		for !interrupt() && clock.Sleep(ctx, 2*time.Millisecond) == nil {
			continue
		}
		cancel()
	}()
	var out, progress strings.Builder
	getenv := func(name string) string { return cmp.Or(d.vars[name], d.Getenv(name)) }
	code = Run(ctx, Process{Args: args, Getenv: getenv, Stdin: strings.NewReader(stdin), Stdout: &out, Stderr: &progress})
	return out.String(), progress.String(), code
}

func (d *desk) servers() []*hcloud.Server {
	servers, err := d.Console.Server.All(d.t.Context())
	require.NoError(d.t, err)
	return servers
}
