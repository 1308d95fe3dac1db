package actions

import (
	"context"
	"maps"
	"reflect"
	"slices"
	"sync"

	"k8s.io/apimachinery/pkg/api/meta"
	metainternalversion "k8s.io/apimachinery/pkg/apis/meta/internalversion"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/tools/cache"
)

// listPage is how many objects one request lists.
const listPage = 250

// A mirror follows one kind of object, and keeps only a small value of each. An
// update that leaves that value as it was, such as a heartbeat, is no change.
// It is the store of a reflector: an informer would add a queue that holds whole objects.
type mirror[O apiObject, V any] struct {
	// keep returns nil for an object that is of no interest.
	keep func(O) *V
	// changed is given each value that came or went, and both for one that changed.
	changed func(*V)
	filled  chan struct{}
	fill    sync.Once

	mu     sync.Mutex
	values map[string]*V
	stale  bool
}

type apiObject interface {
	metav1.Object
	runtime.Object
}

// follow starts a mirror, which runs until ctx ends.
func follow[O apiObject, V any](ctx context.Context, source *cache.ListWatch, keep func(O) *V, changed func(*V)) *mirror[O, V] {
	m := &mirror[O, V]{keep: keep, changed: changed, filled: make(chan struct{}), values: map[string]*V{}}
	var kind O
	shrunk := listFirst{&cache.ListWatch{
		ListWithContextFunc:  func(ctx context.Context, _ metav1.ListOptions) (runtime.Object, error) { return m.list(ctx, source) },
		WatchFuncWithContext: source.WatchWithContext,
	}}
	go cache.NewReflector(shrunk, kind, m, 0).RunWithContext(ctx)
	return m
}

func (m *mirror[O, V]) get(key string) *V {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.values[key]
}

// news returns the values in the order of their keys, if any has changed since the last call.
func (m *mirror[O, V]) news() ([]*V, bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if !m.stale {
		return nil, false
	}
	m.stale = false
	values := make([]*V, 0, len(m.values))
	for _, key := range slices.Sorted(maps.Keys(m.values)) {
		values = append(values, m.values[key])
	}
	return values, true
}

// entry is a kept value as the reflector carries it from a list to Replace.
type entry[V any] struct {
	runtime.Object // never used: it only lets an entry be a list's item
	key            string
	value          *V
}

func (m *mirror[O, V]) entryOf(item any) *entry[V] {
	object := item.(O)
	return &entry[V]{key: cache.MetaObjectToName(object).String(), value: m.keep(object)}
}

// list shrinks each page as it arrives, so that the whole objects are never in memory together.
func (m *mirror[O, V]) list(ctx context.Context, source *cache.ListWatch) (runtime.Object, error) {
	all := &metainternalversion.List{}
	for options := (metav1.ListOptions{Limit: listPage}); ; {
		page, err := source.ListWithContext(ctx, options)
		if err != nil {
			return nil, err
		}
		err = meta.EachListItemWithAlloc(page, func(item runtime.Object) error {
			all.Items = append(all.Items, m.entryOf(item))
			return nil
		})
		position := page.(metav1.ListInterface)
		all.ResourceVersion, options.Continue = position.GetResourceVersion(), position.GetContinue()
		if err != nil || options.Continue == "" {
			return all, err
		}
	}
}

// listFirst keeps the reflector from asking for a stream in place of the list, which not every API server can give.
type listFirst struct{ *cache.ListWatch }

func (listFirst) IsWatchListSemanticsUnSupported() bool { return true }

func (m *mirror[O, V]) Add(item any) error    { return m.put(m.entryOf(item)) }
func (m *mirror[O, V]) Update(item any) error { return m.put(m.entryOf(item)) }
func (m *mirror[O, V]) Delete(item any) error { return m.put(&entry[V]{key: m.entryOf(item).key}) }
func (m *mirror[O, V]) Resync() error         { return nil }

func (m *mirror[O, V]) put(e *entry[V]) error {
	old := m.get(e.key) // Only the reflector's goroutine writes.
	if reflect.DeepEqual(old, e.value) {
		return nil
	}
	m.mu.Lock()
	m.stale = true
	if e.value == nil {
		delete(m.values, e.key)
	} else {
		m.values[e.key] = e.value
	}
	m.mu.Unlock()
	m.announce(old, e.value)
	return nil
}

// Replace swaps all values at once, so that no reader sees half of a list.
func (m *mirror[O, V]) Replace(items []any, _ string) error {
	values := make(map[string]*V, len(items))
	for _, item := range items {
		if e := item.(*entry[V]); e.value != nil {
			values[e.key] = e.value
		}
	}
	m.mu.Lock()
	old := m.values
	m.values, m.stale = values, true
	m.mu.Unlock()

	for key, value := range values {
		if !reflect.DeepEqual(old[key], value) {
			m.announce(old[key], value)
		}
		delete(old, key)
	}
	m.announce(slices.Collect(maps.Values(old))...)
	m.fill.Do(func() { close(m.filled) })
	return nil
}

func (m *mirror[O, V]) announce(values ...*V) {
	for _, value := range values {
		if value != nil {
			m.changed(value)
		}
	}
}
