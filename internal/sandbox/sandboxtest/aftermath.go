package sandboxtest

import (
	"bytes"
	"fmt"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"sigs.k8s.io/yaml"

	"github.com/lotse-k8s/lotse/internal/sandbox"
	"github.com/lotse-k8s/lotse/internal/sandbox/cloud"
)

// AssertNoProcess fails the test if a process lives on whose arguments or environment name the folder.
func AssertNoProcess(t testing.TB, dir sandbox.Dir) {
	t.Helper()
	assert.EventuallyWithT(t, func(t *assert.CollectT) { assert.Empty(t, Processes(dir)) }, 10*time.Second, 20*time.Millisecond)
}

// Processes returns the command lines of the processes whose arguments or environment name the folder.
func Processes(dir sandbox.Dir) (commands []string) {
	processes, _ := filepath.Glob("/proc/[0-9]*") // the pattern is valid
	for _, process := range processes {
		arguments, _ := os.ReadFile(process + "/cmdline") // it may have ended, or be another user's
		environment, _ := os.ReadFile(process + "/environ")
		if bytes.Contains(arguments, []byte(dir)) || bytes.Contains(environment, []byte(dir)) {
			commands = append(commands, strings.ReplaceAll(string(arguments), "\x00", " "))
		}
	}
	return commands
}

// Logs returns the text of the sandbox's log and of its machines' logs, by path.
func (s *Sandbox) Logs() map[string]string {
	logs := map[string]string{}
	_ = filepath.WalkDir(string(s.Dir), func(path string, _ fs.DirEntry, _ error) error { // files come and go
		if text, err := readLog(path); err == nil {
			logs[strings.TrimPrefix(path, string(s.Dir)+"/")] = string(text)
		}
		return nil
	})
	return logs
}

func readLog(path string) ([]byte, error) {
	if filepath.Ext(path) != ".log" {
		return nil, fs.ErrInvalid
	}
	return os.ReadFile(path)
}

// assertNoRace finds the reports of a LOTSE_TEST_BINARY that was built with -race.
func (s *Sandbox) assertNoRace() {
	for path, text := range s.Logs() {
		if _, report, found := strings.Cut(text, "WARNING: DATA RACE"); found {
			report, _, _ = strings.Cut(report, "==================")
			s.t.Errorf("%s has a data race:%s", path, report)
		}
	}
}

func (s *Sandbox) explainFailure() {
	if !s.t.Failed() {
		return
	}
	if kube, err := s.connect(); err == nil {
		if cluster, err := kube.cluster(); err == nil {
			status, _ := yaml.Marshal(cluster.Status) // it came from JSON
			s.t.Logf("status:\n%s", status)
		}
	}
	var refusals strings.Builder
	for _, r := range s.Requests().Where(func(r cloud.Request) bool { return r.Status >= http.StatusBadRequest }) {
		fmt.Fprintln(&refusals, r.Time.Format(time.TimeOnly), r.Method, r.Path, r.Status, r.Reply)
	}
	s.t.Logf("refused requests:\n%s", lastLines(refusals.String(), 15))
	for path, text := range s.Logs() {
		lines := 3
		if name := filepath.Base(path); name == "sandbox.log" || strings.Contains(name, "agent") || strings.Contains(name, "lotse") {
			lines = 40
		}
		s.t.Logf("%s:\n%s", path, lastLines(text, lines))
	}
}

func lastLines(text string, n int) string {
	lines := strings.Split(strings.TrimSpace(text), "\n")
	return strings.Join(lines[max(0, len(lines)-n):], "\n")
}
