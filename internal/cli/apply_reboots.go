package cli

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/lotse-k8s/lotse/model"
	"github.com/lotse-k8s/lotse/model/system"
)

// reboots follows those that a plan has foretold. A cluster is Ready while reboots for updates are due.
type reboots struct {
	nodes []string
	// begun holds the nodes that were seen at theirs. One that asks for another is not waited for.
	begun map[string]bool
}

// await returns the cluster once it is Ready after them, or if it is Ready when the time is up.
func (r *reboots) await(ctx context.Context, c *connection, story *narrator, last *model.Cluster, limit time.Duration) (*model.Cluster, error) {
	if !r.goOn(last) {
		return last, nil
	}
	story.say("Waiting for the reboots. The agent goes on with them if you stop this.")
	_, _ = c.await(ctx, last.Name, limit, func(cluster *model.Cluster) bool {
		story.tell(cluster)
		last = cluster
		return stalled(cluster) != nil || !r.goOn(cluster) && answered(cluster, nil)
	})
	if !answered(last, nil) && ctx.Err() == nil {
		return nil, fmt.Errorf("%s is not Ready when the time is up: %w", last.Name, whyNotReady(ctx, c))
	}
	return last, cmp.Or(ctx.Err(), stalled(last))
}

// goOn is false once all are done, or put off for hours.
func (r *reboots) goOn(cluster *model.Cluster) bool {
	halted := slices.ContainsFunc(cluster.Status.Maintenance.Halts, func(h system.Halt) bool { return h.Task.OfSystem() })
	mayBegin, soon := !halted && cluster.Spec.Rollout.Window.Open(time.Now()), false
	for _, node := range r.left(cluster) {
		if node.Maintenance.Active() && node.Maintenance.Need == system.Reboot {
			r.begun[node.Name] = true
		}
		soon = soon || node.Maintenance.Active() || mayBegin && node.Maintenance == nil && !r.begun[node.Name]
	}
	return soon
}

func (r *reboots) left(cluster *model.Cluster) (left []*model.NodeStatus) {
	for _, name := range r.nodes {
		if node, _ := cluster.Status.Node(name); node != nil && (node.Maintenance.Active() || slices.Contains(node.Due, string(system.TaskReboot))) {
			left = append(left, node)
		}
	}
	return left
}

// rest is empty if none is left.
func (r *reboots) rest(cluster *model.Cluster) string {
	var names []string
	for _, node := range r.left(cluster) {
		names = append(names, node.Name)
	}
	if len(names) == 0 {
		return ""
	}
	return "; a reboot is still due on " + strings.Join(names, ", ") + ", and `lotse status` says what it waits for"
}
