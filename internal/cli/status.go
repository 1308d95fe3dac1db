package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	coordinationclient "k8s.io/client-go/kubernetes/typed/coordination/v1"

	"github.com/lotse-k8s/lotse/actions"
	"github.com/lotse-k8s/lotse/internal/keys"
	"github.com/lotse-k8s/lotse/internal/view"
	"github.com/lotse-k8s/lotse/manifests"
	"github.com/lotse-k8s/lotse/model"
)

const (
	// glanceLimit bounds a read that status can do without.
	glanceLimit = 5 * time.Second
	// leaderSilence allows for a change of leader, and for this machine's clock.
	leaderSilence = time.Minute
	// watchTick is how often a watch checks on the agent and moves the ages on.
	watchTick = 2 * time.Second
)

func (a *app) statusCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "status [NAME]",
		Short: "Show a cluster's sets and nodes, and whatever needs a person",
		Long: `Show whatever needs a person, and then each set and node. Without a name, it is the
kubeconfig's current context. If the Kubernetes API does not answer, it shows the
servers as Hetzner reports them, and the exit code is 1.`,
		Example:           "  lotse status\n  lotse status prod --watch\n  lotse status -o json | jq .status.conditions",
		Args:              cobra.MaximumNArgs(1),
		ValidArgsFunction: a.completeCluster,
	}
	watch := command.Flags().BoolP("watch", "w", false, "keep showing changes until interrupted")
	format := outputFlag(command)
	command.RunE = func(command *cobra.Command, args []string) error {
		return a.status(command.Context(), optionalName(args), *format, *watch)
	}
	return command
}

func (a *app) status(ctx context.Context, name string, format outputFormat, watch bool) error {
	c, cluster, err := a.open(ctx, name)
	if c != nil {
		name = c.name
	}
	switch {
	case err != nil && name != "" && format == "":
		return a.statusFromHetzner(ctx, name, err)
	case err != nil:
		return err
	case watch && format != "":
		return a.streamCluster(ctx, c, cluster.Name, format)
	}
	return a.print(format, cluster, func(w io.Writer) error {
		screen := view.New(w, a.Getenv)
		status := view.Status{Cluster: cluster, Prices: a.prices(ctx), Doubt: c.doubt(ctx), Now: time.Now()}
		if watch {
			return c.followStatus(ctx, screen, status)
		}
		return screen.Status(status)
	})
}

// statusFromHetzner says what the token alone can tell. If that is nothing, the API's error stands.
func (a *app) statusFromHetzner(ctx context.Context, name string, cause error) error {
	estate, err := a.findEstate(ctx, name)
	if err != nil {
		if errors.As(cause, new(usageError)) {
			return cause
		}
		return fmt.Errorf("%w\nNor can Hetzner tell of it: %s", cause, err.Error())
	}
	unreachable := !errors.As(cause, new(usageError)) && !apierrors.IsNotFound(cause) && !apierrors.IsUnauthorized(cause)
	if err := view.New(a.Stdout, a.Getenv).Estate(estate, cause, unreachable, time.Now()); err != nil {
		return err
	}
	return exitCode(1)
}

// prices returns nil if they cannot be had, since daily work needs no Hetzner token.
func (a *app) prices(ctx context.Context) *model.Catalog {
	config, err := a.actionsConfig(keys.Recovery{})
	if err != nil {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, glanceLimit)
	defer cancel()
	catalog, err := actions.NewHetzner(config).ReadCatalog(ctx, nil)
	if err != nil {
		return nil
	}
	return catalog
}

// doubt says why the status may be out of date: it would stay Ready for ever if no agent ran.
func (c *connection) doubt(ctx context.Context) string {
	ctx, cancel := context.WithTimeout(ctx, glanceLimit)
	defer cancel()
	client, err := coordinationclient.NewForConfig(c.config)
	if err != nil {
		return err.Error()
	}
	lease, err := client.Leases(manifests.Namespace).Get(ctx, manifests.Agent, metav1.GetOptions{})
	switch {
	case apierrors.IsForbidden(err):
		return ""
	case err != nil && !apierrors.IsNotFound(err):
		return "the Kubernetes API does not answer, so this is the last status seen"
	case err != nil || lease.Spec.RenewTime == nil || time.Since(lease.Spec.RenewTime.Time) > leaderSilence:
		return fmt.Sprintf("no agent is leading, so nothing is repaired and this status may be old; see `kubectl -n %s describe pods -l %s`",
			manifests.Namespace, manifests.AgentSelector)
	}
	return ""
}

// changes delivers the Cluster now and after each change, until ctx ends. Nil means that it was deleted.
func (c *connection) changes(ctx context.Context, name string) <-chan *model.Cluster {
	changes := make(chan *model.Cluster)
	go func() {
		defer close(changes)
		c.clusters.Watch(ctx, name, func(cluster *model.Cluster) {
			select {
			case changes <- cluster:
			case <-ctx.Done():
			}
		})
	}()
	return changes
}

var errClusterDeleted = errors.New("the Cluster resource was deleted; its servers stay, so apply it again")

func (c *connection) followStatus(ctx context.Context, screen *view.Screen, status view.Status) error {
	changes, tick := c.changes(ctx, status.Cluster.Name), time.Tick(watchTick)
	for shown := (view.Status{}); ctx.Err() == nil; status.Now = time.Now() {
		if err := screen.Follow(shown, status); err != nil {
			return err
		}
		shown = status
		select {
		case status.Cluster = <-changes:
			if status.Cluster == nil && ctx.Err() == nil {
				return errClusterDeleted
			}
		case <-tick:
			status.Doubt = c.doubt(ctx)
		}
	}
	return nil
}

func (a *app) streamCluster(ctx context.Context, c *connection, name string, format outputFormat) error {
	for cluster := range c.changes(ctx, name) {
		if cluster == nil {
			return errClusterDeleted
		}
		if format == asYAML {
			fmt.Fprintln(a.Stdout, "---")
		}
		if err := a.print(format, cluster, nil); err != nil {
			return err
		}
	}
	return nil
}
