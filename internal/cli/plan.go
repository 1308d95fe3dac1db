package cli

import (
	"context"
	"errors"
	"io"
	"runtime/debug"
	"sync"
	"time"

	"github.com/spf13/cobra"

	"github.com/lotse-k8s/lotse/actions"
	"github.com/lotse-k8s/lotse/internal/keys"
	"github.com/lotse-k8s/lotse/internal/specfile"
	"github.com/lotse-k8s/lotse/internal/view"
	"github.com/lotse-k8s/lotse/model"
	"github.com/lotse-k8s/lotse/model/edit"
	"github.com/lotse-k8s/lotse/model/forecast"
	"github.com/lotse-k8s/lotse/model/project"
	"github.com/lotse-k8s/lotse/model/validate"
)

// planPatience is how long a plan may work without a word.
const planPatience = 10 * time.Second

func (a *app) planCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "plan -f FILE",
		Short: "Show what a Cluster file would change, and what it would cost",
		Long: `Plays the agent forward on a file, for a new cluster or an edit of a running one, and shows what becomes of
fields, servers, other resources, pods, access and the bill. It changes nothing.
The exit code is 2 if the file is bad or would stall the cluster.`,
		Example: `  lotse plan -f cluster.yaml
  lotse plan -f cluster.yaml --exit-code
  lotse init | lotse plan -f - -o json`,
		Args:              cobra.NoArgs,
		ValidArgsFunction: cobra.NoFileCompletions,
	}
	path, format := fileFlag(command), outputFlag(command)
	tellsChange := command.Flags().Bool("exit-code", false, "exit with 3 if anything would change")
	command.RunE = func(command *cobra.Command, _ []string) error {
		file, err := a.readEdit(*path)
		if err != nil {
			return err
		}
		planned, err := a.plan(command.Context(), file)
		if err != nil {
			return err
		}
		a.progress("%s %s.", file.Cluster.Name, planned.nextStep())
		switch err := a.print(*format, planned.Outlook, func(w io.Writer) error { return view.New(w, a.Getenv).Plan(planned.Outlook) }); {
		case err != nil:
			return err
		case len(planned.Problems) > 0:
			return exitCode(2)
		case *tellsChange && planned.ChangesAnything():
			return exitCode(3)
		}
		return nil
	}
	return command
}

func fileFlag(command *cobra.Command) *string {
	path := command.Flags().StringP("file", "f", "", "the Cluster file, or - for stdin")
	_ = command.MarkFlagRequired("file") // It fails only for an unknown flag.
	return path
}

// readEdit reads a file of which only the Cluster counts.
func (a *app) readEdit(path string) (*specfile.File, error) {
	file, err := a.readWholeFile(specfile.Read, path)
	if err == nil {
		a.skipObjects(file)
	}
	return file, err
}

// plannedEdit is an outlook and the Cluster that it begins with. A new cluster has neither that nor a connection.
type plannedEdit struct {
	*forecast.Outlook
	c      *connection
	stored *model.Cluster
}

// nextStep advises no command that would refuse, or have nothing to do.
func (p *plannedEdit) nextStep() string {
	state, advice := "is running", "`lotse apply -f FILE` makes this edit"
	if p.c == nil {
		state, advice = "would be a new cluster", "`lotse create -f FILE` builds it"
	}
	if len(p.Problems) > 0 || !p.ChangesAnything() {
		return state
	}
	return state + "; " + advice
}

func (a *app) plan(ctx context.Context, file *specfile.File) (*plannedEdit, error) {
	var early sync.WaitGroup
	defer early.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer debug.SetGCPercent(debug.SetGCPercent(300)) // Nearly all that the lists and the passes allocate is garbage at once.
	read := sync.OnceValues(func() (*running, error) { return a.readRunning(ctx, file.Cluster.Name) })
	if c, err := a.connect(file.Cluster.Name); err == nil && c.way != nil { // Another tool's context of that name is not ours to call.
		early.Go(func() { _, _ = read() })
	}
	// Hetzner knows whether the cluster exists; a kubeconfig may lack it, or outlive it.
	owned, err := a.findOwned(ctx, file.Cluster.Name)
	switch {
	case errors.Is(err, errNoCluster), err == nil && owned.State() == project.Creating:
		outlook, err := a.planNew(ctx, file.Cluster)
		return &plannedEdit{Outlook: outlook}, err
	case err != nil:
		return nil, err
	}
	r, err := read()
	if err != nil {
		return nil, err
	}
	r.sources.Listed = owned.Servers
	return a.planEdit(ctx, owned, r, func(tried *forecast.Edit) { edit.Apply(tried.Cluster, file.Cluster, file.Unpauses) })
}

// planNew plans under a key that owns nothing.
func (a *app) planNew(ctx context.Context, wanted *model.Cluster) (*forecast.Outlook, error) {
	wanted.Spec.SetDefaults()
	if err := validate.NewCluster(wanted); err != nil {
		return nil, badUsage(err)
	}
	key := keys.Generate()
	return a.forecast(ctx, key, forecast.Edit{Identity: identityOf(key, wanted), Cluster: wanted}, actions.Config{Kubernetes: noKubernetes{}})
}

// planRunning is for an edit that comes from a command.
func (a *app) planRunning(ctx context.Context, owned *project.Owned, change func(*forecast.Edit)) (*forecast.Outlook, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	r, err := a.readRunning(ctx, owned.Name)
	if err != nil {
		return nil, err
	}
	planned, err := a.planEdit(ctx, owned, r, change)
	if err != nil {
		return nil, err
	}
	return planned.Outlook, nil
}

func (a *app) planEdit(ctx context.Context, owned *project.Owned, r *running, change func(*forecast.Edit)) (*plannedEdit, error) {
	if r.key.ClusterID() != owned.ID {
		return nil, usagef("the kubeconfig and HCLOUD_TOKEN lead to two different clusters named %s: check both", owned.Name)
	}
	stored := r.stored
	tried := forecast.Edit{Identity: identityOf(r.key, stored), Cluster: stored.DeepCopy(), Applied: &stored.Spec, AppliedMeta: &stored.ObjectMeta, Leader: r.leader}
	tried.Identity.Network = r.network
	change(&tried)
	if err := validate.Edit(tried.Identity, tried.Cluster); err != nil {
		return nil, badUsage(err)
	}
	tried.Caller, _ = a.ownAddress(owned) // Without it the plan says what to check.
	outlook, err := a.forecast(ctx, r.key, tried, r.sources)
	return &plannedEdit{outlook, r.c, stored}, err
}

// forecast takes from sources only what there is to read.
func (a *app) forecast(ctx context.Context, key keys.Recovery, tried forecast.Edit, sources actions.Config) (*forecast.Outlook, error) {
	config, err := a.actionsConfig(key)
	if err != nil {
		return nil, err
	}
	config.Kubernetes, config.ReadSecret, config.Fleet, config.Listed = sources.Kubernetes, sources.ReadSecret, sources.Fleet, sources.Listed
	act := actions.New(config)
	defer act.Close()
	defer a.progressAfter(planPatience, "Still planning. An edit that takes hundreds of nodes one by one needs minutes.")()
	outlook, err := forecast.Of(ctx, act, tried, time.Now())
	if err == nil {
		outlook.Notes = append(outlook.Notes, act.CheckSecrets(ctx, &tried.Cluster.Spec)...)
	}
	return outlook, err
}
