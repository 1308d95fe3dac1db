package actions

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"
	"golang.org/x/sync/errgroup"

	"github.com/lotse-k8s/lotse/internal/keys"
	"github.com/lotse-k8s/lotse/label"
	"github.com/lotse-k8s/lotse/model"
	"github.com/lotse-k8s/lotse/model/cloud"
)

// ListServers returns the servers that carry our cluster id, at one request for fifty.
func (h *Hetzner) ListServers(ctx context.Context) ([]cloud.Server, error) {
	return h.listServers(ctx, h.ours())
}

// ListAllServers returns the project's servers, whoever owns them.
func (h *Hetzner) ListAllServers(ctx context.Context) ([]cloud.Server, error) {
	return h.listServers(ctx, matching(""))
}

// pagesAtOnce bounds the requests of one list that are under way.
const pagesAtOnce = 5

// listServers asks side by side for the pages that it has heard of. A thousand servers have twenty.
func (h *Hetzner) listServers(ctx context.Context, which hcloud.ListOpts) ([]cloud.Server, error) {
	var all []cloud.Server
	for next, last := 1, 1; next > 0; {
		pages, positions := make([][]cloud.Server, last-next+1), make([]*hcloud.Pagination, last-next+1)
		var reads errgroup.Group
		for i := range pages {
			reads.Go(func() error {
				options := hcloud.ServerListOpts{ListOpts: which}
				options.Page = next + i
				servers, response, err := h.api.Server.List(ctx, options)
				if err == nil {
					pages[i], positions[i] = each(servers, serverFrom), response.Meta.Pagination
				}
				return failure(err)
			})
		}
		if err := reads.Wait(); err != nil {
			return nil, err
		}
		end := cmp.Or(positions[len(pages)-1], &hcloud.Pagination{})
		all, next = append(all, slices.Concat(pages...)...), end.NextPage
		last = max(next, min(end.LastPage, next+pagesAtOnce-1)) // Hetzner may not name the last.
	}
	return all, nil
}

// GetServer looks at one server directly.
func (h *Hetzner) GetServer(ctx context.Context, id string) (cloud.Server, error) {
	number, err := parseID(id)
	if err != nil {
		return cloud.Server{}, err
	}
	server, _, err := h.api.Server.GetByID(ctx, number)
	return foundServer(id, server, err)
}

// FindServer returns the server of that name, whoever owns it.
func (h *Hetzner) FindServer(ctx context.Context, name string) (cloud.Server, error) {
	server, _, err := h.api.Server.GetByName(ctx, name)
	return foundServer(name, server, err)
}

func foundServer(wanted string, server *hcloud.Server, err error) (cloud.Server, error) {
	switch {
	case err != nil:
		return cloud.Server{}, failure(err)
	case server == nil:
		return cloud.Server{}, fmt.Errorf("server %s: %w", wanted, model.ErrNotFound)
	case server.ID == 0:
		return cloud.Server{}, fmt.Errorf("%w: the answer about server %s is empty", model.ErrUnavailable, wanted)
	}
	return serverFrom(server), nil
}

// OrderServer makes one attempt to buy a server.
func (h *Hetzner) OrderServer(ctx context.Context, order model.Order) (cloud.Server, error) {
	request, err := h.orderRequest(order, keys.NewNonce())
	if err != nil {
		return cloud.Server{}, err
	}
	if h.config.Attended && ctx.Err() == nil {
		// An interrupt cannot call an order back, and only its answer tells what to give back.
		ctx = context.WithoutCancel(ctx)
	}
	result, _, err := h.api.Server.Create(ctx, request)
	return foundServer(order.Name, result.Server, err)
}

