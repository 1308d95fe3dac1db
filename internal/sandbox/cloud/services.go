package cloud

import (
	"cmp"
	"net/http"
	"slices"

	"github.com/hetznercloud/hcloud-go/v2/hcloud/schema"
)

// service is a port of a load balancer. The sandbox forwards only plain TCP.
type service struct {
	Protocol        string      `json:"protocol"`
	ListenPort      int         `json:"listen_port"`
	DestinationPort int         `json:"destination_port"`
	Proxyprotocol   bool        `json:"proxyprotocol"`
	Check           healthCheck `json:"health_check"`
	health          map[*server]health
}

type healthCheck struct {
	Protocol string     `json:"protocol"`
	Port     int        `json:"port"`
	Interval int        `json:"interval"`
	Timeout  int        `json:"timeout"`
	Retries  int        `json:"retries"`
	HTTP     *httpCheck `json:"http,omitempty"`
}

type httpCheck struct {
	Domain      *string  `json:"domain"`
	Path        string   `json:"path"`
	Response    string   `json:"response,omitempty"`
	StatusCodes []string `json:"status_codes,omitempty"`
	TLS         bool     `json:"tls"`
}

type serviceRequest struct {
	schema.LoadBalancerActionAddServiceRequest
	HealthCheck *healthCheck `json:"health_check"`
}

// with returns the service as a request changes it.
func (v service) with(request serviceRequest) (service, error) {
	v.Protocol = cmp.Or(request.Protocol, v.Protocol)
	v.ListenPort = valueOr(request.ListenPort, v.ListenPort)
	v.DestinationPort = valueOr(request.DestinationPort, v.DestinationPort)
	v.Proxyprotocol = valueOr(request.Proxyprotocol, v.Proxyprotocol)
	standard := healthCheck{Protocol: "tcp", Port: v.DestinationPort, Interval: 15, Timeout: 10, Retries: 3}
	v.Check = valueOr(request.HealthCheck, cmp.Or(v.Check, standard))
	switch check := v.Check; {
	case v.Protocol != "tcp":
		return v, refused("unsupported_error", "the sandbox has only tcp services")
	case !isPort(v.ListenPort) || !isPort(v.DestinationPort):
		return v, invalid("listen_port", "a tcp service needs listen_port and destination_port")
	case check.Protocol != "tcp" && (check.Protocol != "http" || check.HTTP == nil):
		return v, invalid("health_check", "protocol must be tcp, or http with the field of that name")
	case !isPort(check.Port) || check.Interval < 3 || check.Interval > 60 ||
		check.Timeout < 1 || check.Timeout > 60 || check.Retries < 1 || check.Retries > 5:
		return v, invalid("health_check", "needs a port, an interval of 3 to 60, a timeout of 1 to 60 and 1 to 5 retries")
	}
	return v, nil
}

func (b *balancer) serviceOn(port int) *service {
	for _, v := range b.services {
		if v.ListenPort == port {
			return v
		}
	}
	return nil
}

func (c *Cloud) addService(b *balancer, request serviceRequest) error {
	v, err := service{}.with(request)
	switch {
	case err != nil:
		return err
	case b.serviceOn(v.ListenPort) != nil:
		return failure(http.StatusPreconditionFailed, "source_port_already_used", "port %d is already used", v.ListenPort)
	case len(b.services) >= b.kind.MaxServices:
		return overLimit("services_per_load_balancer")
	}
	b.services = append(b.services, &v)
	c.after(0, func() { c.checkHealth(b, &v) })
	return nil
}

func (b *balancer) updateService(request serviceRequest) error {
	v := b.serviceOn(orZero(request.ListenPort))
	if v == nil {
		return notFound("service")
	}
	changed, err := v.with(request)
	if err == nil {
		*v = changed
	}
	return err
}

func (b *balancer) deleteService(request schema.LoadBalancerDeleteServiceRequest) error {
	i := slices.Index(b.services, b.serviceOn(request.ListenPort))
	if i < 0 {
		return notFound("service")
	}
	b.services = slices.Delete(b.services, i, i+1)
	return nil
}
