package cloud

import (
	"cmp"
	"context"
	"crypto/tls"
	"io"
	"net"
	"net/http"
	"path"
	"slices"
	"strconv"
	"strings"
	"time"
)

const (
	healthy   = "healthy"
	unhealthy = "unhealthy"
	unknown   = "unknown"
)

// health is what a service knows of one server.
type health struct {
	status   string
	contrary int // checks in a row that said otherwise
}

// after applies a check. The first decides; from then on it takes as many to fail as to recover.
func (h health) after(passed bool, retries int) health {
	verdict := unhealthy
	if passed {
		verdict = healthy
	}
	if h.status == "" || h.status == verdict || h.contrary+1 >= retries {
		return health{status: verdict}
	}
	return health{h.status, h.contrary + 1}
}

func (v *service) statusOf(s *server) string { return cmp.Or(v.health[s].status, unknown) }

// checkHealth checks a service's targets now, and at its interval for as long as it exists.
func (c *Cloud) checkHealth(b *balancer, v *service) {
	if _, err := c.balancers.get(b.id); err != nil || !slices.Contains(b.services, v) {
		return
	}
	check, before := v.Check, v.health
	v.health = map[*server]health{}
	for _, t := range b.targets {
		for _, s := range c.serversOf(b, t) {
			v.health[s] = before[s]
			open := c.carries(b, t, s, check.Port)
			go func() {
				passed := open && c.probe(s.id, check)
				c.locked(func() { v.health[s] = v.health[s].after(passed, check.Retries) })
			}()
		}
	}
	c.after(time.Duration(check.Interval)*time.Second, func() { c.checkHealth(b, v) })
}

// carries tells whether a load balancer's packets arrive. Over the public network they meet the server's firewalls.
func (c *Cloud) carries(b *balancer, t target, s *server, port int) bool {
	return s.answers() && (t.private || c.admits(s, "in", b.public.ip, port))
}

func (c *Cloud) probe(serverID int64, check healthCheck) bool {
	ctx, cancel := context.WithTimeout(c.ctx, time.Duration(check.Timeout)*time.Second)
	defer cancel()
	conn, err := c.backend.Dial(ctx, serverID, check.Port)
	if err != nil {
		return false
	}
	defer conn.Close()
	return check.Protocol == "tcp" || check.HTTP.passes(ctx, conn)
}

func (h *httpCheck) passes(ctx context.Context, conn net.Conn) bool {
	if h.TLS {
		conn = tls.Client(conn, &tls.Config{InsecureSkipVerify: true}) // as Hetzner's checks do
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+cmp.Or(orZero(h.Domain), "target")+h.Path, nil)
	if err != nil {
		return false
	}
	transport := http.Transport{DisableKeepAlives: true, DialContext: func(context.Context, string, string) (net.Conn, error) { return conn, nil }}
	response, err := transport.RoundTrip(request)
	if err != nil {
		return false
	}
	defer response.Body.Close()
	body, _ := io.ReadAll(io.LimitReader(response.Body, longestBody)) // what has arrived may be enough
	patterns := h.StatusCodes
	if len(patterns) == 0 {
		patterns = []string{"2??", "3??"}
	}
	return strings.Contains(string(body), h.Response) && slices.ContainsFunc(patterns, func(pattern string) bool {
		matched, _ := path.Match(pattern, strconv.Itoa(response.StatusCode))
		return matched
	})
}

// pick takes the next healthy target, or else one that has not been checked yet.
// A target that has just died keeps its turn until the checks notice.
func (c *Cloud) pick(b *balancer, v *service) (s *server, open bool) {
	type candidate struct {
		target
		server *server
	}
	byStatus := map[string][]candidate{}
	for _, t := range b.targets {
		for _, s := range c.serversOf(b, t) {
			byStatus[v.statusOf(s)] = append(byStatus[v.statusOf(s)], candidate{t, s})
		}
	}
	for _, status := range []string{healthy, unknown} {
		if candidates := byStatus[status]; len(candidates) > 0 {
			b.turn++
			next := candidates[b.turn%len(candidates)]
			return next.server, c.carries(b, next.target, next.server, v.DestinationPort)
		}
	}
	return nil, false
}
