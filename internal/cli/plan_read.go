package cli

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	coordinationclient "k8s.io/client-go/kubernetes/typed/coordination/v1"
	kuberest "k8s.io/client-go/rest"
	"k8s.io/utils/ptr"

	"github.com/lotse-k8s/lotse/actions"
	"github.com/lotse-k8s/lotse/internal/fleet"
	"github.com/lotse-k8s/lotse/internal/keys"
	"github.com/lotse-k8s/lotse/manifests"
	"github.com/lotse-k8s/lotse/model"
)

// readingLimit is for reading every Node and pod of a large cluster.
const readingLimit = 2 * time.Minute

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
	needsAPI := func(err error) error {
		return fmt.Errorf("%s exists, and planning an edit needs its API: %w", name, err)
	}
	c, err := a.connect(name)
	if err != nil {
		return nil, needsAPI(err)
	}
	secret, secretErr := c.identity(ctx)
	if lost, is := errors.AsType[*url.Error](secretErr); is {
		return nil, needsAPI(unreachable{c.name, lost})
	}
	config := kuberest.CopyConfig(c.config)
	sources := sync.OnceValues(func() (actions.Config, error) { return readSources(ctx, config) })
	if secretErr == nil { // The lists take longest, so they begin once the API has let us in.
		go func() { _, _ = sources() }()
	}
	r := &running{c: c, network: secret.Network}
	if r.stored, err = c.open(ctx); err != nil { // Its errors say more than the Secret's.
		return nil, needsAPI(err)
	} else if secretErr != nil {
		return nil, fmt.Errorf("read the identity of %s: %w", name, secretErr)
	}
	if r.key, err = keys.Parse(secret.RecoveryKey); err != nil {
		return nil, err
	}
	r.leader = c.leader(ctx)
	r.sources, err = sources()
	return r, err
}

// readSources limits only the lists, since the passes can take longer and still ask for a Secret.
func readSources(ctx context.Context, config *kuberest.Config) (actions.Config, error) {
	ctx, giveUp := context.WithCancelCause(ctx)
	defer time.AfterFunc(readingLimit, func() { giveUp(fmt.Errorf("the API has not sent them within %s", readingLimit)) }).Stop()
	kube, err := actions.NewKube(config)
	if err != nil {
		return actions.Config{}, err
	}
	machines, err := fleet.New(fleet.Config{API: config})
	if err != nil {
		return actions.Config{}, err
	}
	var load sync.WaitGroup
	defer load.Wait()
	load.Go(func() { _ = machines.Load(ctx) }) // Each set that needs a driver says why this failed.
	return actions.Config{Kubernetes: kube, ReadSecret: kube.ReadSecret, Fleet: machines}, kube.Fill(ctx)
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
