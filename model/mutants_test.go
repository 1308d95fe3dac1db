//go:build mutants

package model_test

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// mutants takes out one safety rule each, by replacing a piece of its source.
var mutants = []struct{ rule, file, old, new string }{
	{"a removal keeps quorum", "etcd.go", "well < quorum {", "well < quorum && false {"},
	{"the remaining members are asked themselves", "leave.go", "answered[host.Name] = err == nil", "answered[host.Name] = err == nil || true"},
	{"a reset keeps quorum", "serve.go", "if member == nil {", "if true {"},
	{"one of two members is not reset", "repair.go", "n.disowned || p.cannotReset(n)", "n.disowned || p.cannotSpare(n)"},
	{"a restart keeps quorum", "serve.go", "len(p.members) > 2", "false"},
	{"restarts take turns", "plan.go", "p.queueRestarts,", ""},
	{"a restore fences only with a founder", "founding.go", "if p.founder == nil {", "if false {"},
	{"a member leaves etcd before its server goes", "etcd.go", `if m.nodeName() == n.Name ||`, `if n.staying() && m.nodeName() == n.Name ||`},
	{"etcd changes one member at a time", "etcd.go", "etcd.where(otherThan(turn))", "etcd[:0]"},
	{"a member without a node is removed", "plan.go", "p.adoptMembers,", ""},
	{"the leader steps down first", "controlplane.go", "return n.Name == p.memory.runner.Node", "return false"},
	{"only what has our label is ours", "observe_servers.go", "return labels[label.ClusterID] == p.memory.identity.ID", "return labels[label.ClusterID] != \"-\""},
	{"absence from a list is not gone", "observe_servers.go", "err = p.look(ctx, act, n)", "p.lose(n, false)"},
	{"a drain waits for its pods", "drain.go", `case remaining == "":`, "case true:"},
	{"a drain spares a late pod that must stay", "drain.go", "if p.spares(n, pod) {", "if false {"},
	{"a dead server is off before its volumes move", "drain.go", "case n.gone || n.off():", "case true:"},
	{"a rollout keeps its surge", "rollout.go", "return set.Target + surge -", "return set.Target + 3*surge -"},
	{"new comes before old", "rollout.go", "after >= p.fewestAvailable(n, open) &&", "(open || true) &&"},
	{"local data holds its node", "holds.go", "return v.LocalTo == n.Name ||", "return false &&"},
	{"a paused cluster is not changed", "plan.go", "case p.spec.Paused:", "case false:"},
	{"a worker is no newer than any API server", "versions.go", "return cmp.Or(v.oldest, v.next)", "return v.target"},
	{"an upgrade takes one minor at a time", "versions.go", "v.next = p.nextHop()", "v.next = v.target"},
	{"a server that status lacks is adopted", "discover.go", "p.adoptServer(server)", "_ = server"},
	{"repair stops above maxUnhealthy", "repair.go", "set.braked = len(silent) > most", "set.braked = false"},
	{"failing joins back off", "failures.go", "run == nil || run.Count < failuresToBrake", "true"},
	{"certificates are renewed", "plan.go", "p.renewCertificates,", ""},
	{"the control plane from before a restore stays off", "repair.go", "return n.ControlPlane() && !n.Created.IsZero()", "return false && !n.Created.IsZero()"},
}

// TestMutants shows that the other tests can fail. It tries the simulation on each mutant, and then the scripts.
func TestMutants(t *testing.T) {
	verdict := regexp.MustCompile(`seed \d+: [^;\n]*|--- FAIL: TestScripts/\w+`)
	for _, m := range mutants {
		t.Run(m.rule, func(t *testing.T) {
			dir := t.TempDir()
			source, err := os.ReadFile(m.file)
			require.NoError(t, err)
			require.Contains(t, string(source), m.old)
			mutant, overlay, binary := filepath.Join(dir, m.file), filepath.Join(dir, "overlay.json"), filepath.Join(dir, "model.test")
			require.NoError(t, os.WriteFile(mutant, []byte(strings.Replace(string(source), m.old, m.new, 1)), 0o600))
			replace, err := json.Marshal(map[string]map[string]string{"Replace": {m.file: mutant}})
			require.NoError(t, err)
			require.NoError(t, os.WriteFile(overlay, replace, 0o600))
			out, err := exec.Command("go", "test", "-c", "-vet=off", "-overlay", overlay, "-o", binary).CombinedOutput()
			require.NoError(t, err, string(out))

			for _, test := range []string{"TestSimulation", "TestScripts"} {
				out, err := exec.Command(binary, "-test.run", "^"+test+"$").CombinedOutput()
				if found := verdict.Find(out); err != nil && found != nil {
					t.Logf("caught by %s: %s", test, found)
					return
				}
			}
			t.Error("no test notices")
		})
	}
}
