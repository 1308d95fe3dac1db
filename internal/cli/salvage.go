package cli

import (
	"context"
	"errors"
	"fmt"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/lotse-k8s/lotse/actions"
	"github.com/lotse-k8s/lotse/env"
	"github.com/lotse-k8s/lotse/internal/keys"
	"github.com/lotse-k8s/lotse/internal/upgrade"
	"github.com/lotse-k8s/lotse/manifests"
	"github.com/lotse-k8s/lotse/model"
	"github.com/lotse-k8s/lotse/model/forecast"
	"github.com/lotse-k8s/lotse/model/kube"
	"github.com/lotse-k8s/lotse/model/project"
)

// salvage is what an upgrade needs to know of a cluster, from wherever it can still be had.
type salvage struct {
	app *app
	c   *connection
	run *upgrade.Upgrade
	// left is what the cluster itself still has.
	left *upgrade.Remains
	// force goes on whatever this release makes of the spec.
	force bool

	key      keys.Recovery
	identity manifests.Identity
	cluster  *model.Cluster
	// clusterLost means that cluster has yet to be put back, and caveat is what to tell once it is.
	clusterLost bool
	caveat      string
}

// salvage learns the key and the Cluster, checks that, and then puts back the Secrets.
func (a *app) salvage(ctx context.Context, c *connection, run *upgrade.Upgrade, force bool) (s *salvage, err error) {
	if _, err := c.cluster(ctx); err != nil && !apierrors.IsNotFound(err) {
		return nil, err
	}
	s = &salvage{app: a, c: c, run: run, force: force}
	if s.left, err = run.Remains(ctx); err != nil {
		return nil, err
	}
	for _, step := range []func(context.Context) error{s.findIdentity, s.findCluster, s.checkSpec, s.putBackIdentity, s.putBackToken} {
		if err := step(ctx); err != nil {
			return nil, err
		}
	}
	return s, nil
}

// owned also proves that the token, the key and the kubeconfig are of one cluster.
func (s *salvage) owned(ctx context.Context) (*project.Owned, map[string]*kube.Node, error) {
	p, err := s.app.openProject(ctx)
	if err != nil {
		return nil, nil, err
	}
	nodes, err := s.run.Nodes(ctx)
	if err != nil {
		return nil, nil, err
	}
	found := p.inventory.Named(s.key.ClusterID())
	if len(found) == 0 || !found[0].Runs(nodes) {
		return nil, nil, usagef("the recovery key, HCLOUD_TOKEN and the kubeconfig do not lead to one cluster named %s: check all three", s.c.name)
	}
	if len(found[0].Networks) == 0 {
		return nil, nil, fmt.Errorf("the Hetzner network of %s is gone, or has lost its labels", s.c.name)
	}
	return found[0], nodes, nil
}

func (s *salvage) findIdentity(ctx context.Context) (err error) {
	s.identity = s.left.Identity
	if s.key, err = keys.Parse(s.identity.RecoveryKey); err == nil && s.left.IdentityWhole {
		return nil
	} else if err != nil {
		settings, _ := s.app.settings()
		if s.key, err = keys.Load(settings.Home, s.c.name); err != nil {
			return fmt.Errorf("%s has no recovery key in the Secret %s/%s; if it is a Lotse cluster, put your copy into %s: %w",
				s.c.name, manifests.Namespace, manifests.IdentitySecret, keys.Path(settings.Home, s.c.name), err)
		}
	}
	owned, _, err := s.owned(ctx)
	if err != nil {
		return err
	}
	s.identity = manifests.Identity{RecoveryKey: s.key.Reveal(), Name: owned.Name}
	s.identity.Network, err = s.fixedNetwork(ctx, owned)
	return err
}

// fixedNetwork does not go by the Cluster, which may have been applied anew with other ranges. The agent copies no such one.
func (s *salvage) fixedNetwork(ctx context.Context, owned *project.Owned) (model.NetworkSpec, error) {
	if s.left.Copy != nil {
		return identityOf(s.key, s.left.Copy).Network, nil
	}
	config, err := s.app.actionsConfig(s.key)
	if err != nil {
		return model.NetworkSpec{}, err
	}
	ssh := actions.NewSSH(config)
	defer ssh.Close()
	var failures []error
	for _, server := range owned.APIServers() {
		network, err := ssh.PodNetwork(ctx, model.HostOf(server))
		if network.IPRange = owned.Networks[0].IPRange; err == nil {
			return network, nil
		}
		failures = append(failures, err)
	}
	return model.NetworkSpec{}, fmt.Errorf("no API server tells the cluster's ranges: %w\nIf a firewall is in the way, `lotse allow %s` opens it", errors.Join(failures...), owned.Name)
}

