package cli

import (
	"context"
	"fmt"
	"io"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	appsv1client "k8s.io/client-go/kubernetes/typed/apps/v1"

	"github.com/lotse-k8s/lotse/actions"
	"github.com/lotse-k8s/lotse/internal/keys"
	"github.com/lotse-k8s/lotse/internal/view"
	"github.com/lotse-k8s/lotse/label"
	"github.com/lotse-k8s/lotse/manifests"
	"github.com/lotse-k8s/lotse/model"
	"github.com/lotse-k8s/lotse/model/forecast"
	"github.com/lotse-k8s/lotse/model/project"
)

func (a *app) resumeCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "resume [NAME]",
		Short: "Show what a paused or restored cluster would do, and let it",
		Long: `A restored cluster has the spec of its snapshot. If that would delete a worker, its agent
changes nothing. This prints the agent's plan, asks, and lifts that hold. If the plan
removes servers that you want to keep, answer no, edit the Cluster, and run it again.

It ends a pause in the same way, and then asks only if a server would be bought or deleted.`,
		Example:           "  lotse resume prod",
		Args:              cobra.MaximumNArgs(1),
		ValidArgsFunction: a.completeCluster,
	}
	yes := yesFlag(command)
	command.RunE = func(command *cobra.Command, args []string) error {
		return a.resume(command.Context(), optionalName(args), *yes)
	}
	return command
}

func (a *app) resume(ctx context.Context, name string, yes bool) error {
	c, cluster, err := a.open(ctx, name)
	if err != nil {
		return err
	}
	owned, err := a.findOwned(ctx, cluster.Name)
	held := project.ReportsHold(cluster) // Ending a pause needs no token.
	if err == nil {
		network, _ := owned.Held()
		held = network != nil
	}
	switch {
	case !held && cluster.Spec.Paused:
		return pausing{a, c}.unpause(ctx, cluster, yes)
	case err != nil:
		return err
	case !held:
		a.progress("%s is neither paused nor held after a restore, so there is nothing to resume.", cluster.Name)
		return nil
	}
	outlook, err := a.planResume(ctx, cluster, owned)
	if err != nil {
		return err
	}
	if err := view.New(a.Stdout, a.Getenv).Plan(outlook); err != nil {
		return err
	}
	if err := a.confirm(ctx, yes, fmt.Sprintf("Let the agent of %s go ahead?", cluster.Name)); err != nil {
		return err
	}
	if err := c.retireOldAgents(ctx, owned); err != nil {
		return err
	}
	if err := a.liftHold(ctx, c, owned); err != nil {
		return err
	}
	if cluster.Spec.Paused {
		a.progress("Its spec is paused too, so nothing is rebuilt until that is ended by another resume, or by an edit of spec.paused.")
	}
	return sayResumed(a.Stdout, cluster.Name)
}

func sayResumed(w io.Writer, name string) error {
	_, err := fmt.Fprintf(w, "%s is resumed; `lotse status %[1]s --watch` follows it\n", name)
	return err
}

func (a *app) planResume(ctx context.Context, cluster *model.Cluster, owned *project.Owned) (*forecast.Outlook, error) {
	return a.planRunning(ctx, owned, func(tried *forecast.Edit) { tried.Cluster.Spec = cluster.Spec })
}

func (a *app) liftHold(ctx context.Context, c *connection, owned *project.Owned) error {
	network, resumed := owned.Held()
	if network == nil {
		return nil
	}
	config, err := a.actionsConfig(keys.Recovery{})
	if err != nil {
		return err
	}
	if err := actions.NewHetzner(config).SetNetworkLabels(ctx, network.ID, resumed); err != nil {
		return fmt.Errorf("take %s off the network: %w", label.Hold, err)
	}
	c.refresh(ctx, owned.Name)
	return nil
}

// refresh has the agent read the network's labels now. Without it that comes minutes later, so a failure does no lasting harm.
func (c *connection) refresh(ctx context.Context, name string) {
	_, _ = c.askAgent(ctx, name, label.Refresh)
}

// retireOldAgents returns once the first server runs no other agent than the restore's. A survivor may have
// an older one, which would not follow the plan, and the pods of the lost servers hold up the DaemonSet's rollout.
func (c *connection) retireOldAgents(ctx context.Context, owned *project.Owned) error {
	ctx, cancel := context.WithTimeout(ctx, agentLimit)
	defer cancel()
	apps, err := appsv1client.NewForConfig(c.config)
	if err != nil {
		return err
	}
	agent, err := apps.DaemonSets(manifests.Namespace).Get(ctx, manifests.Agent, metav1.GetOptions{})
	if err != nil {
		return fmt.Errorf("read the agent's DaemonSet: %w", err)
	}
	pods := c.core.Pods(manifests.Namespace)
	return repeat(ctx, func() (bool, error) {
		there, err := pods.List(ctx, metav1.ListOptions{LabelSelector: manifests.AgentSelector, FieldSelector: "spec.nodeName=" + owned.Founder()})
		if err != nil {
			return false, err
		}
		for _, pod := range there.Items {
			if pod.Spec.Containers[0].Image != agent.Spec.Template.Spec.Containers[0].Image {
				return false, pods.Delete(ctx, pod.Name, metav1.DeleteOptions{})
			}
		}
		return true, nil
	})
}
