//go:build unix

package main

import (
	"context"
	"fmt"
	"net/http"
	"strconv"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"
	"github.com/hetznercloud/hcloud-go/v2/hcloud/schema"
)

// What one run buys.
const (
	servers   = 4 // two at first, one to grow and one to replace
	balancers = 2 // the API's and the Service's
	volumeGB  = 10

	balancerType = "lb11"
	// hoursAMonth is on the low side, so that the volume's hourly price is not understated.
	hoursAMonth = 600
)

// readPrices goes round Pricing.Get, which can panic.
func readPrices(ctx context.Context, api *hcloud.Client) (schema.Pricing, error) {
	var answer schema.PricingGetResponse
	request, err := api.NewRequest(ctx, http.MethodGet, "/pricing", nil)
	if err == nil {
		_, err = api.Do(request, &answer)
	}
	return answer.Pricing, err
}

// hourlyCost is the gross price of having all that a run buys for one hour.
func hourlyCost(prices schema.Pricing, serverType, location string) (float64, error) {
	hourly := hourlyPrices(prices, location)
	if hourly[serverType] == 0 {
		return 0, fmt.Errorf("there is no price for %s in %s: choose others, as in make smoke SMOKE_FLAGS='-type cpx22 -location nbg1'", serverType, location)
	}
	volume := volumeGB * amount(prices.Volume.PricePerGBPerMonth.Gross) / hoursAMonth
	return servers*(hourly[serverType]+hourly["ipv4"]) + balancers*hourly[balancerType] + volume, nil
}

// hourlyPrices has the types of server, load balancer and address by name.
func hourlyPrices(prices schema.Pricing, location string) map[string]float64 {
	hourly := map[string]float64{}
	note := func(name, where, gross string) {
		if where == location {
			hourly[name] = amount(gross)
		}
	}
	for _, t := range prices.ServerTypes {
		for _, p := range t.Prices {
			note(t.Name, p.Location, p.PriceHourly.Gross)
		}
	}
	for _, t := range prices.LoadBalancerTypes {
		for _, p := range t.Prices {
			note(t.Name, p.Location, p.PriceHourly.Gross)
		}
	}
	for _, t := range prices.PrimaryIPs {
		for _, p := range t.Prices {
			note(t.Type, p.Location, p.PriceHourly.Gross)
		}
	}
	return hourly
}

func amount(decimal string) float64 {
	value, _ := strconv.ParseFloat(decimal, 64) // a missing price is 0
	return value
}
