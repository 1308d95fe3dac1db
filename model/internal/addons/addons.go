// Package addons keeps what spec.ingress installs in the cluster: Traefik, cert-manager, an issuer and the certificates.
// It also says whether their load balancer is to exist, which package infra sees to.
package addons

import (
	"context"
	"errors"
	"fmt"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/lotse-k8s/lotse/model"
	"github.com/lotse-k8s/lotse/model/event"
	"github.com/lotse-k8s/lotse/model/ingress"
	"github.com/lotse-k8s/lotse/model/internal/pass"
	"github.com/lotse-k8s/lotse/model/internal/retry"
)

const (
	// patience has room for the first nodes to come, and to pull the images.
	patience = 15 * time.Minute
	// busyEvery is the time between two readings while something is on its way.
	busyEvery = 2 * time.Second
)

// Memory is the last reading, and what came of the changes that it called for.
type Memory struct {
	reading pass.Reading[*ingress.Seen]
	// refused holds why a certificate could not be asked for.
	refused []error
}

// Record notes in the status that the load balancer is wanted, before it is bought. Only what is on record is ever deleted:
// a spec from an old snapshot, or a Cluster that was applied again, has not turned anything off.
func Record(p *pass.State) {
	if p.SpecErr == nil && (p.Spec.Ingress.Enabled || pass.IngressService(p) != nil) {
		p.Status.Ingress.LoadBalancer = ingress.BalancerName(p.Memory.Identity.Name)
	}
}

// Tend brings the cluster in line with spec.ingress. A cluster without ingress costs it no request.
func Tend(ctx context.Context, act ingress.Actions, p *pass.State, m *Memory) {
	if p.Founding() || p.SpecErr != nil {
		return
	}
	if p.Status.Ingress.LoadBalancer == "" {
		*m = Memory{}
		reportKept(p)
		return
	}
	fresh := m.read(ctx, act, p)
	d := decision{State: p}
	if m.reading.Value != nil {
		d = decide(p, m.reading.Value)
	}
	if fresh && !p.Frozen {
		m.make(ctx, act, &d)
	}
	for _, err := range m.refused {
		p.Report(pass.ReasonCertificateFailing, "%v", err)
	}
	if m.reading.Err != nil {
		d.lacks, p.IngressWish = "Kubernetes, to "+m.reading.Err.Error(), pass.LeaveAsItIs
	}
	conclude(p, d.lacks)
}

// read reports whether the reading is of this pass. Only such a one is acted on, so no change is made twice.
func (m *Memory) read(ctx context.Context, act ingress.Actions, p *pass.State) bool {
	every := retry.PassEvery
	if since := p.Status.Ingress.WaitingSince; !since.IsZero() && p.Now.Sub(since.Time) < patience {
		every = busyEvery
	}
	if !m.reading.OlderThan(every, p.Now) && m.reading.Time.After(p.Memory.Edited) {
		return false
	}
	seen, err := act.ReadIngress(ctx, false)
	if m.reading.Time, m.reading.Err = p.Now, err; err == nil {
		m.reading.Value = seen
	}
	return err == nil
}

// make goes on after a failure, so that no part holds up another.
func (m *Memory) make(ctx context.Context, act ingress.Actions, d *decision) {
	m.refused = nil
	for _, c := range d.changes {
		do, verb, done := act.PutIngressPart, "apply", "applied"
		if c.remove {
			do, verb, done = act.RemoveIngressPart, "remove", "removed"
		}
		err := do(ctx, c.part)
		if _, isCertificate := c.part.(ingress.Certificate); err == nil {
			d.Event(event.IngressChanged, "%s is %s", c.part, done)
		} else if err = fmt.Errorf("%s %s: %w", verb, c.part, err); isCertificate {
			m.refused = append(m.refused, err) // It may be one editor's doing, which is not to stall the cluster.
		} else {
			m.reading.Err = errors.Join(m.reading.Err, err)
		}
	}
}

// conclude calls for a person once something has been lacking for long.
func conclude(p *pass.State, lacks string) {
	status := &p.Status.Ingress
	switch status.WaitingFor = lacks; {
	case lacks == "" || p.Frozen:
		status.WaitingSince = metav1.Time{}
	case status.WaitingSince.IsZero():
		status.WaitingSince = model.Stamp(p.Now)
		p.WakeIn(busyEvery)
	case p.Reached(status.WaitingSince.Add(patience)):
		p.Report(pass.ReasonIngressFailing, "ingress has waited for over 15m for %s", lacks)
	default:
		p.WakeIn(busyEvery)
	}
	if b := pass.IngressBalancer(p); b != nil && b.PublicIP != "" {
		if len(status.Addresses) > 0 && status.Addresses[0] != b.PublicIP {
			p.Event(event.IngressMoved, "the load balancer at %s was deleted; point the DNS records at %s", status.Addresses[0], b.PublicIP)
		}
		status.Addresses = []string{b.PublicIP}
	}
	if p.IngressWish == pass.Unneeded && lacks == "" {
		*status = ingress.Status{}
	}
}

func reportKept(p *pass.State) {
	if b := pass.IngressBalancer(p); b != nil {
		p.Report(pass.ReasonIngressKept, "load balancer %s at %s is billed and serves nothing; set spec.ingress.enabled to use that address again, "+
			"or turn it on and off to give the address up", b.Name, b.PublicIP)
	}
}
