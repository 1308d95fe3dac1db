// Package machine is the contract between the sandbox's cloud, which sells
// servers, and the backends that run them.
package machine

import (
	"context"
	"net"
	"net/netip"
	"time"
)

// Machine is what the cloud knows of a server when it powers it on.
type Machine struct {
	ID             int64
	Name           string
	ServerType     string
	Architecture   string // x86 or arm
	Cores          int
	MemoryGB       float64
	DiskGB         int
	Location       string
	Image          string
	PublicIP       netip.Addr
	PrivateIP      netip.Addr   // zero without a network
	NetworkRange   netip.Prefix // zero without a network
	UserData       string
	AuthorizedKeys []string  // empty: root's password is expired, and logins fail
	ReadyAt        time.Time // the earliest moment that its Node can be Ready
	Fault          BootFault
}

// BootFault is a defect that a machine is born with.
type BootFault string

// The defects.
const (
	NeverJoins     BootFault = "never-joins"     // k3s starts and never reaches the cluster
	LateNIC        BootFault = "late-nic"        // the private interface appears some seconds after boot
	UnconfiguredIP BootFault = "unconfigured-ip" // the private interface is down and has no address
	RenamedNIC     BootFault = "renamed-nic"     // the private interface has an unusual name
	NoNIC          BootFault = "no-nic"          // the private interface never appears
)

// Backend runs machines. Its methods are safe for concurrent use and can be repeated.
type Backend interface {
	// PublicIP is the public address of the n-th server or load balancer, from 1.
	PublicIP(n int) netip.Addr
	// PrivateIP is the address of the n-th member of a network, from 1.
	PrivateIP(networkID int64, ipRange netip.Prefix, n int) netip.Addr
	// PowerOn boots a machine, on the disk that it had if it ran before. It does not wait for the boot.
	PowerOn(m Machine) error
	// PowerOff cuts a machine's power and keeps its disk.
	PowerOff(id int64) error
	// Destroy cuts a machine's power and removes its disk.
	Destroy(id int64) error
	// SetCutOff takes a running machine off the network, or puts it back.
	SetCutOff(id int64, cut bool) error
	// Dial connects to a port of a machine. The caller has applied the firewalls.
	Dial(ctx context.Context, id int64, port int) (net.Conn, error)
	// Close destroys every machine and stops all that the backend started.
	Close() error
}
