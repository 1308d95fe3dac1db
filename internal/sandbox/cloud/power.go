package cloud

import "time"

// drive calls the backend without the lock, after the server's earlier calls, and then goes on with it.
func (c *Cloud) drive(s *server, call func() error, then func(error)) {
	if c.ctx.Err() != nil {
		return
	}
	previous, done, name := s.driven, make(chan struct{}), s.name
	s.driven = done
	c.driving.Go(func() {
		defer close(done)
		if previous != nil {
			<-previous
		}
		err := call()
		if err != nil {
			c.config.Log.Error("the backend failed", "server", name, "error", err)
		}
		c.locked(func() { then(err) })
	})
}

// start shows the server as starting for the delay, and then boots its machine.
func (c *Cloud) start(s *server, a *action, delay time.Duration) {
	if s.status == deleting || c.fails(a) {
		a.end(errActionCanceled)
		return
	}
	s.status = starting
	c.after(delay, func() {
		c.boot(s, func(err error) {
			if err != nil {
				s.become(off)
				a.end(errActionFailed)
				return
			}
			s.become(running)
			a.end(nil)
		})
	})
}

// become changes the status, unless the server is on its way out.
func (s *server) become(status string) {
	if s.status != deleting {
		s.status = status
	}
}

func (c *Cloud) boot(s *server, then func(error)) {
	if s.dead || s.status == deleting {
		then(nil)
		return
	}
	if s.readyAt.Before(time.Now()) {
		s.readyAt = time.Now().Add(c.config.BootTime - c.config.ActionTime)
	}
	s.powered = true
	m, cutOff := s.machine(), s.cutOff
	c.drive(s, func() error {
		if err := c.backend.PowerOn(m); err != nil {
			return err
		}
		return c.backend.SetCutOff(m.ID, cutOff)
	}, then)
}

// halt stops the machine, whatever the API goes on to show.
func (c *Cloud) halt(s *server, then func()) {
	c.unplug(s)
	c.drive(s, func() error { return c.backend.PowerOff(s.id) }, func(error) { then() })
}

func (c *Cloud) unplug(s *server) {
	s.powered = false
	c.sever(func(l *link) bool { return l.touches(s) })
}

func (c *Cloud) setCutOff(s *server, cut bool) {
	if s.cutOff == cut {
		return
	}
	s.cutOff = cut
	c.sever(func(l *link) bool { return l.touches(s) })
	c.drive(s, func() error { return c.backend.SetCutOff(s.id, cut) }, func(error) {})
}

func (c *Cloud) powerOnServer(s *server, _ call) (envelope, error) {
	if !s.ipv4 && !s.ipv6 && !s.attached {
		return nil, refused("service_error", "a server without any interface cannot start")
	}
	if s.status != off {
		return c.settling("start_server", &s.resource), nil
	}
	a := c.begin("start_server", &s.resource)
	c.after(0, func() { c.start(s, a, c.tenths(3)) })
	return envelope{"action": a}, nil
}

func (c *Cloud) powerOffServer(s *server, _ call) (envelope, error) {
	return c.stopFor("stop_server", s, func(a *action) {
		s.become(off)
		a.end(nil)
	}), nil
}

// resetServer shows the server as running throughout.
func (c *Cloud) resetServer(s *server, _ call) (envelope, error) { return c.restart("reset_server", s) }

// rebootServer sends an ACPI signal, which a server that hangs does not hear.
func (c *Cloud) rebootServer(s *server, _ call) (envelope, error) {
	if s.status == running && !s.powered {
		return c.settling("reboot_server", &s.resource), nil
	}
	return c.restart("reboot_server", s)
}

func (c *Cloud) restart(command string, s *server) (envelope, error) {
	if s.status != running {
		return nil, refused("service_error", "the server is not running")
	}
	return c.stopFor(command, s, func(a *action) { c.boot(s, func(error) { a.end(nil) }) }), nil
}

// stopFor begins an action that first cuts the power.
func (c *Cloud) stopFor(command string, s *server, then func(*action)) envelope {
	a := c.begin(command, &s.resource)
	c.after(c.tenths(2), func() {
		if !c.fails(a) {
			c.halt(s, func() { then(a) })
		}
	})
	return envelope{"action": a}
}

// shutDownServer succeeds once the ACPI signal is sent. The server is off only later, or never if it hangs.
func (c *Cloud) shutDownServer(s *server, _ call) (envelope, error) {
	return c.briefly(c.begin("shutdown_server", &s.resource), func() {
		if s.powered {
			s.become(stopping)
			c.after(c.tenths(5), func() { c.halt(s, func() { s.become(off) }) })
		}
	}), nil
}
