package fleet

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/dynamic"
	coreclient "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/rest"

	"github.com/lotse-k8s/lotse/internal/clock"
	"github.com/lotse-k8s/lotse/internal/clusters"
	"github.com/lotse-k8s/lotse/label"
	"github.com/lotse-k8s/lotse/model"
)

const recordKey = "machine.json"

// Store reads and writes NodeDrivers and the machines' Secrets.
type Store struct {
	drivers dynamic.ResourceInterface
	secrets coreclient.SecretInterface
	heads   metadata.ResourceInterface // of the Secrets
}

// NewStore makes no request.
func NewStore(config *rest.Config) (*Store, error) {
	objects, objectsErr := dynamic.NewForConfig(config)
	core, coreErr := coreclient.NewForConfig(config)
	heads, headsErr := metadata.NewForConfig(config)
	if err := cmp.Or(objectsErr, coreErr, headsErr); err != nil {
		return nil, err
	}
	return &Store{
		drivers: objects.Resource(schema.GroupVersionResource{Group: model.Group, Version: "v1", Resource: "nodedrivers"}),
		secrets: core.Secrets(model.MachineNamespace),
		heads:   heads.Resource(corev1.SchemeGroupVersion.WithResource("secrets")).Namespace(model.MachineNamespace),
	}, nil
}

// Drivers returns the NodeDrivers by name.
func (s *Store) Drivers(ctx context.Context) ([]*model.NodeDriver, error) {
	drivers, _, err := s.listDrivers(ctx)
	return drivers, err
}

func (s *Store) listDrivers(ctx context.Context) (drivers []*model.NodeDriver, version string, err error) {
	ctx, cancel := context.WithTimeout(ctx, requestLimit)
	defer cancel()
	list, err := s.drivers.List(ctx, metav1.ListOptions{})
	if err != nil {
		return nil, "", err
	}
	for _, object := range list.Items {
		d := &model.NodeDriver{}
		if err := runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, d); err != nil {
			return nil, "", fmt.Errorf("NodeDriver %s: %w", object.GetName(), err)
		}
		d.ManagedFields = nil
		drivers = append(drivers, d)
	}
	return drivers, list.GetResourceVersion(), nil
}

// watchDrivers lists them again after every change, since they are few and seldom change.
func (s *Store) watchDrivers(ctx context.Context, note func([]*model.NodeDriver)) {
	for ctx.Err() == nil {
		drivers, version, err := s.listDrivers(ctx)
		if err == nil {
			note(drivers)
		}
		if err != nil || !s.awaitChange(ctx, version) {
			_ = clock.Sleep(ctx, readEvery)
		}
	}
}

func (s *Store) awaitChange(ctx context.Context, version string) (changed bool) {
	changes, err := s.drivers.Watch(ctx, metav1.ListOptions{ResourceVersion: version})
	if err != nil {
		return false
	}
	defer changes.Stop()
	event, open := <-changes.ResultChan()
	return open && event.Type != watch.Error
}

func (s *Store) addBuiltin(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, requestLimit)
	defer cancel()
	// Unlike a create, an apply can be permitted for one name.
	manifest := fmt.Appendf(nil, `{"apiVersion": %q, "kind": %q, "metadata": {"name": %q}, "spec": {"builtin": true}}`,
		model.APIVersion, model.DriverKind, model.BuiltinDriver)
	_, err := s.drivers.Patch(ctx, model.BuiltinDriver, types.ApplyPatchType, manifest, metav1.PatchOptions{FieldManager: clusters.FieldManager})
	return err
}

func (s *Store) setFinalizers(ctx context.Context, d *model.NodeDriver, finalizers []string) error {
	ctx, cancel := context.WithTimeout(ctx, requestLimit)
	defer cancel()
	list, _ := json.Marshal(finalizers) // strings cannot fail
	patch := fmt.Appendf(nil, `{"metadata": {"resourceVersion": %q, "finalizers": %s}}`, d.ResourceVersion, list)
	_, err := s.drivers.Patch(ctx, d.Name, types.MergePatchType, patch, metav1.PatchOptions{FieldManager: clusters.FieldManager})
	return err
}

