package cloud

import (
	"errors"
	"net/netip"

	"github.com/lotse-k8s/lotse/internal/sandbox/machine"
)

// Outsider is a machine on the sandbox's internet that is not Hetzner's. The API does not
// show it and no firewall covers it. A mock of another provider runs its servers as these.
type Outsider struct {
	// ID and PublicIP are given to a new one.
	ID       int64
	PublicIP netip.Addr

	Name           string
	UserData       string
	AuthorizedKeys []string
	// On and Destroyed are the state to bring it into.
	On, Destroyed bool
}

// PutOutsider makes, switches or destroys a machine, and returns once that is done.
func (c *Cloud) PutOutsider(o Outsider) (Outsider, error) {
	c.mu.Lock()
	if o.ID == 0 {
		made := &server{public: c.takePublicAddress()}
		made.id, made.name = c.nextID(), o.Name
		o.ID, o.PublicIP, c.outsiders[made.public.ip] = made.id, made.public.ip, made
	}
	s := c.outsiders[o.PublicIP]
	if s == nil || s.id != o.ID {
		c.mu.Unlock()
		return o, errors.New("there is no such machine")
	}
	if s.powered = o.On && !o.Destroyed; !s.powered {
		c.unplug(s)
	}
	if o.Destroyed {
		delete(c.outsiders, o.PublicIP)
	}
	backend := c.backend
	c.mu.Unlock()
	switch {
	case o.Destroyed:
		return o, backend.Destroy(o.ID)
	case !o.On:
		return o, backend.PowerOff(o.ID)
	}
	return o, backend.PowerOn(machine.Machine{
		ID: o.ID, Name: o.Name, Architecture: "x86", Cores: 2, MemoryGB: 4, DiskGB: 80,
		PublicIP: o.PublicIP, UserData: o.UserData, AuthorizedKeys: o.AuthorizedKeys,
	})
}
