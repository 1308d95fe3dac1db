package cli

import (
	"context"
	"errors"
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"

	"github.com/lotse-k8s/lotse/internal/clock"
	"github.com/lotse-k8s/lotse/internal/view"
	"github.com/lotse-k8s/lotse/model"
	"github.com/lotse-k8s/lotse/model/project"
)

const (
	// apiLimit gives the load balancer time to find the server healthy.
	apiLimit = 2 * time.Minute
	// agentLimit is for the restored agent's first pass, and passingLimit for a stall that its work may end.
	agentLimit, passingLimit = 5 * time.Minute, 3 * time.Minute
)

// finish resumes if that deletes no worker, and follows the agent. The restore has
// succeeded even if the API stays out of reach, as it does from outside access.apiFrom.
func (r *restoring) finish(ctx context.Context, hold bool) error {
	name := r.Cluster.Name
	c, err := r.awaitAPI(ctx)
	if err == nil {
		c.refresh(ctx, name) // A survivor's agent that has kept its Lease has yet to see the hold.
	}
	if err == nil && !hold {
		if err = r.resumeIfHarmless(ctx, c); err == nil {
			return r.followResumed(ctx, c)
		}
	}
	if err != nil {
		r.progress("%s is not resumed: %v", name, err)
	}
	r.progress("Cluster DNS, volumes and load balancers may be down until you resume: their pods can still be bound to the old API servers.")
	_, err = fmt.Fprintf(r.Stdout, "%s is restored, and changes nothing until you run `lotse resume %[1]s`\n", name)
	return errors.Join(err, ctx.Err())
}

func (r *restoring) awaitAPI(ctx context.Context) (*connection, error) {
	ctx, cancel := context.WithTimeout(ctx, apiLimit)
	defer cancel()
	for {
		c, _, err := r.app.open(ctx, r.Cluster.Name)
		if err == nil || clock.Sleep(ctx, time.Second/4) != nil {
			return c, err
		}
	}
}

func (r *restoring) resumeIfHarmless(ctx context.Context, c *connection) error {
	owned, err := r.findOwned(ctx, r.owned.ID)
	if err != nil {
		return err
	}
	if err := c.retireOldAgents(ctx, owned); err != nil {
		return err
	}
	cluster, err := r.awaitHold(ctx, c)
	if err != nil {
		return err
	}
	outlook, err := r.planResume(ctx, cluster, owned)
	if err != nil {
		return err
	}
	if lost := owned.Lost(outlook); len(lost) > 0 {
		return errors.Join(view.New(r.Stderr, r.Getenv).Plan(outlook), project.WhyHeld(lost, cluster.Status.Versions.Current))
	}
	r.progress("Resuming, since that deletes no worker")
	r.story.skip(cluster)
	return r.liftHold(ctx, c, owned)
}

// awaitHold returns the Cluster once the agent has reported. Until then its status is from the past, and may say Ready.
func (r *restoring) awaitHold(ctx context.Context, c *connection) (*model.Cluster, error) {
	if cluster, err := c.await(ctx, c.name, agentLimit, project.ReportsHold); err == nil {
		return cluster, nil
	}
	return nil, fmt.Errorf("its agent has not reported; `lotse status %s` says what is known", c.name)
}

func (r *restoring) followResumed(ctx context.Context, c *connection) error {
	watching, stop := context.WithCancel(ctx)
	defer stop()
	var cluster *model.Cluster
	var stalls <-chan time.Time
	for changes := c.changes(watching, c.name); ; {
		select {
		case <-ctx.Done():
			return fmt.Errorf("%s is restored and resumed, and its agent goes on: %w", c.name, context.Cause(ctx))
		case <-stalls:
			return r.sayResumed(cluster)
		case changed := <-changes:
			if changed == nil {
				continue
			}
			cluster = changed
			r.story.tell(cluster)
		}
		switch project.ProgressOf(cluster) {
		case project.Ended:
			return r.sayResumed(cluster)
		case project.Underway:
			stalls = nil
		case project.Hindered:
			if stalls == nil {
				stalls = time.After(passingLimit)
			}
		}
	}
}

func (r *restoring) sayResumed(cluster *model.Cluster) (err error) {
	if meta.IsStatusConditionTrue(cluster.Status.Conditions, model.ConditionReady) && !cluster.Spec.Paused {
		_, err = fmt.Fprintf(r.Stdout, "%s is restored and Ready: %s nodes\n", cluster.Name, cluster.Status.Nodes)
		return err
	}
	if stall := stalled(cluster); stall != nil {
		r.progress("%v", stall)
	} else {
		r.progress("It is paused by its spec, so nothing is rebuilt until `lotse resume %s`.", cluster.Name)
	}
	_, err = fmt.Fprintf(r.Stdout, "%s is restored and resumed, and needs a person; `lotse status %[1]s` says more\n", cluster.Name)
	return err
}
