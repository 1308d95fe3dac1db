package agent

import (
	"cmp"
	"context"
	"net"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/lotse-k8s/lotse/actions"
	"github.com/lotse-k8s/lotse/env"
	"github.com/lotse-k8s/lotse/internal/clock"
	"github.com/lotse-k8s/lotse/internal/externalgrpc"
)

const providerCheckEvery = 10 * time.Second

// provide serves cluster-autoscaler for as long as the Secret for that exists, whether or not this agent leads.
func (a *agent) provide(ctx context.Context) {
	// Only the leader takes a new token into use, so this client goes by the one last read.
	prices := actions.NewHetzner(actions.Config{Settings: a.Settings, Token: func() env.Secret { return *a.token.read.Load() }})
	server := &externalgrpc.Server{
		Provider: &externalgrpc.Provider{Cluster: a.identity.Name, Clusters: a.clusters, Catalogs: prices},
		Listen: func() (net.Listener, error) {
			return net.Listen("tcp", cmp.Or(a.Settings.ProviderListen, "127.0.0.1:9791"))
		},
		Log: a.Log,
	}
	defer server.Stop()
	failures := complaint{log: a.Log, message: "the externalgrpc provider cannot follow its Secret"}
	for {
		switch credentials, err := a.readSecret(ctx, externalgrpc.SecretName); {
		case apierrors.IsNotFound(err):
			server.Stop()
		case err == nil:
			failures.about(cmp.Or(server.Use(credentials), a.token.refresh(ctx, a.core)))
		case ctx.Err() == nil:
			failures.about(err)
		}
		if clock.Sleep(ctx, providerCheckEvery) != nil {
			return
		}
	}
}
