package light

import (
	"fmt"
	"regexp"
	"strconv"
)

// release is a version of k3s. Whatever it is, the same Kubernetes programs run.
type release struct {
	name  string
	minor int
}

var releaseName = regexp.MustCompile(`^v1\.(\d{1,3})\.\d+(-rc\d+)?\+k3s\d+$`)

func parseRelease(name string) (release, error) {
	match := releaseName.FindStringSubmatch(name)
	if match == nil {
		return release{}, fmt.Errorf("%q is no release of k3s", name)
	}
	minor, err := strconv.Atoi(match[1])
	return release{name: name, minor: minor}, err
}

// etcdMinor is the x of the etcd 3.x that the release embeds.
func (r release) etcdMinor() int {
	switch {
	case r.minor >= 37:
		return 7
	case r.minor >= 34:
		return 6
	default:
		return 5
	}
}

// checkAPIServer and checkKubelet refuse what Kubernetes' skew policy only warns of.
func (r release) checkAPIServer(other release) error {
	if r.minor > other.minor+1 || r.minor < other.minor-1 {
		return fmt.Errorf("version skew: %s is more than one minor from an API server's %s", r.name, other.name)
	}
	return nil
}

func (r release) checkKubelet(apiServer release) error {
	switch {
	case r.minor > apiServer.minor:
		return fmt.Errorf("version skew: kubelet %s is newer than an API server's %s", r.name, apiServer.name)
	case r.minor < apiServer.minor-3:
		return fmt.Errorf("version skew: kubelet %s is more than three minors behind an API server's %s", r.name, apiServer.name)
	}
	return nil
}