func (s *Store) saveStatus(ctx context.Context, d *model.NodeDriver) error {
	ctx, cancel := context.WithTimeout(ctx, requestLimit)
	defer cancel()
	content, err := runtime.DefaultUnstructuredConverter.ToUnstructured(d)
	if err == nil {
		_, err = s.drivers.UpdateStatus(ctx, &unstructured.Unstructured{Object: content}, metav1.UpdateOptions{FieldManager: clusters.FieldManager})
	}
	return err
}

// Machines returns the machines' records by name, without what is secret in them.
func (s *Store) Machines(ctx context.Context) (machines []model.Machine, err error) {
	records, err := s.records(ctx)
	for _, r := range records {
		machines = append(machines, r.Machine)
	}
	return machines, err
}

func (s *Store) records(ctx context.Context) (records []record, err error) {
	ctx, cancel := context.WithTimeout(ctx, requestLimit)
	defer cancel()
	list, err := s.secrets.List(ctx, metav1.ListOptions{LabelSelector: label.ClusterID})
	if err != nil {
		return nil, err
	}
	for _, secret := range list.Items {
		var r record
		if json.Unmarshal(secret.Data[recordKey], &r) != nil || r.Name != secret.Name {
			r = record{Machine: model.Machine{
				Name: secret.Name, Driver: "unknown", Labels: secret.Labels, Stage: model.MachineLost, Failure: "its Secret is damaged",
			}}
		}
		records = append(records, r)
	}
	return records, nil
}

// put leaves the annotations alone, which are a person's.
func (s *Store) put(ctx context.Context, r *record) error {
	manifest, err := json.Marshal(corev1.Secret{
		TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "Secret"},
		ObjectMeta: metav1.ObjectMeta{Name: r.Name, Labels: map[string]string{
			label.ClusterID: r.Labels[label.ClusterID], label.NodeSet: r.Labels[label.NodeSet],
		}},
		Data: map[string][]byte{recordKey: r.encode()},
	})
	if err == nil {
		_, err = s.secrets.Patch(ctx, r.Name, types.ApplyPatchType, manifest, metav1.PatchOptions{FieldManager: clusters.FieldManager, Force: new(true)})
	}
	return err
}

// update does not bring back a Secret that a person has deleted.
func (s *Store) update(ctx context.Context, r *record) error {
	patch, err := json.Marshal(corev1.Secret{Data: map[string][]byte{recordKey: r.encode()}})
	if err == nil {
		_, err = s.secrets.Patch(ctx, r.Name, types.MergePatchType, patch, metav1.PatchOptions{FieldManager: clusters.FieldManager})
	}
	if apierrors.IsNotFound(err) {
		return errForgotten
	}
	return err
}

func (s *Store) drop(ctx context.Context, name string) error {
	if err := s.secrets.Delete(ctx, name, metav1.DeleteOptions{}); !apierrors.IsNotFound(err) {
		return err
	}
	return nil
}

// Discard asks the agent to remove a machine, without a drain.
func (s *Store) Discard(ctx context.Context, name string) error {
	ctx, cancel := context.WithTimeout(ctx, requestLimit)
	defer cancel()
	patch := fmt.Appendf(nil, `{"metadata": {"annotations": {%q: "true"}}}`, label.Discard)
	if _, err := s.secrets.Patch(ctx, name, types.MergePatchType, patch, metav1.PatchOptions{}); !apierrors.IsNotFound(err) {
		return err
	}
	return nil
}

// discards tells of each Secret whether it is marked with [label.Discard].
func (s *Store) discards(ctx context.Context) (map[string]bool, error) {
	ctx, cancel := context.WithTimeout(ctx, requestLimit)
	defer cancel()
	list, err := s.heads.List(ctx, metav1.ListOptions{})
	if err != nil {
		return nil, err
	}
	marked := map[string]bool{}
	for _, head := range list.Items {
		marked[head.Name] = head.Annotations[label.Discard] == "true"
	}
	return marked, nil
}
