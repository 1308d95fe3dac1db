package actions_test

import (
	"context"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"strconv"
	"testing"
	"time"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lotse-k8s/lotse/actions"
	"github.com/lotse-k8s/lotse/env"
	"github.com/lotse-k8s/lotse/internal/keys"
	sandbox "github.com/lotse-k8s/lotse/internal/sandbox/cloud"
	"github.com/lotse-k8s/lotse/internal/sandbox/cloudtest"
	"github.com/lotse-k8s/lotse/label"
	"github.com/lotse-k8s/lotse/model"
	"github.com/lotse-k8s/lotse/model/cloud"
)

// project is a fake Hetzner project and one cluster's actions on it.
type project struct {
	*cloudtest.Cloud
	t      *testing.T
	act    *actions.Actions
	key    keys.Recovery
	labels map[string]string
}

func newProject(t *testing.T, configs ...sandbox.Config) *project {
	p := &project{Cloud: cloudtest.Start(t, configs...), t: t, key: keys.Generate()}
	settings, err := env.Read(p.Getenv)
	require.NoError(t, err)
	p.act = actions.New(actions.Config{Settings: settings, Key: p.key, Token: func() env.Secret { return env.NewSecret(p.Token) }})
	p.labels = map[string]string{label.ClusterID: p.key.ClusterID()}
	t.Cleanup(p.act.Close)
	return p
}

func (p *project) resource(name string) cloud.Resource {
	return cloud.Resource{Name: name, Labels: p.labels}
}

// order returns a valid order, and makes all that it refers to.
func (p *project) order(name string) model.Order {
	ctx := p.t.Context()
	network, err := p.act.CreateNetwork(ctx, cloud.Network{Resource: p.resource("prod"), IPRange: "10.0.0.0/16", Subnet: "10.0.0.0/17", Zone: "eu-central"})
	require.NoError(p.t, err)
	key, err := p.act.CreateSSHKey(ctx, cloud.SSHKey{Resource: p.resource("login"), PublicKey: p.key.LoginKey().Authorized()})
	require.NoError(p.t, err)
	group, err := p.act.CreatePlacementGroup(ctx, cloud.PlacementGroup{Resource: p.resource("web")})
	require.NoError(p.t, err)
	catalog, err := p.act.ReadCatalog(ctx, nil)
	require.NoError(p.t, err)
	order := model.Order{
		Name: name, ServerType: "cx23", Location: "fsn1", Architecture: "x86", Version: "v1.36.5+k3s1", Labels: p.labels,
		NetworkID: network.ID, PlacementGroupID: group.ID, SSHKeyIDs: []string{key.ID},
		Network: model.NetworkSpec{PodRange: "10.42.0.0/16", ServiceRange: "10.43.0.0/16"},
	}
	for _, image := range catalog.Images {
		if image.Name == "ubuntu-24.04" && image.Architecture == "x86" {
			order.ImageID = image.ID
		}
	}
	return order
}

func (p *project) await(id string, state cloud.ServerState) (server cloud.Server) {
	p.eventually(func() (err error) {
		if server, err = p.act.GetServer(p.t.Context(), id); err == nil && server.State != state {
			err = fmt.Errorf("the server is %s", server.State)
		}
		return err
	})
	return server
}

func (p *project) eventually(try func() error) {
	p.t.Helper()
	require.EventuallyWithT(p.t, func(c *assert.CollectT) { assert.NoError(c, try()) }, 30*time.Second, 20*time.Millisecond)
}

func TestAServersLife(t *testing.T) {
	p, ctx := newProject(t), t.Context()
	order := p.order("prod-web-1")
	ordered, err := p.act.OrderServer(ctx, order)
	require.NoError(t, err)
	assert.NotEmpty(t, ordered.Labels[label.Nonce])
	assert.NotContains(t, order.Labels, label.Nonce)

	server := p.await(ordered.ID, cloud.ServerRunning)
	assert.Equal(t, []string{"cx23", "x86", "fsn1", order.PlacementGroupID}, []string{server.ServerType, server.Architecture, server.Location, server.PlacementGroupID})
	assert.Regexp(t, `^10\.0\.`, server.PrivateIP)
	assert.NotEmpty(t, server.PublicIP)

	_, err = p.act.OrderServer(ctx, order)
	require.ErrorIs(t, err, model.ErrNameTaken)
	order.Name, order.Labels = "foreign", nil
	_, err = p.act.OrderServer(ctx, order)
	require.NoError(t, err)
	listed, err := p.act.ListServers(ctx)
	require.NoError(t, err)
	require.Len(t, listed, 1)
	assert.Equal(t, server.ID, listed[0].ID)
	_, err = p.act.FindServer(ctx, "foreign")
	require.NoError(t, err)

	p.eventually(func() error { return p.act.SetPower(ctx, server.ID, model.PowerOff) })
	p.await(server.ID, cloud.ServerOff)
	p.eventually(func() error { return p.act.DeleteServer(ctx, server.ID) })
	require.EventuallyWithT(t, func(c *assert.CollectT) {
		_, err := p.act.GetServer(ctx, server.ID)
		assert.ErrorIs(c, err, model.ErrNotFound)
	}, 30*time.Second, 20*time.Millisecond)
	assert.ErrorIs(t, p.act.DeleteServer(ctx, server.ID), model.ErrNotFound)
}

