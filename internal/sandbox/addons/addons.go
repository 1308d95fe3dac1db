// Package addons plays Hetzner's cloud controller manager and CSI driver in a
// sandbox cluster. Each works only while its HelmChart and the Secret hcloud
// exist, and once some Node could run the job that installs it, and its pod.
package addons

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"reflect"
	"slices"
	"time"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/rest"

	"github.com/lotse-k8s/lotse/internal/sandbox/control"
	"github.com/lotse-k8s/lotse/internal/sandbox/machine"
)

// Config ties the add-ons to a cluster and a cloud.
type Config struct {
	REST     *rest.Config  // an administrator's; the HelmChart resource must be served
	Cloud    machine.Cloud // for looking servers up, which costs no request
	Endpoint string        // the Hetzner API, with /v1, for load balancers and volumes
	HTTP     *http.Client  // reaches Endpoint
	Log      *slog.Logger
	// IdleImage is for the add-ons' pods, where kubelets are real. It must run until it is stopped.
	IdleImage string
}

// cluster is what both add-ons work with.
type cluster struct {
	Config
	kube                control.Client
	nodes               *control.Cache[*corev1.Node]
	secrets             *control.Cache[*corev1.Secret]
	charts, deployments *control.Cache[*unstructured.Unstructured]
}

// An addon is a chart, and the controller that plays what it would install.
type addon struct {
	chart string
	// The workloads that the chart installs. Only the CSI driver has a DaemonSet.
	deployment, daemonSet string
	tolerates             []corev1.Toleration
	// start sets the controller to work until ctx ends.
	start func(ctx context.Context, c *cluster, r release) error
}

// Run plays the add-ons until ctx ends.
func Run(ctx context.Context, config Config) error {
	kube, err := control.NewClient(config.REST)
	if err != nil {
		return err
	}
	c := &cluster{
		Config:      config,
		kube:        kube,
		nodes:       control.Watch(ctx, kube.Core.RESTClient(), "nodes", &corev1.Node{}),
		secrets:     control.Watch(ctx, kube.Core.RESTClient(), "secrets", &corev1.Secret{}),
		charts:      control.WatchCustom(ctx, kube.Dynamic.Resource(helmCharts)),
		deployments: control.WatchCustom(ctx, kube.Dynamic.Resource(deployments).Namespace(metav1.NamespaceSystem)),
	}
	for _, a := range []addon{cloudController, csiDriver} {
		go c.repeat(ctx, a, c.runJob, "add-on cannot be installed")
		go c.repeat(ctx, a, c.runRelease, "add-on is not running")
	}
	<-ctx.Done()
	return nil
}

const (
	releaseCheckInterval = 100 * time.Millisecond
	crashLoopDelay       = 5 * time.Second
)

// repeat takes a step again and again, and logs each new reason why it fails.
func (c *cluster) repeat(ctx context.Context, a addon, step func(context.Context, addon) error, failure string) {
	var complaint string
	for control.Sleep(ctx, releaseCheckInterval) {
		err := step(ctx, a)
		if err != nil && !errors.Is(err, errNotInstalled) && err.Error() != complaint && ctx.Err() == nil {
			complaint = err.Error()
			c.Log.Warn(failure, "chart", a.chart, "reason", complaint)
		}
	}
}

// runRelease runs what is installed, until its values or its Secret change.
func (c *cluster) runRelease(ctx context.Context, a addon) error {
	r, err := c.releaseOf(a)
	if err != nil {
		return err
	}
	if !slices.ContainsFunc(c.nodes.List(), a.controllerPod(r.values).fits) {
		return errors.New("no Ready Node fits its node selector and tolerations")
	}
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	if err := a.start(ctx, c, r); err != nil {
		control.Sleep(ctx, crashLoopDelay)
		return fmt.Errorf("start: %w", err)
	}
	for control.Sleep(ctx, time.Second) {
		if now, err := c.releaseOf(a); err != nil || !reflect.DeepEqual(now, r) {
			return err
		}
	}
	return nil
}

func (c *cluster) hetzner(r release) *hcloud.Client {
	return hcloud.NewClient(
		hcloud.WithEndpoint(c.Endpoint), hcloud.WithToken(r.token), hcloud.WithHTTPClient(c.HTTP),
		hcloud.WithApplication(r.chart, r.version),
		hcloud.WithPollOpts(hcloud.PollOpts{BackoffFunc: hcloud.ConstantBackoff(500 * time.Millisecond)}),
	)
}

func (c *cluster) reporter(controller string) func(error) {
	return func(err error) { c.Log.Warn(controller+" will try again", "error", err) }
}
