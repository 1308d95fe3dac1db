package control

import (
	"context"
	"fmt"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/util/workqueue"
)

// Queue hands keys to workers, never the same key to two at once.
type Queue struct {
	keys workqueue.TypedRateLimitingInterface[string]
}

// Work runs workers until ctx ends. A key whose sync fails is tried again, ever more slowly.
// Failures that a stale cache explains are not reported.
func Work(ctx context.Context, workers int, report func(error), sync func(ctx context.Context, key string) error) *Queue {
	keys := workqueue.NewTypedRateLimitingQueue(workqueue.NewTypedItemExponentialFailureRateLimiter[string](50*time.Millisecond, 5*time.Second))
	context.AfterFunc(ctx, keys.ShutDown)
	for range workers {
		go func() {
			for key, stopped := keys.Get(); !stopped && ctx.Err() == nil; key, stopped = keys.Get() {
				if err := sync(ctx, key); err == nil {
					keys.Forget(key)
				} else {
					keys.AddRateLimited(key)
					if ctx.Err() == nil && !apierrors.IsConflict(err) && !apierrors.IsNotFound(err) {
						report(fmt.Errorf("%s: %w", key, err))
					}
				}
				keys.Done(key)
			}
		}()
	}
	return &Queue{keys: keys}
}

// Add asks for a key to be synced.
func (q *Queue) Add(key string) { q.keys.Add(key) }

// AddAll asks for each of the objects to be synced.
func AddAll[T Object](q *Queue, objects []T) {
	for _, object := range objects {
		q.Add(Key(object))
	}
}

// Sleep waits, and tells whether ctx lasted that long.
func Sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return ctx.Err() == nil
	case <-ctx.Done():
		return false
	}
}
