package cli

import (
	"context"
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	coordinationclient "k8s.io/client-go/kubernetes/typed/coordination/v1"
	"k8s.io/utils/ptr"

	"github.com/lotse-k8s/lotse/actions"
	"github.com/lotse-k8s/lotse/internal/fleet"
	"github.com/lotse-k8s/lotse/internal/keys"
	"github.com/lotse-k8s/lotse/manifests"
	"github.com/lotse-k8s/lotse/model"
)

// running is what a plan reads through a cluster's API.
type running struct {
	c       *connection
	stored  *model.Cluster
	key     keys.Recovery
	network model.NetworkSpec
	leader  string
	// sources can be read until the context ends.
	sources actions.Config
}

func (a *app) readRunning(ctx context.Context, name string) (*running, error) {
	c, stored, err := a.open(ctx, name)
	if err != nil {
		return nil, fmt.Errorf("%s exists, and planning an edit needs its API: %w", name, err)
	}
	secret, err := c.identity(ctx)
	if err != nil {
		return nil, fmt.Errorf("read the identity of %s: %w", name, err)
	}
	r := &running{c: c, stored: stored, network: secret.Network, leader: c.leader(ctx)}
	if r.key, err = keys.Parse(secret.RecoveryKey); err != nil {
		return nil, err
	}
	r.sources, err = c.sources(ctx)
	return r, err
}

func (c *connection) sources(ctx context.Context) (actions.Config, error) {
	kube, err := actions.NewKube(c.config)
	if err != nil {
		return actions.Config{}, err
	}
	if err := kube.Fill(ctx); err != nil {
		return actions.Config{}, err
	}
	machines, err := fleet.New(fleet.Config{API: c.config})
	if err != nil {
		return actions.Config{}, err
	}
	_ = machines.Load(ctx) // Each set that needs a driver says why this failed.
	return actions.Config{Kubernetes: kube, ReadSecret: kube.ReadSecret, Fleet: machines}, nil
}

// leader is empty if the Lease cannot be read, which may only change which of two like API servers goes first.
func (c *connection) leader(ctx context.Context) string {
	client, err := coordinationclient.NewForConfig(c.config)
	if err != nil {
		return ""
	}
	lease, err := client.Leases(manifests.Namespace).Get(ctx, manifests.Agent, metav1.GetOptions{})
	if err != nil {
		return ""
	}
	return ptr.Deref(lease.Spec.HolderIdentity, "")
}
