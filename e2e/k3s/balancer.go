//go:build linux

package main

import (
	"context"
	"encoding/json"
	"io"
	"net"
	"os"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
	discoveryv1 "k8s.io/api/discovery/v1"

	"github.com/lotse-k8s/lotse/internal/sandbox/control"
)

const (
	balancerAddress = "127.0.0.1:6444"
	balancerFile    = agentDir + "/etc/k3s-agent-load-balancer.json"
	probeLimit      = 2 * time.Second
)

// A balancer is how a worker reaches the servers. It remembers them for as long as its join address stays the same.
type balancer struct {
	mu    sync.Mutex
	known knownServers
}

type knownServers struct {
	ServerURL       string
	ServerAddresses []string
}

func startBalancer(ctx context.Context, joinURL string) (*balancer, error) {
	b := &balancer{}
	if saved, _ := os.ReadFile(balancerFile); json.Unmarshal(saved, &b.known) != nil || b.known.ServerURL != joinURL {
		b.known = knownServers{ServerURL: joinURL}
	}
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp4", balancerAddress)
	if err != nil {
		return nil, err
	}
	go func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			go b.forward(ctx, client)
		}
	}()
	return b, nil
}

// candidates ends with the join address, which is all that a first start knows.
func (b *balancer) candidates() []string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return append(slices.Clone(b.known.ServerAddresses), strings.TrimPrefix(b.known.ServerURL, "https://"))
}

func (b *balancer) forward(ctx context.Context, client net.Conn) {
	defer client.Close()
	// Keep-alives end the connections to a dead server within seconds, as the loss of k3s's tunnel does.
	dialer := net.Dialer{Timeout: probeLimit, KeepAliveConfig: net.KeepAliveConfig{Enable: true, Idle: probeLimit, Interval: time.Second, Count: 3}, Control: limitSilence}
	for _, address := range b.candidates() {
		server, err := dialer.DialContext(ctx, "tcp4", address)
		if err != nil {
			continue
		}
		go func() {
			_, _ = io.Copy(server, client) // however it ends, the connection is over
			server.Close()
		}()
		_, _ = io.Copy(client, server)
		return
	}
}

// limitSilence makes a socket give up on data that is not acknowledged, during which no keep-alive is sent.
func limitSilence(_, _ string, socket syscall.RawConn) error {
	return socket.Control(func(fd uintptr) {
		_ = unix.SetsockoptInt(int(fd), unix.IPPROTO_TCP, unix.TCP_USER_TIMEOUT, 5000) // milliseconds; only makes failover faster
	})
}

// followEndpoints learns the servers from the Service kubernetes.
func (b *balancer) followEndpoints(ctx context.Context, kube control.Client) {
	every(ctx, 2*time.Second, "list the API servers", func() error {
		var list discoveryv1.EndpointSliceList
		err := kube.Core.RESTClient().Get().AbsPath("/apis/discovery.k8s.io/v1/namespaces/default/endpointslices").
			Param("labelSelector", discoveryv1.LabelServiceName+"=kubernetes").Timeout(10 * time.Second).Do(ctx).Into(&list)
		var addresses []string
		for _, slice := range list.Items {
			for _, endpoint := range slice.Endpoints {
				addresses = append(addresses, endpoint.Addresses[0]+":6443")
			}
		}
		if len(addresses) == 0 {
			return err
		}
		return b.remember(addresses)
	})
}

func (b *balancer) remember(addresses []string) error {
	b.mu.Lock()
	defer b.mu.Unlock()
	if slices.Equal(b.known.ServerAddresses, addresses) {
		return nil
	}
	b.known.ServerAddresses = addresses
	saved, err := json.Marshal(b.known)
	if err != nil {
		return err
	}
	return writeFiles(map[string][]byte{balancerFile: saved})
}
