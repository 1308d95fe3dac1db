package cli

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/lotse-k8s/lotse/actions"
	"github.com/lotse-k8s/lotse/internal/escape"
	"github.com/lotse-k8s/lotse/internal/keys"
	"github.com/lotse-k8s/lotse/internal/kubeconfig"
	"github.com/lotse-k8s/lotse/internal/specfile"
	"github.com/lotse-k8s/lotse/internal/view"
	"github.com/lotse-k8s/lotse/model"
	"github.com/lotse-k8s/lotse/model/forecast"
	"github.com/lotse-k8s/lotse/model/ingress"
	"github.com/lotse-k8s/lotse/model/project"
	"github.com/lotse-k8s/lotse/model/validate"
)

func (a *app) createCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "create NAME | -f FILE",
		Short: "Create a cluster",
		Long: `Create a cluster from a file, or by name alone: three API servers in three locations that
take workloads, of the cheapest type with 8 GB, and the set "worker" with no nodes yet.
Other objects in the file, such as Secrets and HelmCharts, are applied once the API is up.

It checks all that it can and shows the cost before it buys anything. It adds a context to the
kubeconfig, and returns when the cluster is Ready, or with 1 when it is Stalled. It is safe to run again.`,
		Example:           "  lotse create prod\n  lotse create prod --ingress --acme-email ops@example.com\n  lotse create -f cluster.yaml --yes",
		Args:              cobra.MaximumNArgs(1),
		ValidArgsFunction: cobra.NoFileCompletions,
	}
	file := command.Flags().StringP("file", "f", "", "the Cluster file, or - for stdin")
	var web ingress.Spec
	command.Flags().BoolVar(&web.Enabled, "ingress", false, "serve websites: install Traefik, and buy a load balancer for it")
	command.Flags().StringVar(&web.ACMEEmail, "acme-email", "", "get certificates from Let's Encrypt, whose terms you accept, with this contact; implies --ingress")
	yes, timeout := yesFlag(command), timeoutFlag(command)
	command.RunE = func(command *cobra.Command, args []string) error {
		if *file == "-" && !*yes {
			return usagef("the file comes from stdin, so there is no way to ask: add --yes")
		}
		web.ACMEEmail = strings.TrimSpace(web.ACMEEmail)
		if web.Enabled = web.Enabled || web.ACMEEmail != ""; web.Enabled && *file != "" {
			return usagef("--ingress and --acme-email go with a name alone: in the file, write spec.ingress.enabled and spec.ingress.acmeEmail")
		}
		read, err := a.clusterToCreate(optionalName(args), *file, web)
		if err != nil {
			return badUsage(err)
		}
		return a.create(command.Context(), creation{cluster: read.Cluster, objects: read.Objects, byName: *file == "", yes: *yes, limit: *timeout})
	}
	return command
}

func (a *app) clusterToCreate(name, path string, web ingress.Spec) (*specfile.File, error) {
	if path == "" {
		if name == "" {
			return nil, errors.New("name the cluster, as in `lotse create prod`, or give a file with -f")
		}
		if slices.Contains([]string{".yaml", ".yml", ".json"}, filepath.Ext(name)) {
			return nil, fmt.Errorf("%s looks like a file: use `lotse create -f %[1]s`", name)
		}
		cluster, err := specfile.Default(name, usualSizes)
		if err != nil {
			return nil, err
		}
		cluster.Spec.Ingress = web
		return &specfile.File{Cluster: cluster}, validate.NewCluster((&founding{cluster: cluster}).defaulted())
	}
	file, err := a.readWholeFile(specfile.Read, path)
	if err != nil {
		return nil, err
	}
	cluster := file.Cluster
	switch {
	case name != "" && name != cluster.Name:
		return nil, fmt.Errorf("the file names the cluster %s, not %s: give only -f", cluster.Name, name)
	case cluster.Spec.Paused:
		return nil, errors.New("spec.paused: a paused cluster would never come up; set it to false")
	}
	return file, validate.NewCluster((&founding{cluster: cluster}).defaulted())
}

