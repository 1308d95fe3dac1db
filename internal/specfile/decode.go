package specfile

import (
	"maps"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/lotse-k8s/lotse/internal/spelling"
)

// decoder fills Go values from YAML nodes by their json tags. The usual route
// through JSON would lose the lines, and read 1.30 as 1.3.
type decoder struct {
	report
	// unknown is told of each key that has no field, and of the fields that exist.
	unknown func(e entry, path string, fields []string)
}

func newDecoder(name string) *decoder {
	d := &decoder{report: report{name: name, lines: map[string]int{}}}
	d.unknown = d.refuseUnknown
	return d
}

// ignored is a field that may hold anything.
type ignored struct{}

func (d *decoder) decode(node *yaml.Node, into any) { d.value(node, "", reflect.ValueOf(into).Elem()) }

func (d *decoder) value(node *yaml.Node, path string, into reflect.Value) {
	line := node.Line
	node = resolve(node)
	switch kind := into.Kind(); {
	case isNull(node) || into.Type() == reflect.TypeFor[ignored]():
	case !strings.HasPrefix(node.Tag, "!!") || node.Tag == "!!binary":
		d.fail(line, path, "YAML reads a leading ! as a tag; put the value in quotes")
	case kind == reflect.Pointer:
		into.Set(reflect.New(into.Type().Elem()))
		d.value(node, path, into.Elem())
	case isScalar(into):
		if err := setScalar(node, into); err != nil {
			d.fail(line, path, "%v", err)
		}
	case kind == reflect.Slice:
		d.list(node, path, into)
	case node.Kind != yaml.MappingNode:
		d.fail(line, path, `must be "key: value" pairs, indented below it and with a space after each colon`)
	case kind == reflect.Map:
		d.dictionary(node, path, into)
	default:
		d.object(node, path, into)
	}
}

func (d *decoder) list(node *yaml.Node, path string, into reflect.Value) {
	if node.Kind != yaml.SequenceNode {
		d.fail(node.Line, path, `must be a list; write [a, b], or start each entry's line with "- "`)
		return
	}
	into.Set(reflect.MakeSlice(into.Type(), len(node.Content), len(node.Content)))
	for i, item := range node.Content {
		itemPath := path + "[" + strconv.Itoa(i) + "]"
		d.lines[itemPath] = item.Line
		if isNull(item) {
			d.fail(item.Line, itemPath, "is empty; fill it in or remove its dash")
		}
		d.value(item, itemPath, into.Index(i))
	}
}

func (d *decoder) dictionary(node *yaml.Node, path string, into reflect.Value) {
	into.Set(reflect.MakeMap(into.Type()))
	for _, e := range d.entries(node, path) {
		value := reflect.New(into.Type().Elem()).Elem()
		d.lines[join(path, e.key)] = e.line
		d.value(e.value, join(path, e.key), value)
		into.SetMapIndex(reflect.ValueOf(e.key), value)
	}
}

func (d *decoder) object(node *yaml.Node, path string, into reflect.Value) {
	fields := map[string]reflect.Value{}
	for _, field := range reflect.VisibleFields(into.Type()) {
		if name, _, _ := strings.Cut(field.Tag.Get("json"), ","); name != "" {
			fields[name] = into.FieldByIndex(field.Index)
		}
	}
	for _, e := range d.entries(node, path) {
		if field, known := fields[e.key]; known {
			d.lines[join(path, e.key)] = e.line
			d.value(e.value, join(path, e.key), field)
		} else if holdsAnchors := e.value.Anchor != "" || strings.HasPrefix(e.key, "x-"); path != "" || !holdsAnchors {
			d.unknown(e, join(path, e.key), slices.Sorted(maps.Keys(fields)))
		}
	}
}

func join(path, key string) string { return strings.TrimPrefix(path+"."+key, ".") }

type entry struct {
	key   string
	line  int
	value *yaml.Node
}

// entries returns a mapping's own entries, then those that it merges in with <<.
func (d *decoder) entries(mapping *yaml.Node, path string) []entry {
	var own, merged []entry
	seen := map[string]int{}
	for pair := range slices.Chunk(mapping.Content, 2) {
		key := resolve(pair[0])
		e := entry{key: strings.Trim(key.Value, " "), line: pair[0].Line, value: pair[1]}
		switch {
		case key.Kind != yaml.ScalarNode:
			d.fail(e.line, path, "has a {…} or […] where a key belongs; fill in the template first")
		case key.Tag == "!!merge":
			merged = append(merged, d.merge(e, path)...)
		case seen[e.key] > 0:
			d.fail(e.line, join(path, e.key), "is given twice, first on line %d; keep one", seen[e.key])
		default:
			seen[e.key] = e.line
			own = append(own, e)
		}
	}
	for _, e := range merged {
		if seen[e.key] == 0 {
			seen[e.key] = e.line
			own = append(own, e)
		}
	}
	return own
}

func (d *decoder) merge(e entry, path string) (merged []entry) {
	sources := []*yaml.Node{e.value}
	if resolve(e.value).Kind == yaml.SequenceNode {
		sources = resolve(e.value).Content
	}
	for _, source := range sources {
		if resolve(source).Kind != yaml.MappingNode {
			d.fail(e.line, path, `<< must point to "key: value" pairs, as in <<: *defaults`)
			continue
		}
		merged = append(merged, d.entries(resolve(source), path)...)
	}
	return merged
}

func (d *decoder) refuseUnknown(e entry, path string, fields []string) {
	if strings.HasPrefix(e.key, "\u00a0") {
		d.fail(e.line, "", "this line is indented with a no-break space; YAML takes only plain spaces")
	} else if meant := spelling.Nearest(e.key, fields); meant != "" {
		d.fail(e.line, path, "unknown field; did you mean %s?", meant)
	} else {
		d.fail(e.line, path, "unknown field; check its indentation, or use one of %s", strings.Join(fields, ", "))
	}
}
