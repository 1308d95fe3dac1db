// Package clusters reads and writes Cluster resources. Unstructured objects stop here.
package clusters

import (
	"context"
	"encoding/json"
	"fmt"
	"time"

	jsonpatch "gopkg.in/evanphx/json-patch.v4"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/retry"

	"github.com/lotse-k8s/lotse/model"
)

// Resource is where the API serves Clusters.
var Resource = schema.GroupVersionResource{Group: model.Group, Version: "v1", Resource: "clusters"}

// FieldManager signs what Lotse writes. The first server applies the seed under the
// same name, so that a field which a later release drops leaves the object.
const FieldManager = "lotse"

// metadataOnly asks for an answer that does not repeat the spec and the status.
const metadataOnly = "application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1,application/json"

// contended paces the retries of a write that competes with a busy agent's.
var contended = wait.Backoff{Steps: 20, Duration: 20 * time.Millisecond, Jitter: 2}

// Client reaches the Clusters of one Kubernetes API. Its errors are the API's own:
// a missing Cluster and a missing CRD are both "not found".
type Client struct {
	api dynamic.ResourceInterface
	// heads gives metadata alone, which stays small however many nodes there are.
	heads metadata.ResourceInterface
	// raw is for what the agent does in every pass, and each command at its start. As an unstructured object, a status takes many times its size.
	raw rest.Interface
}

// New makes a client, and sends no request.
func New(config *rest.Config) (*Client, error) {
	raw, err := rest.UnversionedRESTClientFor(dynamic.ConfigFor(config))
	if err != nil {
		return nil, err
	}
	heads, err := metadata.NewForConfig(config)
	if err != nil {
		return nil, err
	}
	return &Client{api: dynamic.New(raw).Resource(Resource), heads: heads.Resource(Resource), raw: raw}, nil
}

// Get asks the API server itself, so the answer is never older than an earlier write.
func (c *Client) Get(ctx context.Context, name string) (*model.Cluster, error) {
	text, err := answer(ctx, ofClusters(c.raw.Get()).Name(name))
	if err != nil {
		return nil, err
	}
	return decodeJSON(text)
}

func ofClusters(request *rest.Request) *rest.Request {
	return request.AbsPath("apis", model.APIVersion).Resource(Resource.Resource).SetHeader("Accept", runtime.ContentTypeJSON)
}

// answer gives a refusal in the API's own words, which [rest.Request.DoRaw] drops.
func answer(ctx context.Context, request *rest.Request) ([]byte, error) {
	result := request.Do(ctx)
	text, _ := result.Raw()
	return text, result.Error()
}

// Version returns a Cluster's resourceVersion. It is as fresh as [Client.Get], and far cheaper.
func (c *Client) Version(ctx context.Context, name string) (string, error) {
	head, err := c.heads.Get(ctx, name, metav1.GetOptions{})
	if err != nil {
		return "", err
	}
	return head.ResourceVersion, nil
}

// List returns every Cluster. Unless someone has added another, that is the cluster's own.
func (c *Client) List(ctx context.Context) ([]*model.Cluster, error) {
	text, err := answer(ctx, ofClusters(c.raw.Get()))
	if err != nil {
		return nil, err
	}
	var list struct{ Items []json.RawMessage }
	if err := json.Unmarshal(text, &list); err != nil {
		return nil, fmt.Errorf("the list of Clusters cannot be read: %w", err)
	}
	all := make([]*model.Cluster, len(list.Items))
	for i, item := range list.Items {
		if all[i], err = decodeJSON(item); err != nil {
			return nil, err
		}
	}
	return all, nil
}

