package cli

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"

	"github.com/lotse-k8s/lotse/actions"
	"github.com/lotse-k8s/lotse/internal/image"
	"github.com/lotse-k8s/lotse/internal/upgrade"
	"github.com/lotse-k8s/lotse/manifests"
	"github.com/lotse-k8s/lotse/model"
)

func (a *app) upgradeCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "upgrade [NAME]",
		Short: "Move a cluster's agent, CRDs and add-ons to this release of Lotse",
		Long: `Puts this binary's image on every API server, then updates the CRDs, the agent
and the add-ons, and waits for each. If the new agent does not become Ready, it goes
back. If an add-on does not, it says why. No node is replaced. With
versions.agentImage set, that image stays the agent's.

To upgrade Kubernetes, edit versions.kubernetes instead.`,
		Example:           "  lotse upgrade prod",
		Args:              cobra.MaximumNArgs(1),
		ValidArgsFunction: a.completeCluster,
	}
	patience := command.Flags().Duration("timeout", 2*time.Minute, "how long each new pod of the agent or an add-on has to become Ready")
	command.RunE = func(command *cobra.Command, args []string) error {
		if *patience <= 0 {
			return usagef("--timeout must be more than 0, such as 2m")
		}
		return a.upgrade(command.Context(), optionalName(args), *patience)
	}
	return command
}

func (a *app) upgrade(ctx context.Context, name string, patience time.Duration) error {
	c, cluster, err := a.open(ctx, name)
	if err != nil {
		return err
	}
	settings, err := a.settings()
	if err != nil {
		return err
	}
	install := manifests.Install{Cluster: cluster, Settings: settings.ForAgent()}
	built, supplied := cluster.Spec.Versions.AgentImage == "", map[string]bool{}
	if built {
		if install.Image, err = a.supplyImage(ctx, c, cluster, supplied); err != nil {
			return fmt.Errorf("%w\nThe cluster runs as before", err)
		}
	}
	run, err := upgrade.New(c.config, patience, a.progress)
	if err != nil {
		return err
	}
	if err := run.Agent(ctx, install); err != nil {
		return err
	}
	// The old agent may have bought an API server meanwhile, and given it the old image.
	if built {
		if _, err := a.supplyImage(ctx, c, cluster, supplied); err != nil {
			return fmt.Errorf("%w\nThe others run the new agent. Run `lotse upgrade` again for this one", err)
		}
	}
	if err := run.Addons(ctx, install); err != nil {
		return err
	}
	_, err = fmt.Fprintf(a.Stdout, "%s runs %s\n", cluster.Name, cmp.Or(cluster.Spec.Versions.AgentImage, install.Image))
	return err
}

// supplyImage puts this release's image on every API server that has not been supplied, and returns its name.
func (a *app) supplyImage(ctx context.Context, c *connection, cluster *model.Cluster, supplied map[string]bool) (string, error) {
	key, err := c.recoveryKey(ctx)
	if err != nil {
		return "", err
	}
	config, err := a.actionsConfig(key)
	if err != nil {
		return "", err
	}
	act := actions.New(config)
	servers, err := act.ListServers(ctx)
	if err != nil {
		return "", err
	}
	catalog, err := act.ReadCatalog(ctx, nil)
	if err != nil {
		return "", err
	}
	hosts, architecture, err := model.ImageTargets(&cluster.Spec, catalog, servers)
	if err != nil {
		return "", err
	}
	hosts = slices.DeleteFunc(hosts, func(host model.Host) bool { return supplied[host.Name] })
	if len(hosts) == 0 && len(supplied) > 0 {
		return "", nil
	}
	agent, err := image.Find(ctx, architecture, a.Stderr)
	if err != nil {
		return "", err
	}
	uploads, ctx := errgroup.WithContext(ctx)
	for _, host := range hosts {
		supplied[host.Name] = true
		a.progress("Putting %s on %s", agent.Reference(), host.Name)
		uploads.Go(func() error { return act.PutImage(ctx, host, agent) })
	}
	if err := uploads.Wait(); err != nil {
		return "", fmt.Errorf("%w\nIf that server is still booting, wait for it. If a firewall is in the way, `lotse allow %s` opens it", err, cluster.Name)
	}
	return agent.Reference(), nil
}