// creation is what create was asked for.
type creation struct {
	cluster *model.Cluster
	objects []*unstructured.Unstructured
	// byName means that it is the default cluster, whose types are yet to be chosen.
	byName, yes bool
	limit       time.Duration
}

func (a *app) create(ctx context.Context, asked creation) error {
	cluster, limit := asked.cluster, asked.limit
	key, owned, err := a.claimName(ctx, cluster.Name)
	if err != nil {
		return err
	}
	var story *narrator
	existed := owned.State() == project.Founded
	if existed {
		a.progress("%s exists already, and keeps its present spec. To change that, use `kubectl apply`.", cluster.Name)
		story, err = a.newNarrator(), a.useCluster(ctx, owned.ID)
	} else {
		story, err = a.foundNew(ctx, asked, key)
	}
	if err != nil {
		return err
	}
	c, err := a.connect(cluster.Name)
	if err != nil {
		return err
	}
	// The cluster may need some of them to become Ready, and others need it to be.
	further := &furtherObjects{connection: c, left: asked.objects, keepPresent: existed, progress: a.progress}
	unapplied := further.applyWithin(ctx, 0)
	ready, err := awaitReady(ctx, c, story, limit)
	if err != nil {
		err = errors.Join(err, unapplied)
		a.progress("The cluster's agent keeps trying. `lotse status %s` shows how it goes, and `lotse delete %[1]s` ends it.", cluster.Name)
		return err
	}
	if existed {
		if err := c.checkAgent(ctx); err != nil {
			return err
		}
	}
	_, err = fmt.Fprintf(a.Stdout, "%s is Ready: %s nodes, k3s %s\n", ready.Name, ready.Status.Nodes, ready.Status.Versions.Current)
	if ready.Spec.Notify.SecretName == "" {
		a.progress("Nobody is told if it needs a person. `lotse notify %s --set url` takes a webhook of Slack, Mattermost, Discord or ntfy.", ready.Name)
	} else if failure := ready.Status.Notify.Failure; failure != "" {
		a.progress("Nobody is told if it needs a person: %s. `lotse notify %s --set url` fills that Secret.", escape.Line(failure), ready.Name)
	}
	err = errors.Join(err, a.showIngress(ready))
	if unapplied = further.applyWithin(ctx, min(limit, objectsLimit)); unapplied != nil {
		a.progress("The cluster is up. Mend the file, and run the same command again: it applies what is missing.")
	}
	return errors.Join(err, unapplied)
}

func (a *app) showIngress(ready *model.Cluster) error {
	addresses := ready.Status.Ingress.Addresses
	if len(addresses) == 0 {
		return nil
	}
	if ready.Spec.Ingress.ACMEEmail == "" {
		a.progress("Websites get no certificates until spec.ingress.acmeEmail is set.")
	}
	_, err := fmt.Fprintf(a.Stdout, "Point your websites' DNS records at %s\n", strings.Join(addresses, " and "))
	return err
}

// claimName returns the key for a name, saved or new, and what an earlier run has bought with it.
func (a *app) claimName(ctx context.Context, name string) (keys.Recovery, *project.Owned, error) {
	key, err := a.keyToCreate(name)
	if err != nil {
		return key, nil, err
	}
	p, err := a.openProject(ctx)
	if err != nil {
		return key, nil, err
	}
	settings, _ := a.settings()
	owned, err := p.inventory.ToFound(key.ClusterID(), name)
	if errors.Is(err, model.ErrNameTaken) {
		return key, nil, usagef("the project has a cluster named %s already, and its recovery key is not in %s: "+
			"choose another name, put its key there, or run `lotse delete %[1]s`", name, keys.Path(settings.Home, name))
	} else if err != nil {
		return key, nil, err
	}
	if merged, _ := kubeconfig.Files(settings.Kubeconfig).Load(); owned.Empty() && merged.Contexts[name] != nil {
		return key, nil, usagef("the kubeconfig has a context for a cluster named %s that is not in this Hetzner project: "+
			"check HCLOUD_TOKEN or choose another name. If that cluster is gone, run `kubectl config delete-context %[1]s`", name)
	}
	if _, err := keys.Load(settings.Home, name); err == nil && owned.Empty() {
		a.progress("The key in %s is used again. If it is an earlier cluster's, move it away first: "+
			"in the same bucket, the new cluster would delete that one's snapshots as its own.", keys.Path(settings.Home, name))
	}
	return key, owned, nil
}

