package addons

import (
	"errors"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/klog/v2"
	"sigs.k8s.io/yaml"

	"github.com/lotse-k8s/lotse/internal/sandbox/control"
)

const chartRepository = "https://charts.hetzner.cloud"

var (
	helmCharts      = schema.GroupVersionResource{Group: "helm.cattle.io", Version: "v1", Resource: "helmcharts"}
	errNotInstalled = errors.New("no HelmChart names it")
)

type helmChart struct {
	Spec struct {
		Repo          string `json:"repo"`
		Chart         string `json:"chart"`
		Version       string `json:"version"`
		Bootstrap     bool   `json:"bootstrap"`
		ValuesContent string `json:"valuesContent"`
	} `json:"spec"`
}

// release is an installed chart, with the Secret that it reads.
type release struct {
	chart, version string
	bootstrap      bool
	values         values
	token, network string
}

// values are the chart values that the sandbox heeds.
type values struct {
	Networking struct {
		Enabled bool `json:"enabled"`
	} `json:"networking"`
	Env map[string]struct {
		Value any `json:"value"`
	} `json:"env"`
	placement             // the cloud controller manager's
	Controller *placement `json:"controller"` // the CSI driver's
}

type placement struct {
	NodeSelector          map[string]string   `json:"nodeSelector"`
	Tolerations           []corev1.Toleration `json:"tolerations"`
	AdditionalTolerations []corev1.Toleration `json:"additionalTolerations"`
}

func (v values) env(name string) string {
	value, _ := v.Env[name].Value.(string)
	return value
}

func (c *cluster) releaseOf(a addon) (release, error) {
	for _, object := range c.charts.List() {
		var chart helmChart
		if err := runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, &chart); err != nil {
			return release{}, err
		}
		if chart.Spec.Chart == a.chart && chart.Spec.Repo == chartRepository {
			return c.install(chart)
		}
	}
	return release{}, errNotInstalled
}

func (c *cluster) install(chart helmChart) (release, error) {
	r := release{chart: chart.Spec.Chart, version: chart.Spec.Version, bootstrap: chart.Spec.Bootstrap}
	if err := yaml.Unmarshal([]byte(chart.Spec.ValuesContent), &r.values); err != nil {
		return r, fmt.Errorf("valuesContent: %w", err)
	}
	for name, variable := range r.values.Env {
		if _, isString := variable.Value.(string); variable.Value != nil && !isString {
			return r, fmt.Errorf("env.%s.value must be a string", name)
		}
	}
	secret, found := c.secrets.Get("kube-system/hcloud")
	if !found || len(secret.Data["token"]) == 0 {
		return r, errors.New("the Secret kube-system/hcloud has no token")
	}
	r.token, r.network = string(secret.Data["token"]), string(secret.Data["network"])
	return r, nil
}

// canSchedule tells whether both the job that installs the chart and the chart's own pod find a Node.
func (c *cluster) canSchedule(a addon, r release) bool {
	var job placement
	if r.bootstrap {
		job = placement{NodeSelector: map[string]string{controlPlaneLabel: "true"}, Tolerations: bootstrapTolerations}
	}
	pod := r.values.placement
	if r.values.Controller != nil {
		pod = *r.values.Controller
	}
	pod.Tolerations = slices.Concat(a.tolerates, pod.Tolerations, pod.AdditionalTolerations)
	nodes := c.nodes.List()
	return slices.ContainsFunc(nodes, job.fits) && slices.ContainsFunc(nodes, pod.fits)
}

const controlPlaneLabel = "node-role.kubernetes.io/control-plane"

// bootstrapTolerations are the fixed list that k3s's bootstrap jobs and the cloud controller manager have.
var bootstrapTolerations = []corev1.Toleration{
	{Key: control.UninitializedTaint, Operator: corev1.TolerationOpExists},
	{Key: corev1.TaintNodeNotReady, Operator: corev1.TolerationOpExists},
	{Key: "CriticalAddonsOnly", Operator: corev1.TolerationOpExists},
	{Key: controlPlaneLabel, Operator: corev1.TolerationOpExists},
}

func (p placement) fits(node *corev1.Node) bool {
	if !control.IsReady(node) || !labels.SelectorFromSet(p.NodeSelector).Matches(labels.Set(node.Labels)) {
		return false
	}
	return !slices.ContainsFunc(node.Spec.Taints, func(taint corev1.Taint) bool {
		return taint.Effect != corev1.TaintEffectPreferNoSchedule &&
			!slices.ContainsFunc(p.Tolerations, func(t corev1.Toleration) bool { return t.ToleratesTaint(klog.Background(), &taint, false) })
	})
}
