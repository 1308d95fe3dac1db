package addons

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"maps"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

const (
	chartRepository = "https://charts.hetzner.cloud"
	// installedAnnotation, on an add-on's Deployment, is the chart as its job last installed it.
	installedAnnotation = "sandbox.lotse.dev/chart"
)

var (
	helmCharts  = schema.GroupVersionResource{Group: "helm.cattle.io", Version: "v1", Resource: "helmcharts"}
	deployments = appsv1.SchemeGroupVersion.WithResource("deployments")
	daemonSets  = appsv1.SchemeGroupVersion.WithResource("daemonsets")
)

type helmChart struct {
	metav1.ObjectMeta `json:"metadata"`
	Spec              chartSpec `json:"spec"`
}

type chartSpec struct {
	Repo          string `json:"repo"`
	Chart         string `json:"chart"`
	Version       string `json:"version"`
	Bootstrap     bool   `json:"bootstrap"`
	ValuesContent string `json:"valuesContent"`
}

func (c *cluster) chartOf(a addon) (chart helmChart, found bool) {
	for _, object := range c.charts.List() {
		chart = helmChart{}
		err := runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, &chart)
		if err == nil && chart.Spec.Chart == a.chart && chart.Spec.Repo == chartRepository {
			return chart, true
		}
	}
	return chart, false
}

func (c *cluster) installed(a addon) (spec chartSpec, found bool) {
	deployment, found := c.deployments.Get(metav1.NamespaceSystem + "/" + a.deployment)
	return spec, found && json.Unmarshal([]byte(deployment.GetAnnotations()[installedAnnotation]), &spec) == nil
}

// runJob plays the job of k3s's Helm controller. While that cannot run, the earlier release stays.
func (c *cluster) runJob(ctx context.Context, a addon) error {
	chart, wanted := c.chartOf(a)
	if present, _ := c.installed(a); !wanted || present == chart.Spec {
		return nil
	}
	var job podValues
	if chart.Spec.Bootstrap {
		job = podValues{NodeSelector: map[string]string{controlPlaneLabel: "true"}, Tolerations: bootstrapTolerations}
	}
	if !slices.ContainsFunc(c.nodes.List(), job.fits) {
		return errors.New("no Ready Node fits the job that installs it")
	}
	v, err := parseValues(chart.Spec.ValuesContent)
	if err != nil {
		return err
	}
	if a.daemonSet != "" {
		if err := c.applyDaemonSet(ctx, a.daemonSet, chart, v.Node); err != nil {
			return err
		}
	}
	return c.applyDeployment(ctx, a.deployment, chart, a.controllerPod(v))
}

func (c *cluster) applyDeployment(ctx context.Context, name string, chart helmChart, pod podValues) error {
	template := c.podTemplate(name, pod)
	deployment := &appsv1.Deployment{
		TypeMeta: metav1.TypeMeta{APIVersion: "apps/v1", Kind: "Deployment"}, ObjectMeta: chart.owned(name),
		Spec: appsv1.DeploymentSpec{Selector: &metav1.LabelSelector{MatchLabels: template.Labels}, Template: template},
	}
	installed, _ := json.Marshal(chart.Spec) // strings cannot fail
	deployment.Annotations = map[string]string{installedAnnotation: string(installed)}
	return c.apply(ctx, deployments, name, deployment)
}

// applyDaemonSet leaves out the workers, so that a large cluster stays cheap.
func (c *cluster) applyDaemonSet(ctx context.Context, name string, chart helmChart, pod podValues) error {
	template := c.podTemplate(name, pod)
	template.Spec.Tolerations = []corev1.Toleration{{Operator: corev1.TolerationOpExists}}
	template.Spec.NodeSelector = map[string]string{controlPlaneLabel: "true"}
	maps.Copy(template.Spec.NodeSelector, pod.NodeSelector)
	return c.apply(ctx, daemonSets, name, &appsv1.DaemonSet{
		TypeMeta: metav1.TypeMeta{APIVersion: "apps/v1", Kind: "DaemonSet"}, ObjectMeta: chart.owned(name),
		Spec: appsv1.DaemonSetSpec{Selector: &metav1.LabelSelector{MatchLabels: template.Labels}, Template: template},
	})
}

// podTemplate is for a pod that is scheduled as the chart's own would be, and does nothing.
func (c *cluster) podTemplate(name string, pod podValues) corev1.PodTemplateSpec {
	return corev1.PodTemplateSpec{
		ObjectMeta: metav1.ObjectMeta{Labels: map[string]string{"app": name}, Annotations: pod.PodAnnotations},
		Spec: corev1.PodSpec{
			NodeSelector: pod.NodeSelector, Tolerations: pod.Tolerations,
			HostNetwork: true, AutomountServiceAccountToken: new(false), TerminationGracePeriodSeconds: new(int64(1)),
			Containers: []corev1.Container{{Name: name, Image: cmp.Or(c.IdleImage, "idle")}},
		},
	}
}

// owned names an object that goes when the chart does.
func (chart helmChart) owned(name string) metav1.ObjectMeta {
	return metav1.ObjectMeta{Name: name, OwnerReferences: []metav1.OwnerReference{
		{APIVersion: helmCharts.GroupVersion().String(), Kind: "HelmChart", Name: chart.Name, UID: chart.UID},
	}}
}

func (c *cluster) apply(ctx context.Context, resource schema.GroupVersionResource, name string, typed any) error {
	content, err := runtime.DefaultUnstructuredConverter.ToUnstructured(typed)
	if err == nil {
		_, err = c.kube.Dynamic.Resource(resource).Namespace(metav1.NamespaceSystem).
			Apply(ctx, name, &unstructured.Unstructured{Object: content}, metav1.ApplyOptions{FieldManager: "helm", Force: true})
	}
	return err
}
