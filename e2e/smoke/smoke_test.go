//go:build unix

package main

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"
	"github.com/hetznercloud/hcloud-go/v2/hcloud/schema"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lotse-k8s/lotse/internal/sandbox/cloudtest"
)

func TestPageMustBeTheFirstPods(t *testing.T) {
	pod := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "web-2") }))
	defer pod.Close()
	address := pod.Listener.Addr().String()
	assert.NoError(t, checkPage(t.Context(), pod.Client(), address, "web-2"))
	assert.ErrorContains(t, checkPage(t.Context(), pod.Client(), address, "web-1"), `the volume should hold "web-1"`)
}

func TestCostCountsAllThatIsBought(t *testing.T) {
	var prices schema.Pricing
	require.NoError(t, json.Unmarshal([]byte(`{
		"server_types": [{"name": "cx23", "prices": [
			{"location": "fsn1", "price_hourly": {"gross": "1000"}}, {"location": "sin", "price_hourly": {"gross": "7"}}]}],
		"primary_ips": [{"type": "ipv4", "prices": [{"location": "fsn1", "price_hourly": {"gross": "100"}}]}],
		"load_balancer_types": [{"name": "lb11", "prices": [{"location": "fsn1", "price_hourly": {"gross": "10"}}]}],
		"volume": {"price_per_gb_month": {"gross": "60"}}}`), &prices))
	cost, err := hourlyCost(prices, "cx23", "fsn1")
	require.NoError(t, err)
	assert.InDelta(t, 4421, cost, 0.001)
	_, err = hourlyCost(prices, "cx23", "hel1")
	assert.ErrorContains(t, err, "no price for cx23 in hel1")
}

func TestCleanUpDeletesItsVolumeAndListsWhatElseIsNew(t *testing.T) {
	cloud := cloudtest.Start(t)
	c := &check{options: options{program: "true"}, name: "smoke-test", volume: "pvc-1", api: cloud.Client()}
	buy := func(name string) {
		created, _, err := c.api.Volume.Create(t.Context(), hcloud.VolumeCreateOpts{Name: name, Size: 10, Location: &hcloud.Location{Name: "fsn1"}})
		require.NoError(t, err)
		require.NoError(t, c.api.Action.WaitFor(t.Context(), created.Action))
	}
	for i := range 51 { // more than a page
		buy(fmt.Sprint("old-", i))
	}
	before, err := inventory(t.Context(), c.api)
	require.NoError(t, err)
	buy("pvc-1")
	buy("pvc-2")

	err = c.cleanUp(t.Context(), before)
	require.ErrorContains(t, err, " pvc-2\n")
	assert.Equal(t, 1, strings.Count(err.Error(), "volumes/"))
	after, err := inventory(t.Context(), c.api)
	require.NoError(t, err)
	assert.Len(t, after, 52)
}
