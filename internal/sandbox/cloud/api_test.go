package cloud_test

import (
	"context"
	"crypto/sha256"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/netip"
	"testing"
	"time"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lotse-k8s/lotse/internal/sandbox/cloud"
	"github.com/lotse-k8s/lotse/internal/sandbox/cloudtest"
)

func TestTheRateLimitRefillsByOneASecond(t *testing.T) {
	inProject(t, func(t *testing.T, p *project) {
		p.fault(cloud.Fault{Kind: cloud.Budget, Limit: 1})
		_, response, err := p.Location.GetByID(p.ctx, 1)
		require.NoError(t, err)
		assert.Equal(t, hcloud.Ratelimit{Limit: 3600, Reset: time.Unix(time.Now().Unix()+3600, 0)}, response.Meta.Ratelimit)
		assert.Equal(t, "429 rate_limit_exceeded", p.send("GET /locations", ""))
		_, err = p.client("console").Location.All(p.ctx)
		require.NoError(t, err)
		time.Sleep(time.Second)
		assert.Equal(t, "200", p.send("GET /locations", ""))
		assert.Equal(t, "429 rate_limit_exceeded", p.send("GET /locations", ""))
		assert.Len(t, p.requests, 4, "the console is not recorded")
	})
}

func TestListsArePagedAndFiltered(t *testing.T) {
	inProject(t, func(t *testing.T, p *project) {
		for i := range 60 {
			p.buyServer(fmt.Sprint("s", i), `"labels":{"third":"%d"}`, i%3)
		}
		count := func(options hcloud.ListOpts) int {
			servers, _, err := p.Client.Server.List(p.ctx, hcloud.ServerListOpts{ListOpts: options})
			require.NoError(t, err)
			return len(servers)
		}
		assert.Equal(t, 25, count(hcloud.ListOpts{}))
		assert.Equal(t, 50, count(hcloud.ListOpts{PerPage: 500}))
		assert.Equal(t, 10, count(hcloud.ListOpts{PerPage: 50, Page: 2}))
		assert.Zero(t, count(hcloud.ListOpts{Page: 1 << 60}))
		for selector, want := range map[string]int{"third=1": 20, "third!=1": 40, "third in (0,2),third notin (2)": 20, "!third": 0} {
			assert.Equal(t, want, count(hcloud.ListOpts{PerPage: 50, LabelSelector: selector}), selector)
		}
		assert.Equal(t, "422 invalid_input", p.send("GET /servers?label_selector=third>1", ""))

		p.fault(cloud.Fault{Kind: cloud.Unlisted, Server: "s7"})
		all, err := p.Client.Server.All(p.ctx)
		require.NoError(t, err)
		assert.Len(t, all, 59)
	})
}

func TestAnUpdateReplacesAllLabels(t *testing.T) {
	inProject(t, func(t *testing.T, p *project) {
		id := p.buyServer("a", `"labels":{"old":"1"}`).ID
		p.do(at("PUT /servers/%d", id), `{"labels":{"new":"1"}}`)
		p.do(at("PUT /servers/%d", id), `{"name":"b"}`)
		assert.Equal(t, map[string]string{"new": "1"}, p.server(id).Labels)
		assert.Equal(t, "b", p.server(id).Name)
	})
}

func TestTheCatalog(t *testing.T) {
	inProject(t, func(t *testing.T, p *project) {
		for _, path := range []string{"/locations", "/server_types", "/load_balancer_types", "/images", "/pricing", "/images/161547269"} {
			p.do("GET "+path, "")
		}
		assert.Empty(t, p.requests.Matching("GET /images").Containing("debian-11"))
		retired, _, err := p.Image.GetForArchitecture(p.ctx, "debian-11", hcloud.ArchitectureARM)
		require.NoError(t, err)
		assert.NotNil(t, retired.Deprecation)
		assert.Equal(t, "410 deprecated_api_endpoint", p.send("GET /datacenters", ""))
		assert.Equal(t, "410 deprecated_api_endpoint", p.send("GET /actions", ""))
	})
}

func TestAPIFaults(t *testing.T) {
	inProject(t, func(t *testing.T, p *project) {
		_, err := p.client("wrong").Location.All(p.ctx)
		assert.True(t, hcloud.IsError(err, hcloud.ErrorCodeUnauthorized))

		p.fault(cloud.Fault{Kind: cloud.APIError, Status: 503, Path: "/servers", Count: 1})
		assert.Equal(t, "200", p.send("GET /networks", ""))
		assert.Equal(t, "503 unavailable", p.send("GET /servers", ""))
		assert.Equal(t, "200", p.send("GET /servers", ""))

		p.fault(cloud.Fault{Kind: cloud.ReadOnlyToken})
		assert.Equal(t, "200", p.send("GET /servers", ""))
		assert.Equal(t, "403 forbidden", p.send("POST /servers", "%s", order("a", "")))
		p.Clear()
		p.buyServer("a", "")
	})
}

