package model

import (
	"cmp"
	"fmt"
	"math"
	"regexp"
	"strconv"
)

// release is a k3s release. The zero value stands for none, and is older than any.
type release struct {
	name                           string
	minor, patch, candidate, build int
}

var releaseSyntax = regexp.MustCompile(`^v1\.([0-9]{1,3})\.([0-9]{1,3})(?:-rc([0-9]{1,3}))?\+k3s([0-9]{1,3})$`)

func parseRelease(name string) (release, bool) {
	parts := releaseSyntax.FindStringSubmatch(name)
	if parts == nil {
		return release{}, false
	}
	number := func(i int) int {
		n, err := strconv.Atoi(parts[i])
		if err != nil {
			return math.MaxInt // no candidate: the release itself, which follows them all
		}
		return n
	}
	return release{name, number(1), number(2), number(3), number(4)}, true
}

// compare differs from semantic versioning, which takes +k3s1 and +k3s2 to be equal.
func (r release) compare(other release) int {
	return cmp.Or(r.minor-other.minor, r.patch-other.patch, cmp.Compare(r.candidate, other.candidate), r.build-other.build)
}

func (r release) known() bool              { return r.name != "" }
func (r release) after(other release) bool { return r.compare(other) > 0 }
func (r release) String() string           { return r.name }

func minorChannel(minor int) string { return fmt.Sprintf("v1.%d", minor) }
