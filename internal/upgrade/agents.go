package upgrade

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/lotse-k8s/lotse/internal/clock"
	"github.com/lotse-k8s/lotse/manifests"
)

// awaitAgents returns once every API server runs the DaemonSet's present pod, Ready.
// The pods are replaced one at a time, so each new one starts the wait anew.
func (u *Upgrade) awaitAgents(ctx context.Context) error {
	const lookEvery = 250 * time.Millisecond
	var updated int32
	for deadline := time.Now().Add(u.patience); time.Now().Before(deadline); {
		switch r, err := u.rolloutOf(ctx, workload{daemonSet, manifests.Agent}); {
		case err != nil || !r.counted:
		case r.done():
			return nil
		case r.updated > updated:
			updated, deadline = r.updated, time.Now().Add(u.patience)
			u.progress("Waiting for agent %d of %d", updated, r.wanted)
		}
		if err := clock.Sleep(ctx, lookEvery); err != nil {
			return err
		}
	}
	trouble := cmp.Or(u.troubles(ctx, manifests.AgentSelector), "see "+kubectl("describe", daemonSet, manifests.Agent))
	return fmt.Errorf("the agent did not become Ready within %s: %s", u.patience, trouble)
}
