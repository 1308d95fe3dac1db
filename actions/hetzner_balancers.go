package actions

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"

	"github.com/lotse-k8s/lotse/model"
)

// apiService checks as often as Hetzner allows, so that a dead API server is dropped within seconds.
var apiService = hcloud.LoadBalancerCreateOptsService{
	Protocol: hcloud.LoadBalancerServiceProtocolTCP, ListenPort: new(6443), DestinationPort: new(6443), Proxyprotocol: new(false),
	HealthCheck: &hcloud.LoadBalancerCreateOptsServiceHealthCheck{
		Protocol: hcloud.LoadBalancerServiceProtocolTCP, Port: new(6443),
		Interval: new(3 * time.Second), Timeout: new(2 * time.Second), Retries: new(2),
	},
}

// CreateLoadBalancer makes one that forwards TCP 6443.
func (h *Hetzner) CreateLoadBalancer(ctx context.Context, balancer model.LoadBalancer) (model.LoadBalancer, error) {
	networkID, err := parseID(balancer.NetworkID)
	if err != nil {
		return model.LoadBalancer{}, err
	}
	created, _, err := h.api.LoadBalancer.Create(ctx, hcloud.LoadBalancerCreateOpts{
		Name: balancer.Name, Labels: balancer.Labels,
		LoadBalancerType: &hcloud.LoadBalancerType{Name: balancer.Type},
		Location:         &hcloud.Location{Name: balancer.Location},
		Network:          &hcloud.Network{ID: networkID},
		Services:         []hcloud.LoadBalancerCreateOptsService{apiService},
	})
	if err != nil {
		return model.LoadBalancer{}, failure(err)
	}
	return balancerFrom(created.LoadBalancer), nil
}

// AttachLoadBalancer asks for one to be put on a network, and succeeds if it is on one already.
func (h *Hetzner) AttachLoadBalancer(ctx context.Context, balancerID, networkID string) error {
	var ids idParser
	balancer, network := &hcloud.LoadBalancer{ID: ids.parse(balancerID)}, &hcloud.Network{ID: ids.parse(networkID)}
	if ids.err != nil {
		return ids.err
	}
	_, _, err := h.api.LoadBalancer.AttachToNetwork(ctx, balancer, hcloud.LoadBalancerAttachToNetworkOpts{Network: network})
	return unless(err, hcloud.ErrorCodeLoadBalancerAlreadyAttached)
}

// SetTarget adds a server to a load balancer, by its private address, or takes it out.
func (h *Hetzner) SetTarget(ctx context.Context, balancerID, serverID string, present bool) error {
	var ids idParser
	balancer, server := &hcloud.LoadBalancer{ID: ids.parse(balancerID)}, &hcloud.Server{ID: ids.parse(serverID)}
	if ids.err != nil {
		return ids.err
	}
	if !present {
		return h.removeTarget(ctx, balancer, server)
	}
	_, _, err := h.api.LoadBalancer.AddServerTarget(ctx, balancer, hcloud.LoadBalancerAddServerTargetOpts{Server: server, UsePrivateIP: new(true)})
	return unless(err, hcloud.ErrorCodeTargetAlreadyDefined)
}

// removeTarget looks after a refusal, because no code is documented for a target that is not there.
func (h *Hetzner) removeTarget(ctx context.Context, balancer *hcloud.LoadBalancer, server *hcloud.Server) error {
	_, _, err := h.api.LoadBalancer.RemoveServerTarget(ctx, balancer, server)
	if err = unless(err, hcloud.ErrorCodeNotFound); !errors.Is(err, model.ErrRefused) {
		return err
	}
	now, _, lookErr := h.api.LoadBalancer.GetByID(ctx, balancer.ID)
	if lookErr == nil && (now == nil || !slices.Contains(balancerFrom(now).Targets, formatID(server.ID))) {
		return nil
	}
	return err
}

func balancerFrom(b *hcloud.LoadBalancer) model.LoadBalancer {
	balancer := model.LoadBalancer{Resource: resource(b.ID, b.Name, b.Labels), Protected: b.Protection.Delete}
	if b.LoadBalancerType != nil {
		balancer.Type = b.LoadBalancerType.Name
	}
	if b.Location != nil {
		balancer.Location = b.Location.Name
	}
	if len(b.PrivateNet) > 0 && b.PrivateNet[0].Network != nil {
		balancer.NetworkID = formatID(b.PrivateNet[0].Network.ID)
	}
	if ip := b.PublicNet.IPv4.IP; ip != nil && !ip.IsUnspecified() {
		balancer.PublicIP = ip.String()
	}
	for _, target := range b.Targets {
		if target.Server != nil && target.Server.Server != nil {
			balancer.Targets = append(balancer.Targets, formatID(target.Server.Server.ID))
		} else {
			balancer.OtherTargets++
		}
	}
	return balancer
}
