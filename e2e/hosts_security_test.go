//go:build e2e

package e2e

import (
	"encoding/json"
	"net/netip"
	"strings"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lotse-k8s/lotse/internal/sandbox/cloud"
)

func (l life) checkAgent() {
	l.Kubectl("-n", "kube-system", "rollout", "status", "daemonset/lotse-agent", "--timeout=2m")
	servers := l.serversOf("api")
	process := l.ssh(servers[0], `cd /proc/$(pgrep -xf "/lotse agent") && cat status mounts && ls root`)
	for _, want := range []string{`Uid:\s+65532`, `CapEff:\s+0+\n`, `NoNewPrivs:\s+1`, `Seccomp:\s+2`, ` / overlay ro,`} {
		assert.Regexp(l.t, want, process)
	}
	assert.True(l.t, strings.HasPrefix(l.Getenv("HCLOUD_ENDPOINT"), "https://"))
	calls := l.Requests().ToAPI().Where(func(r cloud.Request) bool {
		return strings.HasPrefix(r.UserAgent, "lotse") && r.From == netip.MustParseAddr(servers[0].PublicNet.IPv4.IP.String())
	})
	assert.NotEmpty(l.t, calls)
}

func (l life) distrustCloud() {
	l.Kubectl("-n", "kube-system", "set", "env", "daemonset/lotse-agent", "LOTSE_CA=")
	l.awaitOutput("certificate signed by unknown authority", "get", "cluster", "real", "-o", "jsonpath={.status.conditions}")
}

func (l life) searchWorkers() {
	key := l.key()
	for _, worker := range l.serversOf("web") {
		search := func(secret string) string {
			command := l.Command("ssh", worker.Name, "--", "grep -rlsF -D skip -f - /etc /var /root /run /tmp /home || true")
			command.Stdin = strings.NewReader(secret)
			result := l.Finish(command)
			require.Zero(l.t, result.Code, result.Stderr)
			return result.Stdout
		}
		assert.Equal(l.t, "/etc/lotse/token\n", search(key.AgentPassword()), "the search finds what is there")
		assert.Empty(l.t, search(key.ServerPassword()+"\n"+key.Reveal()+"\n"+l.Token))
	}
}

func (l life) checkUserData() {
	key, host := l.key(), l.serversOf("api")[0]
	orders := l.Requests().Matching("POST /servers")
	require.GreaterOrEqual(l.t, len(orders), 9)
	for _, request := range orders {
		var order struct {
			Name     string
			UserData string `json:"user_data"`
		}
		require.NoError(l.t, json.Unmarshal([]byte(request.Body), &order))
		assert.Less(l.t, len(order.UserData), 32<<10, order.Name)
		for _, secret := range []string{key.ServerPassword(), key.AgentPassword(), key.Reveal(), l.Token} {
			assert.NotContains(l.t, order.UserData, secret, order.Name)
		}
		command := l.Command("ssh", host.Name, "--", checkSchema)
		command.Stdin = strings.NewReader(order.UserData)
		assert.Contains(l.t, l.Finish(command).Stdout, "Valid cloud-config", order.Name)
	}
}
