package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"slices"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	kuberest "k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/client-go/tools/clientcmd/api"

	"github.com/lotse-k8s/lotse/internal/clusters"
	"github.com/lotse-k8s/lotse/internal/keys"
	"github.com/lotse-k8s/lotse/internal/kubeconfig"
	"github.com/lotse-k8s/lotse/manifests"
	"github.com/lotse-k8s/lotse/model"
	"github.com/lotse-k8s/lotse/model/cloud"
	"github.com/lotse-k8s/lotse/model/project"
	"github.com/lotse-k8s/lotse/rest"
)

// connection reaches one cluster's Kubernetes API.
type connection struct {
	// name is the cluster's, as far as the kubeconfig tells.
	name     string
	config   *kuberest.Config
	clusters *clusters.Client
	core     corev1client.CoreV1Interface
	// way is nil unless the kubeconfig's address is one that Lotse has written.
	way *way
}

// unreachable is a Kubernetes API that gives no answer at all.
type unreachable struct {
	cluster string
	cause   error
}

func (u unreachable) Error() string {
	return fmt.Sprintf("cannot reach the Kubernetes API of %s: %v", u.cluster, u.cause)
}
func (u unreachable) Unwrap() error { return u.cause }

// connect uses the kubeconfig's context of that name, or the current one for "". It sends no request.
func (a *app) connect(name string) (*connection, error) {
	settings, err := a.settings()
	if err != nil {
		return nil, err
	}
	merged, err := kubeconfig.Files(settings.Kubeconfig).Load()
	if err != nil {
		return nil, badUsage(err)
	}
	if name = cmp.Or(name, merged.CurrentContext); name == "" {
		return nil, usagef("the kubeconfig has no current context: %s", contextAdvice(merged))
	}
	if name = kubeconfig.ContextFor(merged, name); merged.Contexts[name] == nil {
		return nil, usagef("the kubeconfig has no context %q: %s", name, contextAdvice(merged))
	}
	config, err := clientcmd.NewNonInteractiveClientConfig(*merged, name, &clientcmd.ConfigOverrides{}, nil).ClientConfig()
	if err != nil {
		return nil, usagef("context %q of the kubeconfig: %w", name, err)
	}
	config.Dial = rest.Dialer(nil)
	config.QPS, config.Burst = 50, 100
	c := &connection{name: cmp.Or(kubeconfig.ClusterOf(merged, name), name), config: config}
	if kubeconfig.ClusterOf(merged, name) != "" {
		c.way = followAPI(a, c.name, config)
	}
	if c.clusters, err = clusters.New(config); err != nil {
		return nil, err
	}
	c.core, err = corev1client.NewForConfig(config)
	return c, err
}

// contextAdvice tells an operator without a usable context what there is to choose from.
func contextAdvice(config *api.Config) string {
	const fetch = "`lotse kubeconfig NAME --merge` adds one that `lotse list` shows"
	if known := kubeconfig.Contexts(config); len(known) > 0 {
		return fmt.Sprintf("choose from %s, by name or with `kubectl config use-context`; %s", strings.Join(known, ", "), fetch)
	}
	return "`lotse create NAME` makes a cluster, and " + fetch
}

// cluster reads the Cluster resource. Its errors wrap the API's own.
func (c *connection) cluster(ctx context.Context) (*model.Cluster, error) {
	ctx, cancel := context.WithTimeout(ctx, rest.RequestLimit)
	defer cancel()
	all, err := c.clusters.List(ctx)
	switch {
	case apierrors.IsNotFound(err):
		return nil, fmt.Errorf("%s has no CRD for Clusters; if it is a Lotse cluster, `lotse upgrade %[1]s` puts that back: %w", c.name, err)
	case apierrors.IsUnauthorized(err) && c.config.BearerToken != "":
		return nil, fmt.Errorf("%s refuses the kubeconfig, which has expired or was revoked; ask an admin for a new one: %w", c.name, err)
	case apierrors.IsUnauthorized(err):
		return nil, fmt.Errorf("%s refuses the kubeconfig; `lotse kubeconfig --merge %[1]s` fetches a fresh one: %w", c.name, err)
	case errors.As(err, new(*url.Error)):
		return nil, unreachable{c.name, err}
	case err != nil:
		return nil, fmt.Errorf("read the Cluster %s: %w", c.name, err)
	case len(all) == 1:
		return all[0], nil
	}
	if i := slices.IndexFunc(all, func(cluster *model.Cluster) bool { return cluster.Name == c.name }); i >= 0 {
		return all[i], nil
	}
	return nil, fmt.Errorf("%w; `lotse upgrade %s` puts it back", apierrors.NewNotFound(clusters.Resource.GroupResource(), c.name), c.name)
}

