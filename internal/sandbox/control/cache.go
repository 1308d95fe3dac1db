package control

import (
	"context"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/tools/cache"
)

// Object is a pointer to an API type.
type Object interface {
	runtime.Object
	metav1.Object
}

// Cache follows all objects of one resource. What it returns must not be changed.
type Cache[T Object] struct {
	informer cache.SharedIndexInformer
}

// Watch follows a built-in resource until ctx ends. It returns once the cache is filled, or ctx has ended.
func Watch[T Object](ctx context.Context, group cache.Getter, resource string, example T) *Cache[T] {
	return start(ctx, cache.NewListWatchFromClient(group, resource, metav1.NamespaceAll, fields.Everything()), example)
}

// WatchCustom is Watch for a custom resource.
func WatchCustom(ctx context.Context, client dynamic.ResourceInterface) *Cache[*unstructured.Unstructured] {
	return start(ctx, &cache.ListWatch{
		ListWithContextFunc: func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
			return client.List(ctx, options)
		},
		WatchFuncWithContext: func(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
			return client.Watch(ctx, options)
		},
	}, &unstructured.Unstructured{})
}

func start[T Object](ctx context.Context, source *cache.ListWatch, example T) *Cache[T] {
	informer := cache.NewSharedIndexInformer(listsFirst{source}, example, 0, cache.Indexers{})
	_ = informer.SetTransform(dropManagedFields) // fails only once started
	go informer.RunWithContext(ctx)
	select {
	case <-informer.HasSyncedChecker().Done():
	case <-ctx.Done():
	}
	return &Cache[T]{informer: informer}
}

// listsFirst keeps an informer from asking for a streamed list, which an older etcd cannot serve.
type listsFirst struct{ *cache.ListWatch }

func (listsFirst) IsWatchListSemanticsUnSupported() bool { return true }

func dropManagedFields(item any) (any, error) {
	if object, ok := item.(metav1.Object); ok {
		object.SetManagedFields(nil)
	}
	return item, nil
}

// Key is an object's name, after its namespace and a slash if it has one.
func Key(object metav1.Object) string { return cache.MetaObjectToName(object).String() }

// Get finds an object by its Key.
func (c *Cache[T]) Get(key string) (object T, found bool) {
	item, _, _ := c.informer.GetStore().GetByKey(key)
	object, found = item.(T)
	return object, found
}

// List returns all objects, in no order.
func (c *Cache[T]) List() []T { return typed[T](c.informer.GetStore().List()) }

// Index returns a look-up of the objects by one of their values. Each cache can have one.
func (c *Cache[T]) Index(valueOf func(T) string) func(value string) []T {
	const name = "index"
	_ = c.informer.AddIndexers(cache.Indexers{name: func(item any) ([]string, error) { // fails only once stopped
		return []string{valueOf(item.(T))}, nil
	}})
	return func(value string) []T {
		items, _ := c.informer.GetIndexer().ByIndex(name, value)
		return typed[T](items)
	}
}

// OnChange calls changed for each object now there, and until ctx ends for each that comes, changes or goes.
func (c *Cache[T]) OnChange(ctx context.Context, changed func(T)) {
	notify := func(item any) {
		if missed, ok := item.(cache.DeletedFinalStateUnknown); ok {
			item = missed.Obj
		}
		changed(item.(T))
	}
	handler, stopped := c.informer.AddEventHandler(cache.ResourceEventHandlerFuncs{
		AddFunc:    notify,
		UpdateFunc: func(_, item any) { notify(item) },
		DeleteFunc: notify,
	})
	if stopped == nil {
		context.AfterFunc(ctx, func() { _ = c.informer.RemoveEventHandler(handler) })
	}
}

// Control calls sync for each object that is there or changes, and again while that fails.
func (c *Cache[T]) Control(ctx context.Context, workers int, report func(error), sync func(context.Context, T) error) *Queue {
	queue := Work(ctx, workers, report, func(ctx context.Context, key string) error {
		if object, found := c.Get(key); found {
			return sync(ctx, object)
		}
		return nil
	})
	c.OnChange(ctx, func(object T) { queue.Add(Key(object)) })
	return queue
}

func typed[T Object](items []any) []T {
	objects := make([]T, len(items))
	for i, item := range items {
		objects[i] = item.(T)
	}
	return objects
}
