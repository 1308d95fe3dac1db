package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/lotse-k8s/lotse/actions"
	"github.com/lotse-k8s/lotse/internal/clock"
	"github.com/lotse-k8s/lotse/internal/image"
	"github.com/lotse-k8s/lotse/manifests"
	"github.com/lotse-k8s/lotse/model"
	"github.com/lotse-k8s/lotse/model/ingress"
	"github.com/lotse-k8s/lotse/model/kube"
	"github.com/lotse-k8s/lotse/model/plan"
	"github.com/lotse-k8s/lotse/model/wait"
)

// abandonLimit is how long a failed founding may take to give its servers back.
const abandonLimit = 3 * time.Minute

// noRoom is the stall of a first server that the project's quota does not allow.
type noRoom struct{ error }

// founding brings up a cluster's first server, for create and restore.
type founding struct {
	// cluster is as the operator wrote it, and goes into the seed so.
	cluster *model.Cluster
	// override is for a restore, which otherwise leaves the Cluster in its snapshot alone.
	override *model.Cluster
	// settings is for a restore too, and takes the place of the operator's as the agent's environment.
	settings map[string]string
	// config has the key, and for a restore the snapshot.
	config actions.Config
	mode   model.Founding
	// restoreID is the same for two restores of one snapshot with one spec.
	restoreID string
	// architectures are those that the agent's image runs on.
	architectures []string
}

// checkFounding asks Hetzner whether it sells what the spec names, and finds the agent's image. It changes nothing.
func (a *app) checkFounding(ctx context.Context, f *founding) error {
	cluster := f.defaulted()
	images := []string{cluster.Spec.Versions.BaseImage}
	for _, set := range cluster.Spec.NodeSets {
		images = append(images, set.BaseImage)
	}
	catalog, err := actions.NewHetzner(f.config).ReadCatalog(ctx, images)
	if err != nil {
		return err
	}
	f.architectures = []string{"x86", "arm"}
	first := slices.IndexFunc(cluster.Spec.NodeSets, func(set model.NodeSetSpec) bool { return set.APIServer })
	serverType, known := catalog.ServerTypes[cluster.Spec.NodeSets[first].ServerType]
	built := cluster.Spec.Versions.AgentImage == ""
	if built && known {
		f.architectures = []string{serverType.Architecture}
	}
	if err := plan.Preflight(cluster, catalog, f.architectures, time.Now()); err != nil {
		return badUsage(err)
	}
	if built {
		f.config.Image, err = image.Find(ctx, f.architectures[0], a.Stderr)
	}
	return err
}

// found orders the first servers, starts the founder and merges its kubeconfig.
// The agent does the rest. If it cannot be left to that, the servers are given back.
func (a *app) found(ctx context.Context, f *founding, story *narrator) error {
	wake := make(chan struct{}, 1)
	config := f.config
	config.Kubernetes, config.Seed = noKubernetes{}, f.seed
	config.Wake = func() {
		select {
		case wake <- struct{}{}:
		default:
		}
	}
	act := actions.New(config)
	defer act.Close()
	if config.Image != nil {
		go config.Image.Archive() //nolint:errcheck // It is packed while the server boots; the hand-over reports any error.
	}

	cluster := f.defaulted()
	pass, err := f.driveFounder(ctx, act, cluster, story, wake)
	if err != nil {
		return errors.Join(err, a.abandon(ctx, act, pass))
	}
	if f.mode == model.FoundAgain {
		// Before the seed, which an admission webhook on a worker may have to allow.
		if err := a.rejoinWorkers(ctx, f.config); err != nil {
			return err
		}
	}
	founder := pass.Host(pass.Founder())
	a.progress("Waiting for k3s on %s", founder.Name)
	seeding, cancel := context.WithTimeout(ctx, cluster.Spec.Repair.JoinTimeout.Duration)
	defer cancel()
	if err := act.AwaitSeed(seeding, founder); errors.Is(err, context.Canceled) {
		return err // The founder has all that it needs, and goes on without us.
	} else if err != nil {
		a.progress("%s is kept, since it may yet come up: `lotse ssh %[1]s` logs in", founder.Name)
		if ctx.Err() == nil { // It has had all its time, and was not cut short by --timeout.
			a.progress("If it has not by the next run, that run replaces it")
			err = errors.Join(err, pass.GiveUpFounder(ctx, act))
		}
		return errors.Join(err, a.abandon(ctx, act, pass))
	}
	if !*cluster.Spec.Access.LoadBalancer {
		bringAPIAddress(ctx, a, f.config)
	}
	return a.useCluster(ctx, f.config.Key.ClusterID())
}