func TestFaultsThatMakeNoSenseAreRefused(t *testing.T) {
	c := cloudtest.Start(t)
	for want, fault := range map[string]cloud.Fault{
		`no fault "flood"`:     {Kind: "flood"},
		"choose from fsn1":     {Kind: cloud.CutOff, Location: "paris"},
		"no server type":       {Kind: cloud.SoldOut, ServerType: "cx99"},
		"no server is called":  {Kind: cloud.Destroy, Server: "nobody"},
		"or a pattern":         {Kind: cloud.NeverJoins, Server: "web-["},
		"no action to fail":    {Kind: cloud.FailedAction, Command: "explode"},
		"400 to 599":           {Kind: cloud.APIError, Status: 200},
		"is not a k3s release": {Kind: cloud.Channel, Channel: "stable", Version: "1.36"},
		"no negative number":   {Kind: cloud.SoldOut, Count: -1},
		"start with a slash":   {Kind: cloud.LostReply, Path: "servers"},
	} {
		assert.ErrorContains(t, c.Inject(fault), want)
	}
}

func TestALostReplyStillTakesEffect(t *testing.T) {
	c := cloudtest.Start(t)
	c.Fault(cloud.Fault{Kind: cloud.LostReply, Method: "post", Count: 1})
	group := hcloud.PlacementGroupCreateOpts{Name: "g", Type: hcloud.PlacementGroupTypeSpread}
	_, _, err := c.Client().PlacementGroup.Create(t.Context(), group)
	require.ErrorIs(t, err, io.EOF)
	_, _, err = c.Client().PlacementGroup.Create(t.Context(), group)
	assert.True(t, hcloud.IsError(err, hcloud.ErrorCodeUniquenessError))
	assert.True(t, c.Requests()[0].Lost)
}

func get(t *testing.T, client *http.Client, url string) (int, string) {
	response, err := client.Get(url)
	require.NoError(t, err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	require.NoError(t, err)
	return response.StatusCode, string(body)
}

func TestChannelsAndDownloads(t *testing.T) {
	c := cloudtest.Start(t)
	fetch := func(path string) (int, string) { return get(t, http.DefaultClient, c.URL+path) }
	const release = cloud.DownloadPath + "/v1.36.9%2Bk3s1/"
	status, _ := fetch(release + "k3s")
	assert.Equal(t, http.StatusNotFound, status)

	c.Fault(cloud.Fault{Kind: cloud.Channel, Channel: "stable", Version: "v1.36.9+k3s1"})
	_, channels := fetch(cloud.ChannelPath)
	assert.Contains(t, channels, `"name":"stable","latest":"v1.36.9+k3s1"`)
	_, sums := fetch(release + "sha256sum-arm64.txt")
	line := func() string {
		_, binary := fetch(release + "k3s-arm64")
		return fmt.Sprintf("%x  k3s-arm64\n", sha256.Sum256([]byte(binary)))
	}
	assert.Contains(t, sums, line())
	c.Fault(cloud.Fault{Kind: cloud.BadChecksum})
	assert.NotContains(t, sums, line())

	c.Fault(cloud.Fault{Kind: cloud.ChannelsDown})
	status, _ = fetch(cloud.ChannelPath)
	assert.Equal(t, http.StatusServiceUnavailable, status)
}

func TestARefusedAddressStaysRefusedForItsNextHolder(t *testing.T) {
	c := cloudtest.Start(t)
	download := func(name string) int {
		created, _, err := c.Console.Server.Create(t.Context(), hcloud.ServerCreateOpts{
			Name: name, ServerType: &hcloud.ServerType{Name: "cx23"}, Image: &hcloud.Image{Name: "debian-13"},
		})
		require.NoError(t, err)
		require.NoError(t, c.Console.Action.WaitFor(t.Context(), created.NextActions...))
		from := &http.Client{Transport: &http.Transport{DialContext: func(ctx context.Context, _, to string) (net.Conn, error) {
			return c.Dial(ctx, addressOf(created.Server.PublicNet.IPv4.IP), netip.MustParseAddrPort(to))
		}}}
		status, _ := get(t, from, c.URL+cloud.DownloadPath+"/v1.36.5+k3s1/k3s")
		return status
	}
	c.Fault(cloud.Fault{Kind: cloud.RefusedDownload, Server: "first"})
	assert.Equal(t, http.StatusForbidden, download("first"))
	assert.Equal(t, http.StatusOK, download("beside-it"))
	c.Fault(cloud.Fault{Kind: cloud.Destroy, Server: "first"})
	assert.Equal(t, http.StatusForbidden, download("after-it"))
}
