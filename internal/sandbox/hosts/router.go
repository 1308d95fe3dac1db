package hosts

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"net/netip"
	"os"

	"github.com/lotse-k8s/lotse/internal/sandbox/machine"
)

var (
	publicRange   = netip.MustParsePrefix("203.0.113.0/24")
	publicGateway = netip.MustParseAddr("172.31.1.1") // as at Hetzner

	// interceptedPorts are SSH and the Kubernetes API.
	interceptedPorts = []int{22, 6443}
)

// A router joins the hosts of one network at layer 3. It has a route to each of them and to nothing else.
type router struct {
	ns      netns
	gateway netip.Addr
}

func newRouter(gateway netip.Addr) (*router, error) {
	ns, err := newNetns()
	if err != nil {
		return nil, err
	}
	err = errors.Join(
		ns.ip("link set lo up", fmt.Sprintf("address add %s/32 dev lo", gateway)),
		ns.do(func() error { return os.WriteFile("/proc/sys/net/ipv4/ip_forward", []byte("1"), 0) }),
	)
	if err != nil {
		return nil, errors.Join(err, ns.Close())
	}
	return &router{ns: ns, gateway: gateway}, nil
}

// intercept hands the hosts' connections to public addresses to the cloud, which
// knows the firewalls and the load balancers.
func (r *router) intercept(ctx context.Context, cloud machine.Cloud) error {
	commands := []string{
		"route add local default dev lo table 100",
		"rule add priority 10 iif lo table main", // what the router itself sends is routed as usual
	}
	for _, port := range interceptedPorts {
		listener, err := r.ns.listen(net.ListenConfig{Control: acceptAnyAddress}, fmt.Sprintf(":%d", port))
		if err != nil {
			return err
		}
		go relay(ctx, listener, func(conn net.Conn) (net.Conn, error) {
			return cloud.Dial(ctx, addrPort(conn.RemoteAddr()).Addr(), addrPort(conn.LocalAddr()))
		})
		commands = append(commands, fmt.Sprintf("rule add priority 20 to %s ipproto tcp dport %d table 100", publicRange, port))
	}
	return r.ns.ip(commands...)
}

// relay joins each connection that the listener accepts to the one that onward makes for it, until ctx ends.
func relay(ctx context.Context, listener net.Listener, onward func(net.Conn) (net.Conn, error)) {
	context.AfterFunc(ctx, func() { listener.Close() })
	for {
		near, err := listener.Accept()
		if err != nil {
			return
		}
		go func() {
			defer near.Close()
			if far, err := onward(near); err == nil {
				defer far.Close()
				splice(ctx, near, far)
			}
		}()
	}
}

// splice copies both ways until either side or ctx ends.
func splice(ctx context.Context, a, b net.Conn) {
	ctx, done := context.WithCancel(ctx)
	defer done()
	pump := func(to, from net.Conn) {
		defer done()
		_, _ = io.Copy(to, from) // however it ends, the connection is over
	}
	go pump(a, b)
	go pump(b, a)
	<-ctx.Done()
}

func addrPort(address net.Addr) netip.AddrPort {
	tcp := address.(*net.TCPAddr).AddrPort()
	return netip.AddrPortFrom(tcp.Addr().Unmap(), tcp.Port())
}

// nthAddress counts from the start of an IPv4 range.
func nthAddress(ipRange netip.Prefix, n int) netip.Addr {
	octets := ipRange.Masked().Addr().As4()
	binary.BigEndian.PutUint32(octets[:], binary.BigEndian.Uint32(octets[:])+uint32(n))
	return netip.AddrFrom4(octets)
}
