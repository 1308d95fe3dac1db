package hosts

import (
	"bytes"
	"context"
	"fmt"
	"net"
	"os"
	"os/exec"
	"strings"
)

// A netns is a network namespace. It has no name, and lasts while this file,
// or a socket or process inside it, does.
type netns struct{ *os.File }

// path lets another process name the namespace.
func (ns netns) path() string { return fmt.Sprintf("/proc/%d/fd/%d", os.Getpid(), ns.Fd()) }

// ip runs commands of iproute2 inside the namespace.
func (ns netns) ip(commands ...string) error {
	return ns.do(func() error {
		cmd := exec.Command("ip", "-batch", "-")
		cmd.Stdin = strings.NewReader(strings.Join(commands, "\n") + "\n")
		if out, err := cmd.CombinedOutput(); err != nil {
			return fmt.Errorf("ip %q: %w: %s", commands, err, bytes.TrimSpace(out))
		}
		return nil
	})
}

func (ns netns) dial(ctx context.Context, address string) (conn net.Conn, err error) {
	err = ns.do(func() (err error) {
		conn, err = new(net.Dialer).DialContext(ctx, "tcp4", address)
		return err
	})
	return conn, err
}

func (ns netns) listen(config net.ListenConfig, address string) (listener net.Listener, err error) {
	err = ns.do(func() (err error) {
		listener, err = config.Listen(context.Background(), "tcp4", address)
		return err
	})
	return listener, err
}