// driveFounder runs the agent's own loop until the founder has had its hand-over, and returns the last pass.
func (f *founding) driveFounder(ctx context.Context, act plan.Actions, cluster *model.Cluster, story *narrator, wake <-chan struct{}) (*plan.Pass, error) {
	memory := plan.NewMemory(identityOf(f.config.Key, cluster), model.Runner{Architectures: f.architectures, Founding: f.mode, Restore: f.restoreID})
	hint := story.hintLater(fmt.Sprintf("This is slow. If access.sshFrom lacks your address, `lotse allow %s` lets it in.", cluster.Name))
	defer hint.Stop()
	for {
		pass := runPass(ctx, memory, act, cluster)
		if ctx.Err() != nil {
			return pass, context.Cause(ctx)
		}
		story.tell(cluster)
		founder := pass.Founder()
		switch {
		case pass.TokenRefusal() != nil:
			return pass, fmt.Errorf("%w\n%s", pass.TokenRefusal(), tokenAdvice)
		case founder != nil && (founder.Phase() == model.Joining || pass.AgentInCharge()):
			runPass(ctx, memory, act, cluster.DeepCopy()) // One more puts it behind the load balancer.
			return pass, nil
		case founder == nil || founder.Phase() == model.Create || f.mode == model.FoundAgain:
			// Once the founder is bought, what stalls the others is for its agent to report.
			if err := stalled(cluster); err != nil && founder != nil && founder.Waits == wait.Quota {
				return pass, noRoom{err}
			} else if err != nil {
				return pass, err
			}
		}
		select {
		case <-ctx.Done():
			return pass, context.Cause(ctx)
		case <-wake:
		case <-time.After(pass.Again()):
		}
	}
}

func runPass(ctx context.Context, memory *plan.Memory, act plan.Actions, cluster *model.Cluster) *plan.Pass {
	pass := memory.Observe(ctx, act, cluster, time.Now())
	pass.Plan()
	pass.Prepare(ctx, act)
	var steps sync.WaitGroup
	for _, node := range pass.Due() {
		steps.Go(func() { _ = node.MakeProgress(ctx, act, pass.Step(node)) }) // Its error is also in the status.
	}
	steps.Wait()
	pass.Conclude()
	return pass
}

// abandon runs after an interrupt too: no agent exists yet that would delete these servers.
func (a *app) abandon(ctx context.Context, act plan.Actions, pass *plan.Pass) error {
	a.progress("Giving back the servers that were ordered, and undoing what else can be")
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), abandonLimit)
	defer cancel()
	for began := time.Now(); ; {
		err := pass.Abandon(ctx, act)
		if err == nil {
			return nil
		}
		if model.NeedsPerson(err) || clock.Sleep(ctx, max(time.Since(began)/2, time.Second)) != nil {
			return fmt.Errorf("some servers are still billed: %w", err)
		}
	}
}

// useCluster makes a cluster the kubeconfig's current context.
func (a *app) useCluster(ctx context.Context, id string) error {
	owned, err := a.findOwned(ctx, id)
	if err != nil {
		return err
	}
	config, err := a.freshKubeconfig(ctx, owned)
	if err != nil {
		return err
	}
	return a.mergeKubeconfig(config)
}

func (f *founding) defaulted() *model.Cluster {
	cluster := f.cluster.DeepCopy()
	cluster.Spec.SetDefaults()
	return cluster
}

func (f *founding) seed(handOver model.HandOver) (seed [][]byte, err error) {
	install := manifests.Install{Cluster: cmp.Or(f.override, f.cluster), ClusterID: f.config.Key.ClusterID(), Settings: f.config.Settings.ForAgent()}
	if f.settings != nil {
		install.Settings = f.settings
	}
	if f.config.Image != nil {
		install.Image = f.config.Image.Reference()
	}
	files, err := install.Seed(manifests.Secrets{
		Token: f.config.Token().Reveal(), RecoveryKey: f.config.Key.Reveal(), NetworkID: handOver.NetworkID,
	})
	if f.mode == model.FoundAgain && err == nil {
		files[manifests.SecretsFile] = append(files[manifests.SecretsFile], manifests.FreeLease...)
	}
	if f.mode == model.FoundAgain && f.override == nil {
		delete(files, manifests.ClusterFile)
	}
	for _, name := range slices.Sorted(maps.Keys(files)) {
		seed = append(seed, files[name])
	}
	return seed, err
}

// noKubernetes stands for the API of a cluster that does not run yet. A pass that sees no Nodes changes none.
type noKubernetes struct{ model.Kubernetes }

func (noKubernetes) ReadKube() *kube.Cluster { return nil }

func (noKubernetes) ReadIngress(context.Context, bool) (*ingress.Seen, error) {
	return &ingress.Seen{}, nil
}
