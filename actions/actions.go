// Package actions is [model.Actions] for real: Hetzner's API, SSH, Kubernetes
// and k3s's release channels. It decides nothing.
package actions

import (
	"github.com/prometheus/client_golang/prometheus"

	"github.com/lotse-k8s/lotse/env"
	"github.com/lotse-k8s/lotse/internal/keys"
	"github.com/lotse-k8s/lotse/model"
)

// Config is what the actions of one cluster need.
type Config struct {
	Settings env.Settings
	// Token is asked for at each request, so that it can change while running.
	Token func() env.Secret
	// Key is the cluster's recovery key. Its cluster id says what is ours.
	Key keys.Recovery
	// Kubernetes reaches the cluster's own objects.
	Kubernetes model.Kubernetes
	// Wake, if set, is called when background work has ended, so that a pass can collect the outcome.
	Wake func()
	// Metrics, if set, receives the metrics of the outside calls.
	Metrics prometheus.Registerer
}

// Actions joins the parts, each of which implements its share of [model.Actions].
type Actions struct {
	model.Servers
	model.Infrastructure
	model.Releases
	model.Hosts
	model.Kubernetes
}

var _ model.Actions = (*Actions)(nil)

// New makes no request.
func New(config Config) *Actions {
	if config.Wake == nil {
		config.Wake = func() {}
	}
	return &Actions{
		Kubernetes: config.Kubernetes,
	}
}
