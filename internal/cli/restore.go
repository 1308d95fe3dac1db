package cli

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/api/validate/content"

	"github.com/lotse-k8s/lotse/internal/keys"
	"github.com/lotse-k8s/lotse/model/project"
)

// restoreRequest is what the operator typed.
type restoreRequest struct {
	source, keyFile, name, specFile string
	yes, hold, printSpec            bool
	limit                           time.Duration
}

func (a *app) restoreCommand() *cobra.Command {
	var r restoreRequest
	command := &cobra.Command{
		Use:   "restore [SNAPSHOT | FILE | s3://BUCKET[/FOLDER] | NAME]",
		Short: "Bring a cluster back, from the newest state that is left of it",
		Long: `Looks at etcd's surviving members, the snapshots on the nodes and the bucket, shows what
it has found and what it would do, and asks. It needs only the token and the recovery key.

A surviving API server becomes the control plane again, with all that it has. Otherwise
it buys one, and powers the old ones off only once that is ready to start. The address
stays, and pods are restarted. If the restored spec would delete no worker, the agent
then rebuilds the rest; if it would, nothing changes until you have run lotse resume.

To go back in time, name a snapshot that it has shown, a file or a bucket. For a bucket that
you name it reads AWS_ACCESS_KEY_ID, AWS_SECRET_ACCESS_KEY, AWS_ENDPOINT_URL and AWS_REGION.`,
		Example: `  lotse restore prod
  lotse restore --key prod.key
  lotse restore prod.db --cluster prod
  lotse restore s3://my-backups --key prod.key`,
		Args: cobra.MaximumNArgs(1),
	}
	command.Flags().StringVar(&r.keyFile, "key", "", "the `FILE` with the recovery key")
	command.Flags().StringVarP(&r.name, "cluster", "c", "", "the cluster, whose key is saved in $LOTSE_HOME unless --key gives it")
	command.Flags().StringVarP(&r.specFile, "file", "f", "", "a Cluster file to use in place of the snapshot's spec")
	command.Flags().BoolVar(&r.hold, "hold", false, "wait for lotse resume, even if no worker would be deleted")
	command.Flags().BoolVar(&r.printSpec, "print-spec", false, "only print the Cluster that would be restored")
	command.Flags().DurationVar(&r.limit, "timeout", 30*time.Minute, "how long to wait for the cluster")
	_ = command.RegisterFlagCompletionFunc("cluster", a.completeAnyCluster) // It fails only for an unknown flag.
	yes := yesFlag(command)
	command.RunE = func(command *cobra.Command, args []string) error {
		r.source, r.yes = optionalName(args), *yes
		switch {
		case len(args) > 0 && r.source == "": // A script's empty variable must not come to mean the newest.
			return usagef("the source is empty: name one, or leave it out")
		case namesACluster(r.source) && (r.name == "" || r.name == r.source):
			r.name, r.source = r.source, ""
		case r.keyFile == "" && r.name == "":
			return usagef("say which cluster to restore: give its name with --cluster, or its recovery key with --key")
		}
		return a.restore(command.Context(), r)
	}
	return command
}

// namesACluster is false of a snapshot's name, a path, a bucket, and a file that is there.
func namesACluster(argument string) bool {
	info, err := os.Stat(argument)
	return len(content.IsDNS1123Label(argument)) == 0 && (errors.Is(err, fs.ErrNotExist) || err == nil && info.IsDir())
}

func (a *app) restore(ctx context.Context, r restoreRequest) error {
	s, err := a.searchFor(ctx, r)
	if err != nil {
		return err
	}
	defer s.close()
	source, err := s.choose(ctx, r)
	if source == nil {
		return err
	}
	if r.printSpec {
		return a.printSpec(source)
	}
	run, err := s.prepare(ctx, source, r)
	if err != nil {
		return err
	}
	if err := run.agree(ctx, r); err != nil {
		return err
	}
	name := run.Cluster.Name
	if err := keys.Save(s.config.Settings.Home, name, s.config.Key); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeoutCause(ctx, r.limit, fmt.Errorf("%s is not back after %s", name, r.limit))
	defer cancel()
	if err := run.start(ctx); err != nil {
		return err
	}
	os.RemoveAll(s.savedFolder())
	return run.finish(ctx, r.hold)
}