func (h *Hetzner) orderRequest(order model.Order, nonce string) (hcloud.ServerCreateOpts, error) {
	if order.Driver != nil {
		return hcloud.ServerCreateOpts{}, fmt.Errorf("%w: Hetzner cannot supply a machine of the driver %s", model.ErrRefused, order.Driver.Name)
	}
	userData, err := h.config.userData(order, nonce)
	if err != nil {
		return hcloud.ServerCreateOpts{}, fmt.Errorf("%w: %w", model.ErrRefused, err)
	}
	var ids idParser
	request := hcloud.ServerCreateOpts{
		Name:       order.Name,
		ServerType: &hcloud.ServerType{Name: order.ServerType},
		Location:   &hcloud.Location{Name: order.Location},
		Image:      &hcloud.Image{ID: ids.parse(order.ImageID)},
		SSHKeys:    each(order.SSHKeyIDs, func(id string) *hcloud.SSHKey { return &hcloud.SSHKey{ID: ids.parse(id)} }),
		UserData:   userData,
		Labels:     map[string]string{},
	}
	maps.Copy(request.Labels, order.Labels)
	request.Labels[label.Nonce] = nonce
	if order.NetworkID != "" {
		request.Networks = []*hcloud.Network{{ID: ids.parse(order.NetworkID)}}
	}
	if order.Private {
		request.PublicNet, request.StartAfterCreate = &hcloud.ServerCreatePublicNet{}, new(false)
	}
	if order.PlacementGroupID != "" {
		request.PlacementGroup = &hcloud.PlacementGroup{ID: ids.parse(order.PlacementGroupID)}
	}
	return request, ids.err
}

// OrderFailure returns why one of a server's actions failed, or "" if none has.
func (h *Hetzner) OrderFailure(ctx context.Context, id string) (string, error) {
	number, err := parseID(id)
	if err != nil {
		return "", err
	}
	failed, _, err := h.api.Server.Action.ListFor(ctx, &hcloud.Server{ID: number},
		hcloud.ActionListOpts{Status: []hcloud.ActionStatus{hcloud.ActionStatusError}})
	var cause string
	for _, action := range failed {
		switch action.Command {
		case "create_server", "start_server", "attach_to_network":
			if cause == "" || action.ErrorCode != "canceled" { // One failure cancels the other actions.
				cause = fmt.Sprintf("%s failed: %s (%s)", action.Command, action.ErrorMessage, action.ErrorCode)
			}
		}
	}
	return cause, failure(err)
}

// SetPower asks for a change of power.
func (h *Hetzner) SetPower(ctx context.Context, id string, power model.Power) error {
	number, err := parseID(id)
	if err != nil {
		return err
	}
	server := &hcloud.Server{ID: number}
	switch power {
	case model.PowerOn:
		_, _, err = h.api.Server.Poweron(ctx, server)
	case model.PowerOff:
		_, _, err = h.api.Server.Poweroff(ctx, server)
	case model.PowerReset:
		_, _, err = h.api.Server.Reset(ctx, server)
	default:
		return fmt.Errorf("%w: %q is not a change of power", model.ErrRefused, power)
	}
	return failure(err)
}

// SetServerLabels replaces a server's labels.
func (h *Hetzner) SetServerLabels(ctx context.Context, id string, labels map[string]string) error {
	number, err := parseID(id)
	if err != nil {
		return err
	}
	_, _, err = h.api.Server.Update(ctx, &hcloud.Server{ID: number}, hcloud.ServerUpdateOpts{Labels: labels})
	return failure(err)
}

// DeleteServer asks for deletion, and gives [model.ErrNotFound] once the server is gone.
func (h *Hetzner) DeleteServer(ctx context.Context, id string) error {
	number, err := parseID(id)
	if err != nil {
		return err
	}
	_, _, err = h.api.Server.DeleteWithResult(ctx, &hcloud.Server{ID: number})
	return failure(err)
}

func serverFrom(s *hcloud.Server) cloud.Server {
	server := cloud.Server{ID: formatID(s.ID), Name: s.Name, State: cloud.ServerState(s.Status), Labels: s.Labels, Created: s.Created}
	server.Protected = s.Protection.Delete
	if s.ServerType != nil {
		server.ServerType, server.Architecture = s.ServerType.Name, string(s.ServerType.Architecture)
		server.Cores, server.MemoryGB = s.ServerType.Cores, float64(s.ServerType.Memory)
	}
	if s.Location != nil {
		server.Location = s.Location.Name
	}
	if !s.PublicNet.IPv4.IsUnspecified() {
		server.PublicIP = s.PublicNet.IPv4.IP.String()
	}
	if len(s.PrivateNet) > 0 && s.PrivateNet[0].IP != nil {
		server.PrivateIP, server.NetworkID = s.PrivateNet[0].IP.String(), formatID(s.PrivateNet[0].Network.ID)
	}
	if s.PlacementGroup != nil {
		server.PlacementGroupID = formatID(s.PlacementGroup.ID)
	}
	for _, firewall := range s.PublicNet.Firewalls {
		if firewall.Status == hcloud.FirewallStatusApplied {
			server.Firewalls++
		} else {
			server.FirewallPending = true
		}
	}
	return server
}
