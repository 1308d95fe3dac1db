package observe

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/lotse-k8s/lotse/model"
	"github.com/lotse-k8s/lotse/model/bill"
	"github.com/lotse-k8s/lotse/model/cloud"
	"github.com/lotse-k8s/lotse/model/internal/pass"
)

// recountAfter spaces out the readings that claims and Services call for as they come and go.
const recountAfter = 30 * time.Second

// noticeServicesGone has the bill lose a load balancer soon after its Service. That of a new one is awaited anyway.
func noticeServicesGone(p *pass.State) {
	m := p.Memory
	if len(p.Kube.Services) < m.Counted.Services {
		if !m.Resources.OlderThan(recountAfter, p.Now) {
			return
		}
		m.Resources.Expire()
	}
	m.Counted.Services = len(p.Kube.Services)
}

// readVolumes is only for the bill, so its failure holds nothing up.
func readVolumes(ctx context.Context, act model.Actions, p *pass.State) {
	m, every := p.Memory, resourcesEvery
	if len(p.Kube.Volumes) != m.Counted.Volumes {
		every = recountAfter
	}
	if m.Volumes.Err != nil {
		every = time.Minute
	}
	if !p.Founding() && m.Volumes.OlderThan(every, p.Now) {
		if volumes, err := act.ReadVolumes(ctx); err != nil {
			m.Volumes.Time, m.Volumes.Err = p.Now, err
		} else {
			// Whose they are is settled now. The server that a volume is on may be gone before the next reading.
			own := bill.Items{Servers: slices.Collect(maps.Values(m.Servers)), Volumes: volumes}.Of(m.Identity.ID)
			m.Volumes, m.Counted.Volumes = pass.Reading[[]cloud.Volume]{Value: own.Volumes, Time: p.Now}, len(p.Kube.Volumes)
		}
	}
	if m.Volumes.Err != nil {
		p.Report(pass.ReasonResourceFailed, "the cost may leave out volumes, since they cannot be read: %v", m.Volumes.Err)
	}
}