func TestAFailedOrderIsSentOnceAndSorted(t *testing.T) {
	for _, test := range []struct {
		fault sandbox.Fault
		want  error
	}{
		{sandbox.Fault{Kind: sandbox.SoldOut}, model.ErrSoldOut},
		{sandbox.Fault{Kind: sandbox.NotOnSale}, model.ErrSoldOut},
		{sandbox.Fault{Kind: sandbox.LostReply}, model.ErrUnavailable},
		{sandbox.Fault{Kind: sandbox.ReadOnlyToken}, model.ErrUnauthorized},
		{sandbox.Fault{Kind: sandbox.APIError, Status: 401}, model.ErrUnauthorized},
		{sandbox.Fault{Kind: sandbox.APIError, Status: 403, Code: "resource_limit_exceeded"}, model.ErrQuota},
		{sandbox.Fault{Kind: sandbox.APIError, Status: 403, Code: "maintenance"}, model.ErrUnavailable},
		{sandbox.Fault{Kind: sandbox.APIError, Status: 409, Code: "conflict"}, model.ErrBusy},
		{sandbox.Fault{Kind: sandbox.APIError, Status: 422, Code: "placement_group_member_limit_reached"}, model.ErrGroupFull},
		{sandbox.Fault{Kind: sandbox.APIError, Status: 422, Code: "placement_error"}, model.ErrGroupFull},
		{sandbox.Fault{Kind: sandbox.APIError, Status: 422, Code: "placement_error"}, model.ErrSoldOut},
		{sandbox.Fault{Kind: sandbox.APIError, Status: 422, Code: "not_invented_yet"}, model.ErrRefused},
		{sandbox.Fault{Kind: sandbox.APIError, Status: 429}, model.ErrRateLimited},
		{sandbox.Fault{Kind: sandbox.APIError, Status: 504}, model.ErrUnavailable},
	} {
		t.Run(fmt.Sprint(test.fault.Kind, test.fault.Status, test.fault.Code), func(t *testing.T) {
			p := newProject(t)
			order := p.order("prod-web-1")
			p.Fault(test.fault)
			_, err := p.act.OrderServer(t.Context(), order)
			require.ErrorIs(t, err, test.want)
			assert.Len(t, p.Requests().Matching("POST /servers"), 1)
		})
	}
}

func TestOrderFailureNamesTheAction(t *testing.T) {
	p := newProject(t)
	order := p.order("prod-web-1")
	p.Fault(sandbox.Fault{Kind: sandbox.FailedAction, Command: "attach_to_network"})
	server, err := p.act.OrderServer(t.Context(), order)
	require.NoError(t, err)
	require.EventuallyWithT(t, func(c *assert.CollectT) {
		failure, err := p.act.OrderFailure(t.Context(), server.ID)
		assert.NoError(c, err)
		assert.Contains(c, failure, "attach_to_network failed")
	}, 30*time.Second, 20*time.Millisecond)
}

// detach takes a load balancer off its network, as a person in the Console might.
func (p *project) detach(name string) {
	ctx := p.t.Context()
	require.EventuallyWithT(p.t, func(c *assert.CollectT) {
		balancer, _, err := p.Console.LoadBalancer.GetByName(ctx, name)
		require.NoError(c, err)
		require.NotEmpty(c, balancer.PrivateNet)
		action, _, err := p.Console.LoadBalancer.DetachFromNetwork(ctx, balancer, hcloud.LoadBalancerDetachFromNetworkOpts{Network: balancer.PrivateNet[0].Network})
		require.NoError(c, err)
		require.NoError(c, p.Console.Action.WaitFor(ctx, action))
	}, time.Minute, 10*time.Millisecond)
}

