package world

import (
	"reflect"
	"unsafe"

	"github.com/lotse-k8s/lotse/model"
)

// sameStatus answers as reflect.DeepEqual does, which would take a sixth of the simulation's time, except that it takes an empty list for none.
func sameStatus(a, b *model.ClusterStatus) bool {
	return statusEquality(unsafe.Pointer(a), unsafe.Pointer(b))
}

var statusEquality = equalityOf(reflect.TypeFor[model.ClusterStatus]())

// equality compares two values of one type.
type equality func(a, b unsafe.Pointer) bool

func equalityOf(t reflect.Type) equality {
	size := t.Size()
	sameBytes := func(a, b unsafe.Pointer) bool {
		return unsafe.String((*byte)(a), size) == unsafe.String((*byte)(b), size)
	}
	switch t.Kind() {
	case reflect.Bool, reflect.Int, reflect.Int32, reflect.Int64, reflect.Uint64:
		return sameBytes
	case reflect.String:
		return func(a, b unsafe.Pointer) bool { return *(*string)(a) == *(*string)(b) }
	case reflect.Pointer:
		return pointerEquality(equalityOf(t.Elem()))
	case reflect.Slice:
		return listEquality(equalityOf(t.Elem()), int(t.Elem().Size()))
	case reflect.Struct:
		return structEquality(t, sameBytes)
	default:
		return func(a, b unsafe.Pointer) bool {
			return reflect.DeepEqual(reflect.NewAt(t, a).Interface(), reflect.NewAt(t, b).Interface())
		}
	}
}

func pointerEquality(same equality) equality {
	return func(a, b unsafe.Pointer) bool {
		x, y := *(*unsafe.Pointer)(a), *(*unsafe.Pointer)(b)
		return x == y || x != nil && y != nil && same(x, y)
	}
}

func listEquality(same equality, size int) equality {
	return func(a, b unsafe.Pointer) bool {
		x, y := *(*[]byte)(a), *(*[]byte)(b) // Every slice has the same header.
		for i := range min(len(x), len(y)) {
			if !same(unsafe.Add(unsafe.Pointer(&x[0]), i*size), unsafe.Add(unsafe.Pointer(&y[0]), i*size)) {
				return false
			}
		}
		return len(x) == len(y)
	}
}

// structEquality is quick for a copy that nobody has written to, which has the same bytes.
func structEquality(t reflect.Type, sameBytes equality) equality {
	var offsets []uintptr
	var fields []equality
	for field := range t.Fields() {
		offsets, fields = append(offsets, field.Offset), append(fields, equalityOf(field.Type))
	}
	return func(a, b unsafe.Pointer) bool {
		if sameBytes(a, b) {
			return true
		}
		for i, same := range fields {
			if !same(unsafe.Add(a, offsets[i]), unsafe.Add(b, offsets[i])) {
				return false
			}
		}
		return true
	}
}
