// Package cloudtest runs the sandbox's cloud inside a test, with no machines behind it.
package cloudtest

import (
	"cmp"
	"net/http/httptest"
	"net/netip"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"
	"github.com/stretchr/testify/require"

	"github.com/lotse-k8s/lotse/internal/sandbox/cloud"
)

// Cloud is a running fake of Hetzner's API and k3s's release sites.
type Cloud struct {
	*cloud.Cloud
	URL, Token string
	// Console acts as a person in Hetzner's console: unrecorded, unlimited and past the API faults.
	Console *hcloud.Client

	t        testing.TB
	mu       sync.Mutex
	requests Requests
}

// Start serves an empty project until the test ends. Without a config, actions end at once and there is no quota.
func Start(t testing.TB, configs ...cloud.Config) *Cloud {
	t.Helper()
	var config cloud.Config
	if len(configs) > 0 {
		config = configs[0]
	}
	server := httptest.NewUnstartedServer(nil)
	c := &Cloud{t: t, Token: cmp.Or(config.Token, strings.Repeat("t0ken", 13)[:64])}
	config.Token, config.ConsoleToken, config.Record = c.Token, "console", c.record
	config.Services = append(config.Services, netip.MustParseAddrPort(server.Listener.Addr().String()))
	c.Cloud = cloud.New(config)
	server.Config.Handler = c.Cloud
	server.Start()
	t.Cleanup(server.Close)
	t.Cleanup(c.Close)
	c.URL = server.URL
	c.Console = NewClient(c.Endpoint(), config.ConsoleToken)
	return c
}

// NewClient returns a client that never retries and polls actions quickly.
func NewClient(endpoint, token string, options ...hcloud.ClientOption) *hcloud.Client {
	return hcloud.NewClient(append(options,
		hcloud.WithEndpoint(endpoint), hcloud.WithToken(token), hcloud.WithRetryOpts(hcloud.RetryOpts{}),
		hcloud.WithPollOpts(hcloud.PollOpts{BackoffFunc: hcloud.ConstantBackoff(5 * time.Millisecond)}),
	)...)
}

// Endpoint is the value for HCLOUD_ENDPOINT.
func (c *Cloud) Endpoint() string { return c.URL + cloud.APIPath }

// Client calls the API with the project's token.
func (c *Cloud) Client() *hcloud.Client { return NewClient(c.Endpoint(), c.Token) }

// Getenv gives the settings that point Lotse at this cloud, and no others.
func (c *Cloud) Getenv(name string) string {
	return map[string]string{
		"HCLOUD_TOKEN":           c.Token,
		"HCLOUD_ENDPOINT":        c.Endpoint(),
		"LOTSE_K3S_CHANNEL_URL":  c.URL + cloud.ChannelPath,
		"LOTSE_K3S_DOWNLOAD_URL": c.URL + cloud.DownloadPath,
	}[name]
}

// Fault injects a fault, or fails the test.
func (c *Cloud) Fault(f cloud.Fault) {
	c.t.Helper()
	require.NoError(c.t, c.Inject(f))
}

// Requests returns every request so far.
func (c *Cloud) Requests() Requests {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Clone(c.requests)
}

func (c *Cloud) record(r cloud.Request) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.requests = append(c.requests, r)
}
