package proxy_test

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/netip"
	"net/url"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	socks "golang.org/x/net/proxy"

	"github.com/lotse-k8s/lotse/internal/sandbox/proxy"
)

func connect(t *testing.T, from netip.Addr, dial proxy.DialFunc) socks.ContextDialer {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	t.Cleanup(func() { listener.Close() })
	go proxy.Serve(listener, dial)
	address, err := url.Parse(proxy.URL(listener.Addr().String(), from))
	require.NoError(t, err)
	client, err := socks.FromURL(address, socks.Direct)
	require.NoError(t, err)
	return client.(socks.ContextDialer)
}

func TestBothDirectionsFlowAndTheCallerIsNamed(t *testing.T) {
	echo := func(_ context.Context, from netip.Addr, to netip.AddrPort) (net.Conn, error) {
		near, far := net.Pipe()
		go func() {
			defer far.Close()
			var word string
			_, _ = fmt.Fscanln(far, &word)
			fmt.Fprint(far, word, " from ", from, " to ", to)
		}()
		return near, nil
	}
	for _, from := range []netip.Addr{{}, netip.MustParseAddr("127.9.0.1")} {
		conn, err := connect(t, from, echo).DialContext(t.Context(), "tcp", "127.9.0.2:22")
		require.NoError(t, err)
		fmt.Fprintln(conn, "hello")
		answer, err := io.ReadAll(conn)
		require.NoError(t, err)
		assert.Equal(t, fmt.Sprint("hello from ", from, " to 127.9.0.2:22"), string(answer))
		conn.Close()
	}
}

func TestRefusals(t *testing.T) {
	client := connect(t, netip.Addr{}, func(context.Context, netip.Addr, netip.AddrPort) (net.Conn, error) {
		return nil, syscall.ECONNREFUSED
	})
	_, err := client.DialContext(t.Context(), "tcp", "127.9.0.2:22")
	require.ErrorContains(t, err, "connection refused")
	_, err = client.DialContext(t.Context(), "tcp", "localhost:22")
	assert.ErrorContains(t, err, "not allowed", "no name is resolved")
}

func TestADroppedDialEndsWhenTheCallerHangsUp(t *testing.T) {
	ctx, hangUp := context.WithCancel(t.Context())
	ended := make(chan error)
	client := connect(t, netip.Addr{}, func(ctx context.Context, _ netip.Addr, _ netip.AddrPort) (net.Conn, error) {
		hangUp()
		<-ctx.Done()
		ended <- ctx.Err()
		return nil, ctx.Err()
	})
	_, err := client.DialContext(ctx, "tcp", "127.9.0.2:22")
	require.Error(t, err)
	assert.ErrorIs(t, <-ended, context.Canceled)
}
