package cloud

import (
	"cmp"
	"net/http"
	"slices"
	"strconv"
	"time"
	"unicode/utf8"
)

// resource is what all that can be bought has in common.
type resource struct {
	noun      string
	id        int64
	name      string
	labels    map[string]string
	created   time.Time
	protected bool
	running   int // actions that hold its lock
}

func (r *resource) base() *resource { return r }

// checkIdle refuses a change while an action runs.
func (r *resource) checkIdle() error {
	switch {
	case r.running == 0:
		return nil
	case r.noun == "network" || r.noun == "firewall":
		return failure(http.StatusConflict, "conflict", "the %s was changed during the request", r.noun)
	}
	return failure(http.StatusLocked, "locked", "the %s is locked by another action", r.noun)
}

func (r *resource) checkDeletable() error {
	if r.protected {
		return failure(http.StatusLocked, "protected", "the %s is protected against deletion", r.noun)
	}
	return r.checkIdle()
}

// accepts applies the list filters that only some resources have.
func (r *resource) accepts(call) bool { return true }

type item interface {
	base() *resource
	accepts(call) bool
}

// table holds the resources of one kind, by rising id.
type table[T item] struct {
	noun      string
	limit     int // zero: none
	view      func(T) any
	checkName func(string) error
	items     []T
}

func (t *table[T]) index(id int64) (int, bool) {
	return slices.BinarySearchFunc(t.items, id, func(it T, id int64) int { return cmp.Compare(it.base().id, id) })
}

func (t *table[T]) get(id int64) (it T, err error) {
	i, found := t.index(id)
	if !found {
		return it, notFound(t.noun)
	}
	return t.items[i], nil
}

func (t *table[T]) find(wanted func(T) bool) (it T, found bool) {
	i := slices.IndexFunc(t.items, wanted)
	if i < 0 {
		return it, false
	}
	return t.items[i], true
}

func (t *table[T]) named(name string) (T, bool) {
	return t.find(func(it T) bool { return it.base().name == name })
}

func (t *table[T]) where(wanted func(T) bool) []T { return filter(t.items, wanted) }

// draft checks what every order has. The resource exists once it is added.
func (t *table[T]) draft(name string, labels *map[string]string) (resource, error) {
	r := resource{noun: t.noun, name: name, labels: orZero(labels), created: time.Now().UTC().Truncate(time.Second)}
	if r.labels == nil {
		r.labels = map[string]string{}
	}
	if err := firstError(t.checkName(name), checkLabels(r.labels)); err != nil {
		return r, err
	}
	if _, taken := t.named(name); taken {
		return r, notUnique("name")
	}
	if t.limit > 0 && len(t.items) >= t.limit {
		return r, overLimit(t.noun)
	}
	return r, nil
}

func (t *table[T]) add(it T, id int64) {
	it.base().id = id
	t.items = append(t.items, it)
}

func (t *table[T]) remove(it T) {
	if i, found := t.index(it.base().id); found {
		t.items = slices.Delete(t.items, i, i+1)
	}
}

// one adapts a handler of the resource whose id is in the path.
func (t *table[T]) one(handle func(T, call) (envelope, error)) handler {
	return func(r call) (envelope, error) {
		it, err := t.get(r.pathID())
		if err != nil {
			return nil, err
		}
		return handle(it, r)
	}
}

func (r call) pathID() int64 {
	id, _ := strconv.ParseInt(r.PathValue("id"), 10, 64) // nothing has the id 0
	return id
}

func (t *table[T]) show(it T, _ call) (envelope, error) { return envelope{t.noun: t.view(it)}, nil }

func (t *table[T]) list(r call) (envelope, error) {
	query := r.query
	selector, err := parseSelector(query.Get("label_selector"))
	if err != nil {
		return nil, err
	}
	name := query.Get("name")
	return page(r, t.noun+"s", t.view, t.where(func(it T) bool {
		return selector.matches(it.base()) && (name == "" || name == it.base().name) && it.accepts(r)
	}))
}

// update replaces all labels, as Hetzner does: it merges nothing.
func (t *table[T]) update(it T, r call) (envelope, error) {
	var change struct {
		Name   *string           `json:"name"`
		Labels map[string]string `json:"labels"`
	}
	if err := r.decode(&change); err != nil {
		return nil, err
	}
	name := valueOr(change.Name, it.base().name)
	if err := firstError(t.checkName(name), checkLabels(change.Labels)); err != nil {
		return nil, err
	}
	if other, taken := t.named(name); taken && other.base() != it.base() {
		return nil, notUnique("name")
	}
	it.base().name = name
	if change.Labels != nil {
		it.base().labels = change.Labels
	}
	return t.show(it, r)
}

func checkName(name string) error {
	if length := utf8.RuneCountInString(name); length < 1 || length > 128 {
		return invalid("name", "must have 1 to 128 characters")
	}
	return nil
}

// filter never returns nil, which JSON would show as null.
func filter[T any](items []T, wanted func(T) bool) []T {
	kept := []T{}
	for _, it := range items {
		if wanted(it) {
			kept = append(kept, it)
		}
	}
	return kept
}

// convert never returns nil either.
func convert[From, To any](items []From, one func(From) To) []To {
	converted := make([]To, len(items))
	for i, it := range items {
		converted[i] = one(it)
	}
	return converted
}

func ids[T item](items []T) []int64 { return convert(items, func(it T) int64 { return it.base().id }) }

func valueOr[T any](given *T, standard T) T {
	if given == nil {
		return standard
	}
	return *given
}

func orZero[T any](given *T) (zero T) { return valueOr(given, zero) }
