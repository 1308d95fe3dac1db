package k3s

import (
	"bytes"
	"context"
	_ "embed"
	"errors"
	"fmt"
	"io"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/yaml"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/restmapper"
)

// CRDs defines the resources that k3s brings with it: HelmChart and ETCDSnapshotFile.
//
//go:embed crds.yaml
var CRDs []byte

// Apply applies each object of a YAML stream on the server side, and refuses unknown
// fields. Like kubectl it goes on after a failure, and finds only the kinds that
// were served when it began: the caller repeats it until it succeeds.
func Apply(ctx context.Context, config *rest.Config, manager string, manifest []byte) error {
	client, mapper, err := connectDynamic(config)
	if err != nil {
		return err
	}
	var failures []error
	for decoder := yaml.NewYAMLOrJSONDecoder(bytes.NewReader(manifest), 4096); ; {
		var object unstructured.Unstructured
		if err := decoder.Decode(&object.Object); errors.Is(err, io.EOF) {
			return errors.Join(failures...)
		} else if err != nil {
			return err
		}
		if len(object.Object) == 0 {
			continue
		}
		if err := applyObject(ctx, client, mapper, manager, &object); err != nil {
			failures = append(failures, fmt.Errorf("apply %s %s: %w", object.GetKind(), object.GetName(), err))
		}
	}
}

func connectDynamic(config *rest.Config) (dynamic.Interface, meta.RESTMapper, error) {
	client, err := dynamic.NewForConfig(config)
	if err != nil {
		return nil, nil, err
	}
	discoverer, err := discovery.NewDiscoveryClientForConfig(config)
	if err != nil {
		return nil, nil, err
	}
	groups, err := restmapper.GetAPIGroupResources(discoverer)
	return client, restmapper.NewDiscoveryRESTMapper(groups), err
}

func applyObject(ctx context.Context, client dynamic.Interface, mapper meta.RESTMapper, manager string, object *unstructured.Unstructured) error {
	kind := object.GroupVersionKind()
	mapping, err := mapper.RESTMapping(kind.GroupKind(), kind.Version)
	if err != nil {
		return err
	}
	namespace := object.GetNamespace()
	if mapping.Scope == meta.RESTScopeRoot {
		namespace = ""
	} else if namespace == "" {
		namespace = metav1.NamespaceDefault
	}
	_, err = client.Resource(mapping.Resource).Namespace(namespace).
		Apply(ctx, object.GetName(), object, metav1.ApplyOptions{FieldManager: manager, Force: true})
	return err
}