func (a *app) searchFor(ctx context.Context, r restoreRequest) (*search, error) {
	key, err := a.keyToRestore(r)
	if err != nil {
		return nil, badUsage(err)
	}
	config, err := a.actionsConfig(key)
	if err != nil {
		return nil, err
	}
	p, err := a.openProject(ctx)
	if err != nil {
		return nil, err
	}
	owned := p.inventory.OwnedBy(key.ClusterID(), r.name)
	if known := p.inventory.Named(key.ClusterID()); len(known) > 0 {
		owned = known[0]
	}
	switch {
	case r.name != "" && owned.Name != r.name:
		return nil, usagef("the recovery key is that of %s, and not of %s", owned.Name, r.name)
	case r.source == "" && owned.Empty():
		return nil, usagef("this Hetzner project has nothing of the cluster that the recovery key is for: check both, " +
			"or name a snapshot's file or s3://BUCKET to build it anew")
	}
	return a.newSearch(config, owned)
}

func (a *app) keyToRestore(r restoreRequest) (keys.Recovery, error) {
	settings, err := a.settings()
	switch {
	case err != nil:
		return keys.Recovery{}, err
	case settings.Home == "":
		return keys.Recovery{}, errors.New("there is no home folder for the recovery key: set LOTSE_HOME")
	case r.keyFile != "":
		return keys.ReadFile(r.keyFile)
	}
	key, err := keys.Load(settings.Home, r.name)
	if errors.Is(err, fs.ErrNotExist) {
		err = fmt.Errorf("%w; give your copy with --key FILE", err)
	}
	return key, err
}

// choose shows what there is, and returns the source to restore from. It returns nil twice if there is nothing left to do.
func (s *search) choose(ctx context.Context, r restoreRequest) (*project.Source, error) {
	defer s.deleteRelays(ctx)
	for woken, relayed := false, false; ; woken = true {
		serving, err := s.survey(ctx, r.source)
		if err != nil {
			return nil, err
		}
		if serving != nil && !r.printSpec {
			return nil, s.needsNoRestore(serving, woken)
		}
		best, err := s.showBest(ctx)
		if err != nil {
			return nil, err
		}
		if asleep := project.Asleep(s.found, best); len(asleep) > 0 && !woken && !r.printSpec {
			if err := s.wake(ctx, asleep, r.yes); err == nil {
				continue
			} else if !errors.Is(err, errDeclined) {
				return nil, err
			}
		}
		if s.lacksRelay && !relayed && !r.printSpec {
			if err, relayed = s.buyRelay(ctx, r.yes), true; err == nil {
				continue
			} else if best == nil && !errors.Is(err, errDeclined) {
				return nil, err
			}
			s.progress("The private nodes are not asked: %v", err)
		}
		if best == nil {
			return nil, s.nothingFound(r.source)
		}
		return best, nil
	}
}

func (s *search) showBest(ctx context.Context) (*project.Source, error) {
	best, err := s.best(ctx)
	if err != nil {
		return nil, err
	}
	return best, s.show(best)
}

// survey looks for sources, and returns a member that serves. If that is a restore's own, and unfinished, it is the only source.
func (s *search) survey(ctx context.Context, named string) (serving *project.Source, err error) {
	if err := s.look(ctx, named); err != nil {
		return nil, err
	}
	if serving = project.Serves(s.found); serving != nil && s.owned.Unfinished(serving) {
		s.found, serving = []*project.Source{serving}, nil
	}
	return serving, nil
}

func (s *search) needsNoRestore(serving *project.Source, woken bool) error {
	if woken {
		_, err := fmt.Fprintf(s.Stdout, "%s serves again with all its data, and needs no restore\n", s.owned.Name)
		return err
	}
	return errors.Join(s.show(nil), usagef("%s serves on %s, so nothing was changed. `lotse status %[1]s` says why it may be out of your reach; "+
		"to go back in time, name one of the snapshots", s.owned.Name, serving.Server.Name))
}

func (s *search) nothingFound(named string) error {
	if named != "" {
		return usagef("%s: %w\nNothing was changed", named, s.found[0].Err)
	}
	return fmt.Errorf("nothing was found that %s could come back from, and nothing was changed. If a firewall is in the way, "+
		"`lotse allow %[1]s` opens it. If you have a snapshot in a file or a bucket, name it", s.owned.Name)
}
