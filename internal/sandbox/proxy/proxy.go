// Package proxy is the SOCKS5 server through which the sandbox's network is
// reached (RFC 1928 and 1929). It opens no connection of its own and resolves no name.
package proxy

import (
	"bufio"
	"context"
	"encoding/binary"
	"errors"
	"io"
	"net"
	"net/netip"
	"slices"
	"syscall"
	"time"
)

// DialFunc connects a caller to an address. The zero address is a caller that did not name itself.
type DialFunc func(ctx context.Context, from netip.Addr, to netip.AddrPort) (net.Conn, error)

// URL is the proxy's address for a caller, who is named by the login.
func URL(listen string, from netip.Addr) string {
	if !from.IsValid() {
		return "socks5://" + listen
	}
	return "socks5://" + from.String() + ":-@" + listen
}

// Serve accepts connections until the listener is closed.
func Serve(listener net.Listener, dial DialFunc) {
	for {
		conn, err := listener.Accept()
		switch {
		case errors.Is(err, net.ErrClosed):
			return
		case err != nil:
			time.Sleep(100 * time.Millisecond) // out of file descriptors
		default:
			go (&session{conn: conn, in: bufio.NewReader(conn)}).run(dial)
		}
	}
}

const (
	version          = 5
	handshakeTimeout = 30 * time.Second

	noLogin, withLogin    = 0, 2
	connect               = 1
	ipv4, hostname, ipv6  = 1, 3, 4
	granted, notAllowed   = 0, 2
	unreachable, refused  = 4, 5
	commandNotSupported   = 7
	loginVersion, loginOK = 1, 0
)

// session is one caller's connection. After a failed read, err is set and every read gives zeros.
type session struct {
	conn net.Conn
	in   *bufio.Reader
	err  error
}

func (s *session) read(n byte) []byte {
	data := make([]byte, n)
	if s.err == nil {
		_, s.err = io.ReadFull(s.in, data)
	}
	return data
}

func (s *session) readByte() byte      { return s.read(1)[0] }
func (s *session) readCounted() []byte { return s.read(s.readByte()) }

// write leaves a broken connection to the next read.
func (s *session) write(data ...byte) { _, _ = s.conn.Write(data) }
func (s *session) reply(code byte)    { s.write(version, code, 0, ipv4, 0, 0, 0, 0, 0, 0) }

func (s *session) run(dial DialFunc) {
	defer s.conn.Close()
	_ = s.conn.SetDeadline(time.Now().Add(handshakeTimeout))
	from, ok := s.greet()
	if !ok {
		return
	}
	command, to := s.request()
	switch {
	case s.err != nil:
	case command != connect:
		s.reply(commandNotSupported)
	case !to.IsValid():
		s.reply(notAllowed)
	default:
		_ = s.conn.SetDeadline(time.Time{})
		s.forward(dial, from, to)
	}
}

func (s *session) greet() (from netip.Addr, ok bool) {
	if s.readByte() != version {
		return from, false
	}
	if !slices.Contains(s.readCounted(), withLogin) {
		s.write(version, noLogin)
		return from, true
	}
	s.write(version, withLogin)
	s.readByte()
	from, err := netip.ParseAddr(string(s.readCounted()))
	s.readCounted() // the password
	if err != nil {
		return from, false
	}
	s.write(loginVersion, loginOK)
	return from, true
}

func (s *session) request() (command byte, to netip.AddrPort) {
	head := s.read(4)
	var ip netip.Addr
	switch head[3] {
	case ipv4:
		ip, _ = netip.AddrFromSlice(s.read(net.IPv4len))
	case ipv6:
		ip, _ = netip.AddrFromSlice(s.read(net.IPv6len))
	case hostname:
		ip, _ = netip.ParseAddr(string(s.readCounted())) // a real name leaves it invalid
	}
	return head[1], netip.AddrPortFrom(ip, binary.BigEndian.Uint16(s.read(2)))
}

func (s *session) forward(dial DialFunc, from netip.Addr, to netip.AddrPort) {
	// A dial that a firewall drops lasts until the caller hangs up.
	ctx, hangUp := context.WithCancel(context.Background())
	defer hangUp()
	spoke := make(chan struct{})
	go func() {
		defer close(spoke)
		if _, err := s.in.Peek(1); err != nil {
			hangUp()
		}
	}()
	target, err := dial(ctx, from, to)
	if err != nil {
		s.reply(failureCode(err))
		return
	}
	defer target.Close()
	s.reply(granted)
	go func() {
		<-spoke
		_, err := io.Copy(target, s.in)
		if half, ok := target.(interface{ CloseWrite() error }); !ok || err != nil || half.CloseWrite() != nil {
			target.Close()
		}
	}()
	_, _ = io.Copy(s.conn, target) // either end may hang up
}

func failureCode(err error) byte {
	if errors.Is(err, syscall.ECONNREFUSED) {
		return refused
	}
	return unreachable
}
