// This is DigitalOcean's node driver from docker/machine, for tests. The driver is
// unchanged. It has no setting for its endpoint, so its transport is replaced by
// one that can reach nothing but a mock on loopback.
package main

import (
	"errors"
	"net/http"
	"net/netip"
	"os"

	"github.com/docker/machine/drivers/digitalocean"
	"github.com/docker/machine/libmachine/drivers/plugin"
)

type toMock struct{ http.Transport }

func (t *toMock) RoundTrip(request *http.Request) (*http.Response, error) {
	mock, err := netip.ParseAddrPort(os.Getenv("DIGITALOCEAN_MOCK"))
	if err != nil || !mock.Addr().IsLoopback() {
		return nil, errors.New("DIGITALOCEAN_MOCK must be a loopback address and port")
	}
	request = request.Clone(request.Context())
	request.URL.Scheme, request.URL.Host = "http", mock.String()
	return t.Transport.RoundTrip(request)
}

func main() {
	http.DefaultTransport = &toMock{}
	plugin.RegisterDriver(digitalocean.NewDriver("", ""))
}
