package light

import (
	"context"
	"errors"
	"net"
	"sync"
)

const (
	sshPort        = 22
	supervisorPort = 6443
)

var errRefused = errors.New("connection refused")

// ports maps a server's ports to free ones of this machine, and knows who is connected from outside.
type ports struct {
	mu      sync.Mutex
	real    map[int]string
	callers map[*caller]bool
}

// listen opens a port until ctx ends. A port that is opened again keeps its
// real address, which the pods on the server know.
func (p *ports) listen(ctx context.Context, port int) (net.Listener, error) {
	address, known := p.address(port)
	if !known {
		address = listenIP + ":0"
	}
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return nil, err
	}
	context.AfterFunc(ctx, func() { listener.Close() })
	p.forward(port, listener.Addr().String())
	return listener, nil
}

// listenIP is not 127.0.0.1, where any outgoing connection could take a port that is closed for a moment.
const listenIP = "127.0.0.2"

func (p *ports) forward(port int, address string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.real == nil {
		p.real, p.callers = map[int]string{}, map[*caller]bool{}
	}
	p.real[port] = address
}

func (p *ports) address(port int) (string, bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	address, known := p.real[port]
	return address, known
}

func (p *ports) dial(ctx context.Context, port int) (net.Conn, error) {
	address, known := p.address(port)
	if !known {
		return nil, errRefused
	}
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", address)
	if err != nil {
		return nil, errRefused
	}
	c := &caller{TCPConn: conn.(*net.TCPConn), ports: p}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.callers[c] = true
	return c, nil
}

// hangUp ends all connections from outside.
func (p *ports) hangUp() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for c := range p.callers {
		c.TCPConn.Close()
	}
	clear(p.callers)
}

type caller struct {
	*net.TCPConn
	ports *ports
}

func (c *caller) Close() error {
	c.ports.mu.Lock()
	defer c.ports.mu.Unlock()
	delete(c.ports.callers, c)
	return c.TCPConn.Close()
}

// freeAddress returns an address on which another process can listen.
func freeAddress(ip string) (string, error) {
	listener, err := net.Listen("tcp", net.JoinHostPort(ip, "0"))
	if err != nil {
		return "", err
	}
	return listener.Addr().String(), listener.Close()
}
