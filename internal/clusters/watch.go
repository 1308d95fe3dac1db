package clusters

import (
	"context"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/lotse-k8s/lotse/model"
)

// Watch calls changed with the Cluster of that name as it is now and after each
// change, and with nil when it is deleted. The empty name stands for every Cluster.
// It outlasts a missing CRD and an API that is away, and returns when ctx ends.
// After such a gap it repeats the present state.
//
// An informer would do too, but it keeps a second, unstructured copy of a status that
// can be a megabyte, and after an outage it stays away for up to a minute.
func (c *Client) Watch(ctx context.Context, name string, changed func(*model.Cluster)) {
	keepWatching(ctx, c.api, name, func(object *unstructured.Unstructured, deleted bool) {
		if deleted {
			changed(nil)
		} else if cluster, err := decode(object); err == nil {
			changed(cluster)
		}
	})
}

// WatchVersions is [Client.Watch] for a caller that needs only to know which Cluster has changed.
func (c *Client) WatchVersions(ctx context.Context, changed func(name, version string)) {
	keepWatching(ctx, c.heads, "", func(head *metav1.PartialObjectMetadata, _ bool) {
		changed(head.Name, head.ResourceVersion)
	})
}

type list interface {
	runtime.Object
	metav1.ListInterface
}

type source[L list] interface {
	List(context.Context, metav1.ListOptions) (L, error)
	Watch(context.Context, metav1.ListOptions) (watch.Interface, error)
}

// keepWatching lists first. A watch could begin with the present state too, but only
// once the API server's cache has caught up with etcd, which a quiet one may never do.
func keepWatching[L list, O any](ctx context.Context, from source[L], name string, changed func(object O, deleted bool)) {
	wait.UntilWithContext(ctx, func(ctx context.Context) {
		options := metav1.ListOptions{TimeoutSeconds: new(int64(600))}
		if name != "" {
			options.FieldSelector = fields.OneTermEqualSelector("metadata.name", name).String()
		}
		present, err := from.List(ctx, options)
		if err != nil {
			return
		}
		_ = meta.EachListItem(present, func(item runtime.Object) error { changed(item.(O), false); return nil })

		options.ResourceVersion = present.GetResourceVersion()
		watcher, err := from.Watch(ctx, options)
		if err != nil {
			return
		}
		defer watcher.Stop()
		for event := range watcher.ResultChan() {
			object, isCluster := event.Object.(O)
			if !isCluster || event.Type == watch.Error {
				return
			}
			changed(object, event.Type == watch.Deleted)
		}
	}, time.Second)
}
