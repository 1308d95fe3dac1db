//go:build e2e

package bench

import (
	"io"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/stretchr/testify/require"
)

// leader is the process of the agent that holds the Lease.
type leader struct {
	*rig
	node string
	// proc is its folder in /proc, and listen the loopback address of its metrics.
	proc, listen string
}

func (r *rig) leader() leader {
	node := r.Kubectl("-n", "kube-system", "get", "lease", "lotse-agent", "-o", "jsonpath={.spec.holderIdentity}")
	processes, _ := filepath.Glob("/proc/[0-9]*") // the pattern is valid
	for _, proc := range processes {
		if folder, _ := os.Readlink(proc + "/cwd"); !strings.HasPrefix(folder, string(r.Dir)+"/") {
			continue
		}
		environ, _ := os.ReadFile(proc + "/environ") // it may have ended
		settings := strings.Split(string(environ), "\x00")
		for _, setting := range settings {
			if listen, found := strings.CutPrefix(setting, "LOTSE_LISTEN="); found && slices.Contains(settings, "NODE_NAME="+node) {
				return leader{rig: r, node: node, proc: proc, listen: listen}
			}
		}
	}
	r.b.Fatalf("no agent runs on %q", node)
	return leader{}
}

// readings is a text with a name and a number on each line.
type readings struct {
	*rig
	text string
}

func (l leader) metrics() readings {
	response, err := http.Get("http://" + l.listen + "/metrics")
	require.NoError(l.b, err)
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	require.NoError(l.b, err)
	return readings{l.rig, string(text)}
}

// memory returns a line of the kernel's account, such as VmRSS, in MiB.
func (l leader) memory(name string) float64 {
	text, err := os.ReadFile(l.proc + "/status")
	require.NoError(l.b, err)
	return readings{l.rig, string(text)}.of(name+":") / 1024
}

func (r readings) of(name string) float64 {
	line := regexp.MustCompile(`(?m)^` + regexp.QuoteMeta(name) + `\s+(\S+)`).FindStringSubmatch(r.text)
	require.NotNil(r.b, line, name)
	value, err := strconv.ParseFloat(line[1], 64)
	require.NoError(r.b, err)
	return value
}
