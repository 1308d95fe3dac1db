package actions

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	networkingv1 "k8s.io/api/networking/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	kuberest "k8s.io/client-go/rest"

	"github.com/lotse-k8s/lotse/label"
	"github.com/lotse-k8s/lotse/manifests"
	"github.com/lotse-k8s/lotse/model/ingress"
)

// PutIngressPart applies its manifest.
func (k *Kube) PutIngressPart(ctx context.Context, part ingress.Part) error {
	object, err := manifests.IngressPart(part)
	if err != nil {
		return err
	}
	body, err := object.MarshalJSON()
	if err != nil {
		return err
	}
	return asJSON(k.core.RESTClient().Patch(types.ApplyPatchType), pathOf(object)).
		Param("fieldManager", manifests.Agent).Param("force", "true").Body(body).Do(ctx).Error()
}

// RemoveIngressPart succeeds if it is gone.
func (k *Kube) RemoveIngressPart(ctx context.Context, part ingress.Part) error {
	object, err := manifests.IngressPart(part)
	if err == nil {
		err = asJSON(k.core.RESTClient().Delete(), pathOf(object)).Do(ctx).Error()
	}
	if apierrors.IsNotFound(err) {
		return nil
	}
	return err
}

// ReadIngress makes about a dozen small requests.
func (k *Kube) ReadIngress(ctx context.Context, wantsIssuer bool) (*ingress.Seen, error) {
	r, seen := &reader{ctx: ctx, client: k.core.RESTClient()}, &ingress.Seen{}
	seen.Traefik = readChart(r, ingress.Traefik{}, "")
	seen.CertManager = readChart(r, ingress.CertManager{}, "", "-webhook", "-cainjector")

	var classes networkingv1.IngressClassList
	r.get("/apis/networking.k8s.io/v1/ingressclasses", &classes)
	for _, class := range classes.Items {
		if class.Annotations[helmRelease] != ingress.TraefikName {
			seen.OtherClasses = append(seen.OtherClasses, ingress.Class{Name: class.Name, Controller: class.Spec.Controller})
		}
	}
	if definition := r.metadata("/apis/apiextensions.k8s.io/v1/customresourcedefinitions/clusterissuers.cert-manager.io"); definition != nil {
		seen.OtherCertManager = definition.Annotations[helmRelease] != ingress.CertManagerName
		seen.Issuer = readIssuer(r)
	}
	if seen.Issuer != nil || wantsIssuer {
		seen.Certificates = readCertificates(r)
		seen.Sites = readSites(r, seen.Certificates)
	}
	return seen, r.err
}

// helmRelease is the annotation by which Helm knows its own.
const helmRelease = "meta.helm.sh/release-name"

// readChart also looks at the chart's job, and at the Deployments whose names are the chart's with these endings.
func readChart[P ingress.Part](r *reader, part P, workloads ...string) *ingress.Installed[P] {
	live := r.part(part)
	if live == nil {
		return nil
	}
	_ = json.Unmarshal([]byte(live.GetAnnotations()[label.MadeFrom]), &part) // A damaged record shows as a change.
	chart := &ingress.Installed[P]{Part: part, Altered: altered(live, part), Leaving: live.GetDeletionTimestamp() != nil}

	var job batchv1.Job
	name := "helm-install-" + live.GetName()
	if r.get("/apis/batch/v1/namespaces/kube-system/jobs/"+name, &job) && job.Status.Succeeded == 0 {
		chart.Lacks = fmt.Sprintf("its chart is not installed as given; `kubectl -n kube-system logs job/%s` says why", name)
	}
	namespace, _, _ := unstructured.NestedString(live.Object, "spec", "targetNamespace")
	for _, ending := range workloads {
		chart.Lacks = cmp.Or(chart.Lacks, workloadLacks(r, namespace, live.GetName()+ending))
	}
	return chart
}

// workloadLacks is content with one pod, since a drain takes the other.
func workloadLacks(r *reader, namespace, name string) string {
	var deployment appsv1.Deployment
	var daemonSet appsv1.DaemonSet // which an override can ask for
	if apps := "/apis/apps/v1/namespaces/" + namespace; !r.get(apps+"/deployments/"+name, &deployment) {
		r.get(apps+"/daemonsets/"+name, &daemonSet)
	}
	advice := fmt.Sprintf("; `kubectl -n %s describe pods %s` says why", namespace, name)
	if deployment.Status.AvailableReplicas+daemonSet.Status.NumberAvailable == 0 {
		return "no pod of " + name + " is Ready" + advice
	}
	for _, c := range deployment.Status.Conditions {
		if c.Type == appsv1.DeploymentProgressing && c.Reason == "ProgressDeadlineExceeded" {
			return "the new pods of " + name + " do not become Ready" + advice
		}
	}
	return ""
}

// altered passes over the fields that only others have set.
func altered(live *unstructured.Unstructured, part ingress.Part) bool {
	made, err := manifests.IngressPart(part)
	return err != nil || !equality.Semantic.DeepDerivative(made.Object["spec"], live.Object["spec"])
}

// reader makes a run of requests, and keeps the first error. It needs no client for each kind, which would weigh on the binary.
type reader struct {
	ctx    context.Context
	client kuberest.Interface
	err    error
}

// get reports whether the object was found.
func (r *reader) get(path string, into any) bool {
	return r.send(asJSON(r.client.Get(), path), path, into)
}

// metadata leaves an object's content on the server. It returns nil if there is no such object.
func (r *reader) metadata(path string) *metav1.PartialObjectMetadata {
	var object metav1.PartialObjectMetadata
	if !r.send(r.client.Get().AbsPath(path).SetHeader("Accept", "application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1"), path, &object) {
		return nil
	}
	return &object
}

// part returns the object that has the part's name, or nil.
func (r *reader) part(part ingress.Part) *unstructured.Unstructured {
	made, err := manifests.IngressPart(part)
	live := &unstructured.Unstructured{}
	if r.err = cmp.Or(r.err, err); r.err != nil || !r.get(pathOf(made), live) {
		return nil
	}
	return live
}

func (r *reader) send(request *kuberest.Request, path string, into any) bool {
	if r.err != nil {
		return false
	}
	body, err := request.Do(r.ctx).Raw()
	if err == nil {
		err = json.Unmarshal(body, into)
	}
	if err != nil && !apierrors.IsNotFound(err) {
		r.err = fmt.Errorf("read %s: %w", path, err)
	}
	return err == nil
}

func asJSON(request *kuberest.Request, path string) *kuberest.Request {
	return request.AbsPath(path).SetHeader("Accept", runtime.ContentTypeJSON)
}

// pathOf is right for the kinds that [manifests.IngressPart] makes.
func pathOf(object *unstructured.Unstructured) string {
	path := "/apis/" + object.GetAPIVersion()
	if namespace := object.GetNamespace(); namespace != "" {
		path += "/namespaces/" + namespace
	}
	return path + "/" + strings.ToLower(object.GetKind()) + "s/" + object.GetName()
}
