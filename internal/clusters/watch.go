package clusters

import (
	"context"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/fields"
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
	options := metav1.ListOptions{TimeoutSeconds: new(int64(600))}
	if name != "" {
		options.FieldSelector = fields.OneTermEqualSelector("metadata.name", name).String()
	}
	wait.UntilWithContext(ctx, func(ctx context.Context) {
		watcher, err := c.api.Watch(ctx, options)
		if err != nil {
			return
		}
		defer watcher.Stop()
		for event := range watcher.ResultChan() {
			object, isCluster := event.Object.(*unstructured.Unstructured)
			if !isCluster || event.Type == watch.Error {
				return
			}
			if event.Type == watch.Deleted {
				changed(nil)
			} else if cluster, err := decode(object); err == nil {
				changed(cluster)
			}
		}
	}, time.Second)
}