// open connects and reads the Cluster.
func (a *app) open(ctx context.Context, name string) (*connection, *model.Cluster, error) {
	c, err := a.connect(name)
	if err != nil {
		return nil, nil, err
	}
	cluster, err := c.open(ctx)
	return c, cluster, err
}

// open reads the Cluster, and settles on the address to use.
func (c *connection) open(ctx context.Context) (*model.Cluster, error) {
	cluster, err := c.cluster(ctx)
	if c.way != nil {
		if err == nil {
			c.way.preferStable(ctx, cluster)
		}
		c.config.Host = c.way.written()
	}
	return cluster, err
}

// glanceAt is for a command that can do without the API. It returns nil twice unless the kubeconfig leads to that very cluster in time.
func glanceAt(ctx context.Context, a *app, owned *project.Owned, limit time.Duration) (*connection, *model.Cluster) {
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	c, cluster, err := a.open(ctx, owned.Name)
	if err != nil || !slices.ContainsFunc(owned.Networks, func(n cloud.Network) bool { return n.ID == cluster.Status.ClusterNetwork.CloudID }) {
		return nil, nil
	}
	return c, cluster
}

// identity reads the Secret that holds the recovery key.
func (c *connection) identity(ctx context.Context) (manifests.Identity, error) {
	ctx, cancel := context.WithTimeout(ctx, rest.RequestLimit)
	defer cancel()
	secret, err := c.core.Secrets(manifests.Namespace).Get(ctx, manifests.IdentitySecret, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return manifests.Identity{}, fmt.Errorf("%w; `lotse upgrade %s` puts it back", err, c.name)
	} else if err != nil {
		return manifests.Identity{}, err
	}
	return manifests.ReadIdentity(secret)
}

// recoveryKey is that of the very cluster that answers. A saved one may belong to a namesake.
func (c *connection) recoveryKey(ctx context.Context) (keys.Recovery, error) {
	identity, err := c.identity(ctx)
	if err != nil {
		return keys.Recovery{}, fmt.Errorf("read the recovery key from the cluster: %w", err)
	}
	return keys.Parse(identity.RecoveryKey)
}

// recoveryKey returns a cluster's key from $LOTSE_HOME, or else from the cluster's Secret.
func (a *app) recoveryKey(ctx context.Context, name string) (keys.Recovery, error) {
	settings, err := a.settings()
	if err != nil {
		return keys.Recovery{}, err
	}
	key, err := keys.Load(settings.Home, name)
	if !errors.Is(err, fs.ErrNotExist) {
		return key, err
	}
	// The errors below would advise fetching a kubeconfig or upgrading, and both need this very key.
	why := "no kubeconfig leads to the cluster, which has it too"
	if c, err := a.connect(name); err == nil {
		if key, err = c.recoveryKey(ctx); err == nil {
			return key, nil
		} else if why = "the cluster has lost it"; !apierrors.IsNotFound(err) {
			why = "the cluster did not give it (" + err.Error() + ")"
		}
	}
	return keys.Recovery{}, fmt.Errorf("the recovery key of %s is not in %s, and %s: put your copy of the key there, "+
		"or set KUBECONFIG to an admin's kubeconfig that works", name, keys.Path(settings.Home, name), why)
}

// identityOf joins a key and the Cluster that it belongs to.
func identityOf(key keys.Recovery, cluster *model.Cluster) model.Identity {
	spec := cluster.Spec.DeepCopy()
	spec.SetDefaults()
	return model.Identity{ID: key.ClusterID(), Name: cluster.Name, Network: spec.Network, LoginKey: key.LoginKey().Authorized()}
}