func TestResourcesReadBackAndEveryChangeCanBeRepeated(t *testing.T) {
	p, ctx := newProject(t), t.Context()
	order := p.order("prod-api-1")
	server, err := p.act.OrderServer(ctx, order)
	require.NoError(t, err)
	firewall, err := p.act.PutFirewall(ctx, cloud.Firewall{Resource: p.resource("nodes"), Selectors: []string{label.OfCluster(p.key.ClusterID())}})
	require.NoError(t, err)
	firewall.Rules = []cloud.FirewallRule{
		{Description: "SSH", Protocol: "tcp", Port: "22", Sources: []string{"198.51.100.7/32", "::/0"}},
		{Protocol: "icmp", Sources: []string{"0.0.0.0/0"}},
	}
	balancer, err := p.act.CreateLoadBalancer(ctx, cloud.LoadBalancer{Resource: p.resource("api"), Type: "lb11", Location: "fsn1", NetworkID: order.NetworkID})
	require.NoError(t, err)
	twice := func(change func() error) {
		t.Helper()
		p.eventually(change)
		p.eventually(change)
	}
	twice(func() error { _, err := p.act.PutFirewall(ctx, firewall); return err })
	p.detach("api")
	twice(func() error { return p.act.AttachLoadBalancer(ctx, balancer.ID, order.NetworkID) })
	twice(func() error { return p.act.SetTarget(ctx, balancer.ID, server.ID, true) })
	founded := maps.Clone(p.labels)
	founded[label.Founded] = "true"
	twice(func() error { return p.act.SetNetworkLabels(ctx, order.NetworkID, founded) })

	before := len(p.Requests())
	read, err := p.act.ReadResources(ctx)
	require.NoError(t, err)
	assert.Len(t, p.Requests()[before:], 5)
	assert.Equal(t, []cloud.Firewall{firewall}, read.Firewalls)
	assert.Equal(t, []cloud.Network{{Resource: cloud.Resource{ID: order.NetworkID, Name: "prod", Labels: founded}, IPRange: "10.0.0.0/16", Subnet: "10.0.0.0/17", Zone: "eu-central"}}, read.Networks)
	assert.Equal(t, []string{server.ID}, read.LoadBalancers[0].Targets)
	assert.Equal(t, order.NetworkID, read.LoadBalancers[0].NetworkID)
	assert.NotEmpty(t, read.LoadBalancers[0].PublicIP)

	twice(func() error { return p.act.SetTarget(ctx, balancer.ID, server.ID, false) })
	twice(func() error { return p.act.DeleteResource(ctx, cloud.KindFirewall, firewall.ID) })
	twice(func() error { return p.act.DeleteResource(ctx, cloud.KindLoadBalancer, balancer.ID) })
	twice(func() error { return p.act.DeleteResource(ctx, cloud.KindSSHKey, order.SSHKeyIDs[0]) })
	read, err = p.act.ReadResources(ctx)
	require.NoError(t, err)
	assert.Empty(t, read.Firewalls)
	assert.Empty(t, read.SSHKeys)
	t.Run("as the OpenAPI document says", func(t *testing.T) { cloudtest.CheckOpenAPI(t, p.Requests()) })
}

func TestEveryChangeOfALoadBalancerReadsBackAndCanBeRepeated(t *testing.T) {
	p, ctx := newProject(t), t.Context()
	order := p.order("prod-api-1")
	service := cloud.BalancerService{Protocol: "tcp", ListenPort: 80, DestinationPort: 81}
	service.Check = cloud.HealthCheck{Protocol: "tcp", Port: 82, Interval: 4 * time.Second, Timeout: time.Second, Retries: 5}
	made, err := p.act.CreateLoadBalancer(ctx, cloud.LoadBalancer{
		Resource: p.resource("api"), Type: "lb21", Location: "fsn1", NetworkID: order.NetworkID, Services: []cloud.BalancerService{service},
	})
	require.NoError(t, err)
	inConsole, _, err := p.Console.LoadBalancer.GetByName(ctx, "api")
	require.NoError(t, err)
	p.eventually(func() error {
		_, _, err := p.Console.LoadBalancer.AddLabelSelectorTarget(ctx, inConsole, hcloud.LoadBalancerAddLabelSelectorTargetOpts{Selector: "a=b", UsePrivateIP: new(true)})
		return err
	})
	p.eventually(func() error { _, _, err := p.Console.LoadBalancer.DisablePublicInterface(ctx, inConsole); return err })
	read := func() cloud.LoadBalancer {
		all, err := p.act.ReadResources(ctx)
		require.NoError(t, err)
		return all.LoadBalancers[0]
	}
	assert.Equal(t, []cloud.BalancerService{service}, read().Services)
	assert.Equal(t, 75, read().MaxTargets)

	other, changed := service, service
	other.ListenPort, changed.ProxyProtocol, changed.Check.Retries = 443, true, 1
	for _, change := range []cloud.BalancerChange{
		{Expose: true}, {UpdateService: changed}, {AddService: other}, {DropService: 80}, {DropTarget: cloud.Target{Selector: "a=b"}},
		{Algorithm: "least_connections"}, {Type: "lb11"}, {LeaveNetwork: order.NetworkID},
	} {
		require.False(t, change.MadeTo(read()), change)
		for range 2 {
			p.eventually(func() error { return p.act.ChangeLoadBalancer(ctx, made.ID, change) })
		}
		assert.True(t, change.MadeTo(read()), change)
	}
	t.Run("as the OpenAPI document says", func(t *testing.T) { cloudtest.CheckOpenAPI(t, p.Requests()) })
}