// keyToCreate also checks that the key and the kubeconfig will have a place.
func (a *app) keyToCreate(name string) (keys.Recovery, error) {
	settings, err := a.settings()
	if err != nil {
		return keys.Recovery{}, err
	}
	if settings.Home == "" {
		return keys.Recovery{}, usagef("there is no home folder for the recovery key: set LOTSE_HOME")
	}
	if err := kubeconfig.Files(settings.Kubeconfig).CheckMerge(name); err != nil {
		return keys.Recovery{}, badUsage(err)
	}
	key, err := keys.Load(settings.Home, name)
	if errors.Is(err, fs.ErrNotExist) {
		return keys.Generate(), nil
	}
	return key, badUsage(err)
}

// foundNew buys nothing until the checks have passed, the operator has agreed and the key is saved.
func (a *app) foundNew(ctx context.Context, asked creation, key keys.Recovery) (*narrator, error) {
	config, err := a.actionsConfig(key)
	if err != nil {
		return nil, err
	}
	cluster, limit, priceNote := asked.cluster, asked.limit, ""
	if asked.byName {
		if cluster, priceNote, err = a.defaultCluster(ctx, config, cluster.Name); err != nil {
			return nil, err
		}
		cluster.Spec.Ingress = asked.cluster.Spec.Ingress
	}
	cluster.Spec.SetFoundingDefaults()
	config.ReadSecret = secretsAmong(asked.objects)
	f := &founding{cluster: cluster, config: config, mode: model.FoundNew}
	if err := a.checkFounding(ctx, f); err != nil {
		return nil, err
	}
	if err := a.showFounding(ctx, f); err != nil {
		return nil, err
	}
	for _, object := range asked.objects {
		a.progress("The %s is applied once the API is up.", nameOf(object))
	}
	if priceNote != "" {
		a.progress("%s", priceNote)
	}
	if err := a.confirm(ctx, asked.yes, fmt.Sprintf("Create %s?", cluster.Name)); err != nil {
		return nil, err
	}
	if err := keys.Save(config.Settings.Home, cluster.Name, key); err != nil {
		return nil, err
	}
	a.progress("The recovery key is in %s. Keep a copy: backups cannot be restored without it.", keys.Path(config.Settings.Home, cluster.Name))
	ctx, cancel := context.WithTimeoutCause(ctx, limit, fmt.Errorf("the first server is not up after %s", limit))
	defer cancel()
	story := a.newNarrator()
	if err = a.found(ctx, f, story); err != nil {
		a.progress("Run the same command again to go on, or `lotse delete %s` to remove what is left: a load balancer is billed too.", cluster.Name)
	}
	return story, err
}

// defaultCluster also says what its fallbacks would cost.
func (a *app) defaultCluster(ctx context.Context, config actions.Config, name string) (cluster *model.Cluster, priceNote string, err error) {
	catalog, err := actions.NewHetzner(config).ReadCatalog(ctx, nil)
	if err != nil {
		return nil, "", err
	}
	sizes, err := a.chooseSizes(ctx, catalog)
	if err != nil {
		return nil, "", fmt.Errorf("%w: edit the file that `lotse init %s` prints, and create from that", err, name)
	}
	cluster, err = specfile.Default(name, sizes)
	return cluster, sizes.Note, err
}

// showFounding shows what would be bought, and refuses a cluster that would stall at once.
func (a *app) showFounding(ctx context.Context, f *founding) error {
	outlook, err := a.forecast(ctx, f.config.Key, forecast.Edit{Identity: identityOf(f.config.Key, f.cluster), Cluster: f.defaulted()}, actions.Config{Kubernetes: noKubernetes{}})
	if err != nil {
		return err
	}
	if len(outlook.Problems) > 0 {
		return usagef("%s", strings.Join(outlook.Problems, "\n"))
	}
	return view.New(a.Stderr, a.Getenv).Plan(outlook)
}