func (s *salvage) findCluster(ctx context.Context) (err error) {
	if s.cluster, err = s.c.clusters.Get(ctx, s.identity.Name); !apierrors.IsNotFound(err) {
		return err
	}
	owned, nodes, err := s.owned(ctx)
	if err != nil {
		return err
	}
	s.clusterLost = true
	if s.cluster = s.left.Copy; s.cluster != nil {
		s.pauseUnlessHarmless(ctx)
		return nil
	}
	if s.cluster, err = owned.Rebuild(s.identity.Network, nodes); err != nil {
		return fmt.Errorf("the Cluster is gone, and its servers do not add up to one: %w", err)
	}
	s.caveat = s.paused("its spec was lost, and the servers do not tell of boot settings, autoscaling, backups or driver sets. " +
		"Apply your own file with kubectl, which also ends the pause. Without one")
	return nil
}

// forecast is of the Cluster as it stands.
func (s *salvage) forecast(ctx context.Context) (*forecast.Outlook, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	sources, err := readSources(ctx, s.c.config)
	if err != nil {
		return nil, err
	}
	return s.app.forecast(ctx, s.key, forecast.Edit{Identity: identityOf(s.key, s.cluster), Cluster: s.cluster, Leader: s.c.leader(ctx)}, sources)
}

// pauseUnlessHarmless is for the agent's copy, which may lack the last edit.
func (s *salvage) pauseUnlessHarmless(ctx context.Context) {
	outlook, err := s.forecast(ctx)
	switch {
	case err != nil:
		s.caveat = s.paused(fmt.Sprintf("there is no telling what the agent's copy of its spec would do (%v). To go on", err))
	case len(outlook.Removals()) > 0:
		s.caveat = s.paused(fmt.Sprintf("the agent's copy of its spec would remove %s. To go on", strings.Join(outlook.Removals(), ", ")))
	default:
		return
	}
	s.cluster.Spec.Paused = true
}

func (s *salvage) paused(why string) string {
	return fmt.Sprintf("%s is paused, so nothing is repaired: %s, check `kubectl get cluster %[1]s -o yaml | lotse plan -f -`, "+
		"and set spec.paused to false with `kubectl edit cluster %[1]s`.", s.identity.Name, why)
}

func (s *salvage) putBackIdentity(ctx context.Context) error {
	if s.identity == s.left.Identity {
		return nil
	}
	return s.run.PutSecret(ctx, manifests.IdentitySecret, s.identity.Data())
}

// putBackToken gives the cluster the operator's token only if its own is lost, or no longer shows its servers.
func (s *salvage) putBackToken(ctx context.Context) error {
	config, noToken := s.app.actionsConfig(s.key)
	token, unreadable := env.ParseToken("", s.left.Token)
	usable := unreadable == nil && (noToken != nil || token.Reveal() == config.Token().Reveal() || !refused(ctx, config, token))
	if usable && s.left.NetworkID != "" {
		return nil
	}
	owned, _, err := s.owned(ctx)
	if err != nil {
		return fmt.Errorf("put back the Secret %s: %w", manifests.TokenSecret, err)
	}
	if !usable {
		token = config.Token()
		s.app.progress("The cluster has no Hetzner token that works, and is given yours")
	}
	return s.run.PutSecret(ctx, manifests.TokenSecret, map[string]string{manifests.TokenKey: token.Reveal(), manifests.NetworkKey: owned.Networks[0].ID})
}

func refused(ctx context.Context, config actions.Config, token env.Secret) bool {
	config.Token = func() env.Secret { return token }
	servers, err := actions.NewHetzner(config).ListServers(ctx)
	return errors.Is(err, model.ErrUnauthorized) || err == nil && len(servers) == 0
}
