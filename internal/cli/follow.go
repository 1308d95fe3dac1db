package cli

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/lotse-k8s/lotse/model"
)

// hintAfter is longer than a server usually takes to answer.
const hintAfter = 3 * time.Minute

// detail matches the lists and quotations that end a waitingFor.
var detail = regexp.MustCompile(`[:(].*`)

// narrator reports each node's phases as they change.
type narrator struct {
	app       *app
	say       func(string)
	began     time.Time
	phases    map[string]model.Phase
	obstacles map[string]bool
	// width is that of the longest name so far.
	width int
}

func (a *app) newNarrator() *narrator {
	return &narrator{app: a, say: a.newsTeller(), began: time.Now(), phases: map[string]model.Phase{}, obstacles: map[string]bool{}}
}

// hintLater gives advice about a wait that lasts too long, unless the timer is stopped.
func (n *narrator) hintLater(hint string) *time.Timer {
	return time.AfterFunc(hintAfter, func() { n.app.progress("%s", hint) })
}

// skip takes the present state as known.
func (n *narrator) skip(cluster *model.Cluster) { n.changed(cluster) }

func (n *narrator) tell(cluster *model.Cluster) {
	for _, node := range n.changed(cluster) {
		n.line(node, node.Current().Reason)
	}
	for _, set := range cluster.Status.NodeSets {
		for _, node := range set.Nodes {
			n.tellObstacle(node)
		}
	}
	for _, condition := range cluster.Status.Conditions {
		if condition.Type == model.ConditionBraked || condition.Type == model.ConditionWarning {
			n.say(condition.Type + ": " + condition.Message)
		}
	}
}

func (n *narrator) line(node *model.NodeStatus, text string) {
	n.say(fmt.Sprintf("%5s  %-*s  %-10s  %s", time.Since(n.began).Round(time.Second), n.width, node.Name, node.Phase(), text))
}

// tellObstacle says what keeps a node from going, since a budget or a hold can last. A change of detail is no news.
func (n *narrator) tellObstacle(node *model.NodeStatus) {
	if !keptFromGoing(node) {
		return
	}
	if gist := node.Name + " " + detail.ReplaceAllString(node.WaitingFor, ""); !n.obstacles[gist] {
		n.obstacles[gist] = true
		n.line(node, "waiting: "+node.WaitingFor)
	}
}

func keptFromGoing(node *model.NodeStatus) bool {
	return node.WaitingFor != "" && slices.Contains([]model.Phase{model.Replace, model.Delete, model.Draining}, node.Phase())
}

func (n *narrator) changed(cluster *model.Cluster) (nodes []*model.NodeStatus) {
	for _, set := range cluster.Status.NodeSets {
		for _, node := range set.Nodes {
			n.width = max(n.width, len(node.Name))
			if isNews(n.phases[node.Name], node.Phase()) {
				n.phases[node.Name] = node.Phase()
				nodes = append(nodes, node)
			}
		}
	}
	return nodes
}

// isNews leaves out the early phases that a node passes once more when the agent adopts it.
func isNews(known, present model.Phase) bool {
	rank := func(phase model.Phase) int { return slices.Index(model.Phases(), phase) }
	return present != known && (rank(present) > rank(known) || present == model.Active)
}

// stalled returns the reason why a cluster needs a person, or nil.
func stalled(cluster *model.Cluster) error {
	if c := meta.FindStatusCondition(cluster.Status.Conditions, model.ConditionStalled); c != nil && c.Status == metav1.ConditionTrue {
		return fmt.Errorf("%s is stalled (%s): %s", cluster.Name, c.Reason, c.Message)
	}
	return nil
}

// timeoutFlag adds --timeout.
func timeoutFlag(command *cobra.Command) *time.Duration {
	limit := command.Flags().Duration("timeout", 30*time.Minute, "how long to wait for the cluster to be Ready")
	command.PreRunE = func(*cobra.Command, []string) error {
		if *limit <= 0 {
			return errors.New("--timeout must be more than 0")
		}
		return nil
	}
	return limit
}

// answered reports whether the agent has met the present spec with Stalled, or with Ready and without some nodes.
// Removing those may change only an annotation, which no generation counts.
func answered(cluster *model.Cluster, leaving []string) bool {
	exists := func(name string) bool {
		node, _ := cluster.Status.Node(name)
		return node != nil && node.Phase() != model.Deleted
	}
	ready := meta.IsStatusConditionTrue(cluster.Status.Conditions, model.ConditionReady) && !slices.ContainsFunc(leaving, exists)
	return cluster.Status.ObservedGeneration >= cluster.Generation && (ready || stalled(cluster) != nil)
}

// awaitUnstalled gives an edit time to end a stall from before it.
func awaitUnstalled(ctx context.Context, c *connection, story *narrator, limit time.Duration) {
	watching, stop := context.WithTimeout(ctx, limit)
	defer stop()
	c.clusters.Watch(watching, c.name, func(cluster *model.Cluster) {
		if cluster == nil {
			return
		}
		if story.tell(cluster); stalled(cluster) == nil {
			stop()
		}
	})
}

// awaitReady follows the agent until it has [answered].
func awaitReady(ctx context.Context, c *connection, story *narrator, limit time.Duration, leaving ...string) (*model.Cluster, error) {
	watching, stop := context.WithTimeout(ctx, limit)
	defer stop()
	silence := story.hintLater(fmt.Sprintf("The Kubernetes API does not answer yet. If access.apiFrom lacks your address, `lotse allow %s` lets it in.", c.name))
	defer silence.Stop()
	absence := story.hintLater(fmt.Sprintf("The agent has not answered yet. `lotse status %s` says what is known.", c.name))
	defer absence.Stop()
	var settled *model.Cluster
	var yielded bool
	c.clusters.Watch(watching, c.name, func(cluster *model.Cluster) {
		if cluster == nil || settled != nil {
			return
		}
		if silence.Stop(); !yielded { // A new cluster's fields are still its seed's.
			yielded = c.clusters.Yield(watching, c.name) == nil
		}
		story.tell(cluster)
		if cluster.Status.ObservedGeneration >= cluster.Generation {
			absence.Stop()
		}
		if answered(cluster, leaving) {
			settled = cluster
			stop()
		}
	})
	switch {
	case settled != nil:
		return settled, stalled(settled)
	case ctx.Err() != nil:
		return nil, ctx.Err()
	}
	return nil, fmt.Errorf("%s is not Ready after %s: %w", c.name, limit, whyNotReady(ctx, c))
}

func whyNotReady(ctx context.Context, c *connection) error {
	cluster, err := c.cluster(ctx)
	if err != nil {
		return err
	}
	ready := meta.FindStatusCondition(cluster.Status.Conditions, model.ConditionReady)
	if ready == nil || ready.Status == metav1.ConditionTrue || cluster.Status.ObservedGeneration < cluster.Generation { // The status tells no reason.
		if err := c.checkAgent(ctx); err != nil {
			return err
		}
	}
	if ready != nil {
		return errors.New(ready.Message + firstObstacle(cluster))
	}
	return errors.New("its agent has not reported: see `kubectl -n kube-system get pods`")
}

// firstObstacle repeats what the progress lines said, which may be long ago.
func firstObstacle(cluster *model.Cluster) string {
	for _, set := range cluster.Status.NodeSets {
		if i := slices.IndexFunc(set.Nodes, keptFromGoing); i >= 0 {
			return fmt.Sprintf("; %s waits for %s", set.Nodes[i].Name, set.Nodes[i].WaitingFor)
		}
	}
	return ""
}