// Update edits a Cluster's spec or metadata, and returns the result. It sends only
// what changed. If another write comes between, it calls edit again. It claims no field: see [Client.Yield].
func (c *Client) Update(ctx context.Context, name string, edit func(*model.Cluster) error) (*model.Cluster, error) {
	var updated *unstructured.Unstructured
	err := retry.RetryOnConflict(contended, func() error {
		cluster, err := c.Get(ctx, name)
		if err != nil {
			return err
		}
		patch, err := guardedPatch(cluster, edit)
		if err != nil {
			return err
		}
		updated, err = c.api.Patch(ctx, name, types.MergePatchType, patch, metav1.PatchOptions{FieldManager: FieldManager})
		return err
	})
	if err != nil {
		return nil, err
	}
	if _, owns, _ := yielded(updated); owns {
		_ = c.Yield(ctx, name) // The edit is made, and the next one tries again.
	}
	return decode(updated)
}

// guardedPatch returns an edit as a merge patch that applies to this version of the Cluster alone.
func guardedPatch(cluster *model.Cluster, edit func(*model.Cluster) error) ([]byte, error) {
	before, err := json.Marshal(model.Cluster{ObjectMeta: withoutVersion(cluster.ObjectMeta), Spec: cluster.Spec})
	if err != nil {
		return nil, err
	}
	if err := edit(cluster); err != nil {
		return nil, err
	}
	after, err := json.Marshal(model.Cluster{ObjectMeta: cluster.ObjectMeta, Spec: cluster.Spec})
	if err != nil {
		return nil, err
	}
	return jsonpatch.CreateMergePatch(before, after)
}

func withoutVersion(meta metav1.ObjectMeta) metav1.ObjectMeta {
	meta.ResourceVersion = ""
	return meta
}

// SaveStatus writes the status, and notes the new resourceVersion in cluster.
// If the Cluster has changed since it was read, the error is a conflict.
func (c *Client) SaveStatus(ctx context.Context, cluster *model.Cluster) error {
	// The API server stores only the status, but takes whatever is left out here from its field managers.
	head := metav1.ObjectMeta{
		Name: cluster.Name, ResourceVersion: cluster.ResourceVersion,
		Labels: cluster.Labels, Annotations: cluster.Annotations, Finalizers: cluster.Finalizers,
	}
	text, err := json.Marshal(&model.Cluster{
		TypeMeta:   metav1.TypeMeta{APIVersion: model.APIVersion, Kind: model.Kind},
		ObjectMeta: head,
		Spec:       cluster.Spec,
		Status:     cluster.Status,
	})
	if err != nil {
		return err
	}
	text, err = answer(ctx, ofClusters(c.raw.Put()).Name(cluster.Name).SubResource("status").Param("fieldManager", FieldManager).
		SetHeader("Content-Type", runtime.ContentTypeJSON).SetHeader("Accept", metadataOnly).Body(text))
	if err != nil {
		return err
	}
	var saved metav1.PartialObjectMetadata
	if err := json.Unmarshal(text, &saved); err != nil {
		return err
	}
	cluster.ResourceVersion = saved.ResourceVersion
	return nil
}

// decode goes through JSON, which refuses a number that is too large for its field.
// The unstructured converter would wrap it around.
func decode(object *unstructured.Unstructured) (*model.Cluster, error) {
	text, err := json.Marshal(object.Object)
	if err != nil {
		return nil, err
	}
	return decodeJSON(text)
}

// decodeJSON treats a status that does not fit as lost, because the agent can
// rebuild it. A spec that does not fit is an error.
func decodeJSON(text []byte) (*model.Cluster, error) {
	cluster := &model.Cluster{}
	if json.Unmarshal(text, cluster) != nil {
		var withoutStatus struct {
			model.Cluster
			Status json.RawMessage `json:"status"`
		}
		if err := json.Unmarshal(text, &withoutStatus); err != nil {
			return nil, fmt.Errorf("the Cluster %s has a spec that cannot be read: %w", withoutStatus.Name, err)
		}
		cluster = &withoutStatus.Cluster
	}
	cluster.TypeMeta = metav1.TypeMeta{APIVersion: model.APIVersion, Kind: model.Kind}
	cluster.ManagedFields = nil
	return cluster, nil
}