func TestANameAndLabelsAreChangedApart(t *testing.T) {
	p, ctx := newProject(t), t.Context()
	order := p.order("prod-api-1")
	labels := map[string]string{label.ClusterID: p.key.ClusterID(), "a": "b"}
	for kind, id := range map[cloud.ResourceKind]string{
		cloud.KindNetwork: order.NetworkID, cloud.KindSSHKey: order.SSHKeyIDs[0], cloud.KindPlacementGroup: order.PlacementGroupID,
	} {
		require.NoError(t, p.act.UpdateResource(ctx, kind, cloud.Resource{ID: id, Labels: labels}))
		require.NoError(t, p.act.UpdateResource(ctx, kind, cloud.Resource{ID: id, Name: "new"}))
	}
	read, err := p.act.ReadResources(ctx)
	require.NoError(t, err)
	for _, r := range []cloud.Resource{read.Networks[0].Resource, read.SSHKeys[0].Resource, read.PlacementGroups[0].Resource} {
		assert.Equal(t, cloud.Resource{ID: r.ID, Name: "new", Labels: labels}, r)
	}
}

func TestAFirewallGetsNewRulesAndItsSelectorBack(t *testing.T) {
	p, ctx := newProject(t, sandbox.Config{ActionTime: time.Second}), t.Context()
	firewall, err := p.act.PutFirewall(ctx, cloud.Firewall{Resource: p.resource("nodes")})
	require.NoError(t, err)
	firewall.Selectors = []string{label.OfCluster(p.key.ClusterID())}
	firewall.Rules = []cloud.FirewallRule{{Protocol: "icmp", Sources: []string{"0.0.0.0/0"}}}
	p.eventually(func() error { _, err := p.act.PutFirewall(ctx, firewall); return err })
	read, err := p.act.ReadResources(ctx)
	require.NoError(t, err)
	assert.Equal(t, []cloud.Firewall{firewall}, read.Firewalls)
}

func TestCatalog(t *testing.T) {
	p := newProject(t)
	p.Fault(sandbox.Fault{Kind: sandbox.RetireType, ServerType: "cx33", Location: "fsn1", In: time.Hour})
	catalog, err := p.act.ReadCatalog(t.Context(), []string{"ubuntu-24.04"})
	require.NoError(t, err)
	assert.Len(t, p.Requests(), 4)
	assert.Equal(t, "EUR", catalog.Currency)
	assert.Equal(t, "us-east", catalog.Zones["ash"])
	assert.Equal(t, "arm", catalog.ServerTypes["cax11"].Architecture)
	assert.NotContains(t, catalog.ServerTypes["cx23"].Offers, "ash")
	assert.WithinDuration(t, time.Now().Add(time.Hour), catalog.ServerTypes["cx33"].Offers["fsn1"].Retires, time.Minute)
	assert.Zero(t, catalog.ServerTypes["cx33"].Offers["nbg1"].Retires)
	for _, price := range []float64{
		catalog.ServerTypes["cx23"].Offers["fsn1"].Hourly, catalog.IPv4["fsn1"].Monthly, catalog.LoadBalancers["lb11"]["fsn1"].Monthly, catalog.VolumePerGB,
	} {
		assert.Positive(t, price)
	}

	unknown, err := p.act.ReadCatalog(t.Context(), []string{"4711", "plan9"})
	require.NoError(t, err)
	assert.Equal(t, catalog.Images, unknown.Images)
}

