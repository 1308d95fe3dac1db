package cloud

import (
	"strings"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/validation"
)

// checkLabels can use Kubernetes's rules, because Hetzner's are the same.
func checkLabels(set map[string]string) error {
	for key, value := range set {
		switch {
		case len(validation.IsQualifiedName(key)) > 0:
			return invalid("labels", "%q is not a valid key", key)
		case strings.HasPrefix(key, "hetzner.cloud/"):
			return invalid("labels", "the prefix of %q is reserved", key)
		case len(validation.IsValidLabelValue(value)) > 0:
			return invalid("labels", "%q is not a valid value for %s", value, key)
		}
	}
	return nil
}

// selector is a label selector. The empty one matches everything.
type selector struct {
	text   string
	parsed labels.Selector
}

func parseSelector(text string) (selector, error) {
	parsed, err := labels.Parse(text)
	if err != nil || strings.ContainsAny(text, "<>") { // only Kubernetes compares numbers
		return selector{}, invalid("label_selector", "%q is not a label selector", text)
	}
	return selector{text, parsed}, nil
}

func (s selector) matches(r *resource) bool { return s.parsed.Matches(labels.Set(r.labels)) }

// choice is how a firewall or a load balancer names servers: one by its id, or many by their labels.
type choice struct {
	serverID int64
	selector selector
}

func (c *Cloud) choose(kind string, serverID int64, selectorText string) (choice, error) {
	switch {
	case kind == "server" && serverID != 0:
		_, err := c.servers.get(serverID)
		return choice{serverID: serverID}, err
	case kind == "label_selector" && selectorText != "":
		parsed, err := parseSelector(selectorText)
		return choice{selector: parsed}, err
	}
	return choice{}, invalid("type", "must be server or label_selector, with the field of that name")
}

func (ch choice) includes(s *server) bool {
	if ch.serverID != 0 {
		return ch.serverID == s.id
	}
	return ch.selector.matches(&s.resource)
}

func (ch choice) equals(other choice) bool {
	return ch.serverID == other.serverID && ch.selector.text == other.selector.text
}
