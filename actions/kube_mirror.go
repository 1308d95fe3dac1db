package actions

import (
	"cmp"
	"context"
	"reflect"
	"slices"
	"sync/atomic"

	metainternalversion "k8s.io/apimachinery/pkg/apis/meta/internalversion"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/tools/pager"
)

// paging is how to list. A page of whole objects takes many times the memory of all that is kept of them.
type paging struct {
	size int64
	// mayLag takes what the API server has cached, which spares etcd.
	mayLag bool
}

// A command is further from the API server than the agent, so it asks for fewer pages. It only makes a forecast from them.
var agentPages, commandPages = paging{size: 250}, paging{size: 2000, mayLag: true}

// A mirror is an informer that keeps only a small value of each object. An
// update that leaves that value as it was, such as a heartbeat, is no change.
type mirror[V any] struct {
	cache.Controller
	store cache.Store
	// read is cleared by each change.
	read atomic.Bool
}

// source is one kind of object, and how to list it.
type source struct {
	*cache.ListWatch
	paging
}

// entry is what the informer holds in place of an object.
type entry[V any] struct {
	runtime.Object  // never used: it only lets an entry be a list's item
	namespace, name string
	value           *V
}

func (e *entry[V]) GetObjectMeta() metav1.Object {
	return &metav1.ObjectMeta{Namespace: e.namespace, Name: e.name}
}

// follow starts a mirror, which runs until ctx ends. Keep returns nil for an object that is
// of no interest. Changed is given each value that came or went, and both for one that changed.
func follow[O interface {
	metav1.Object
	runtime.Object
}, V any](ctx context.Context, source source, keep func(O) *V, changed func(*V)) *mirror[V] {
	m := &mirror[V]{}
	shrink := func(item any) (any, error) {
		object, whole := item.(O)
		if !whole {
			return item, nil
		}
		value := keep(object)
		if known := m.get(cache.MetaObjectToName(object).String()); reflect.DeepEqual(known, value) {
			value = known // The last reader holds that one too, so a new one would double the memory.
		}
		return &entry[V]{namespace: object.GetNamespace(), name: object.GetName(), value: value}, nil
	}
	announce := func(item any) {
		if value := valueOf[V](item); value != nil {
			m.read.Store(false)
			changed(value)
		}
	}
	m.store, m.Controller = cache.NewInformerWithOptions(cache.InformerOptions{
		ListerWatcher: pagedList{source, shrink}, ObjectType: *new(O), Transform: shrink,
		Handler: cache.ResourceEventHandlerFuncs{AddFunc: announce, DeleteFunc: announce, UpdateFunc: func(before, after any) {
			if !reflect.DeepEqual(valueOf[V](before), valueOf[V](after)) {
				announce(before)
				announce(after)
			}
		}},
	})
	go m.RunWithContext(ctx)
	return m
}

func valueOf[V any](item any) *V {
	if missed, ok := item.(cache.DeletedFinalStateUnknown); ok {
		item = missed.Obj
	}
	if e, ok := item.(*entry[V]); ok {
		return e.value
	}
	return nil
}

func (m *mirror[V]) get(key string) *V {
	item, _, _ := m.store.GetByKey(key)
	return valueOf[V](item)
}

// news returns the values in order of namespace and name, if any has changed since the last call.
func (m *mirror[V]) news() (values []*V, changed bool) {
	if m.read.Swap(true) {
		return nil, false
	}
	entries := each(m.store.List(), func(item any) *entry[V] { return item.(*entry[V]) })
	slices.SortFunc(entries, func(a, b *entry[V]) int {
		return cmp.Or(cmp.Compare(a.namespace, b.namespace), cmp.Compare(a.name, b.name))
	})
	for _, e := range entries {
		if e.value != nil {
			values = append(values, e.value)
		}
	}
	return values, true
}

// pagedList shrinks each page while the next is on its way. The informer's own list holds all the whole objects at once.
type pagedList struct {
	source
	shrink cache.TransformFunc
}

// IsWatchListSemanticsUnSupported declines a stream in place of the list, which not every API server can give.
func (pagedList) IsWatchListSemanticsUnSupported() bool { return true }

func (p pagedList) ListWithContext(ctx context.Context, asked metav1.ListOptions) (runtime.Object, error) {
	all := &metainternalversion.List{}
	pages := pager.ListPager{PageSize: p.size, PageFn: func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
		// An informer takes any version, "0", unless a list has expired. The API server would not page that.
		if p.mayLag && asked.ResourceVersion == "0" && options.Continue == "" {
			options.ResourceVersion, options.ResourceVersionMatch = "1", metav1.ResourceVersionMatchNotOlderThan
		}
		page, err := p.ListWatch.ListWithContext(ctx, options)
		if err == nil {
			all.ResourceVersion = page.(metav1.ListInterface).GetResourceVersion()
		}
		return page, err
	}}
	err := pages.EachListItem(ctx, metav1.ListOptions{}, func(object runtime.Object) error {
		item, err := p.shrink(object)
		all.Items = append(all.Items, item.(runtime.Object))
		return err
	})
	return all, err
}

// WatchWithContext keeps quiet about a request that the end of ctx has cut off, which the informer would log as an error.
func (p pagedList) WatchWithContext(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
	watcher, err := p.ListWatch.WatchWithContext(ctx, options)
	if err != nil && ctx.Err() != nil {
		return watch.NewEmptyWatch(), nil //nolint:nilerr // Nobody waits for this watch any more.
	}
	return watcher, err
}