func TestReleases(t *testing.T) {
	p, ctx := newProject(t), t.Context()
	channels, err := p.act.ReadChannels(ctx)
	require.NoError(t, err)
	require.NoError(t, p.act.CheckRelease(ctx, channels["stable"]))
	require.ErrorIs(t, p.act.CheckRelease(ctx, "v1.99.0+k3s1"), model.ErrNotFound)

	p.Fault(sandbox.Fault{Kind: sandbox.RefusedDownload, Status: 403})
	err = p.act.CheckRelease(ctx, channels["stable"])
	require.ErrorContains(t, err, "403")
	assert.NotErrorIs(t, err, model.ErrNotFound)
}

func TestOnlyHetznersOwnWordProvesAServerGone(t *testing.T) {
	for name, handler := range map[string]http.HandlerFunc{
		"a proxy's 404":   http.NotFound,
		"an empty answer": func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "{}") },
		"a login page":    func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "<html>") },
		"a redirect":      func(w http.ResponseWriter, r *http.Request) { http.Redirect(w, r, "/elsewhere", http.StatusFound) },
	} {
		server := httptest.NewServer(handler)
		hetzner := actions.NewHetzner(actions.Config{Settings: env.Settings{Endpoint: server.URL}, Token: func() env.Secret { return env.Secret{} }})
		_, err := hetzner.GetServer(t.Context(), "1")
		assert.ErrorIs(t, err, model.ErrUnavailable, name)
		server.Close()
	}
}

// attended returns a person's actions on a Hetzner that answers as the handler does.
func attended(t *testing.T, handler http.HandlerFunc) *actions.Hetzner {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		handler(w, r)
	}))
	t.Cleanup(server.Close)
	return actions.NewHetzner(actions.Config{
		Settings: env.Settings{Endpoint: server.URL, DownloadURL: server.URL},
		Token:    func() env.Secret { return env.Secret{} }, Key: keys.Generate(), Attended: true,
	})
}

func TestAnInterruptedOrderStillLearnsWhatItBought(t *testing.T) {
	ctx, interrupt := context.WithCancel(t.Context())
	hetzner := attended(t, func(w http.ResponseWriter, _ *http.Request) {
		interrupt()
		fmt.Fprint(w, `{"server": {"id": 7}}`)
	})
	order := newProject(t).order("prod-web-1")
	server, err := hetzner.OrderServer(ctx, order)
	require.NoError(t, err)
	assert.Equal(t, "7", server.ID)
	_, err = hetzner.OrderServer(ctx, order)
	assert.ErrorIs(t, err, context.Canceled)
}

func TestAFirewallThatHasJustBeenTakenOffIsDeleted(t *testing.T) {
	hetzner := attended(t, func(w http.ResponseWriter, r *http.Request) {
		switch r.Method {
		case http.MethodGet:
			fmt.Fprint(w, `{"firewall": {"id": 7, "applied_to": [{"type": "label_selector", "label_selector": {"selector": "a=b"}}]}}`)
		case http.MethodPost:
			w.WriteHeader(http.StatusNotFound)
			fmt.Fprint(w, `{"error": {"code": "firewall_resource_not_found", "message": "not applied"}}`)
		default:
			w.WriteHeader(http.StatusNoContent)
		}
	})
	assert.NoError(t, hetzner.DeleteResource(t.Context(), cloud.KindFirewall, "7"))
}

func TestAListHasEveryPageOnce(t *testing.T) {
	const pages = 13
	for name, lastPage := range map[string]string{"the last is named": fmt.Sprint(pages), "it is not": "null", "the list has grown": "4", "it has shrunk": "16"} {
		servers, err := attended(t, func(w http.ResponseWriter, r *http.Request) {
			page, _ := strconv.Atoi(r.URL.Query().Get("page"))
			items, next := fmt.Sprintf(`{"id": %d}`, page), fmt.Sprint(page+1)
			if page >= pages {
				next = "null"
			}
			if page > pages {
				items = ""
			}
			fmt.Fprintf(w, `{"servers": [%s], "meta": {"pagination": {"next_page": %s, "last_page": %s}}}`, items, next, lastPage)
		}).ListServers(t.Context())
		require.NoError(t, err, name)
		require.Len(t, servers, pages, name)
		for i, server := range servers {
			assert.Equal(t, fmt.Sprint(i+1), server.ID, name)
		}
	}
}
