package e2e

import (
	"encoding/json"
	"encoding/pem"
	"fmt"
	"net/netip"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"
	"github.com/hetznercloud/hcloud-go/v2/hcloud/schema"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/crypto/ssh"

	"github.com/lotse-k8s/lotse/internal/keys"
	"github.com/lotse-k8s/lotse/internal/sandbox/cloud"
	"github.com/lotse-k8s/lotse/internal/sandbox/cloudtest"
	"github.com/lotse-k8s/lotse/internal/sandbox/sandboxtest"
	"github.com/lotse-k8s/lotse/label"
	"github.com/lotse-k8s/lotse/model"
)

const guardedCluster = `
apiVersion: lotse.dev/v1
kind: Cluster
metadata: {name: shop}
spec:
  access: {loadBalancer: false, sshFrom: [198.51.100.1/32], apiFrom: [198.51.100.1/32]}
  nodeSets:
    - {name: api, apiServer: true, serverType: cx23, replicas: 1, locations: [fsn1]}
    - {name: web, serverType: cx23, replicas: 1, locations: [fsn1]}
`

// day is one operator's work on one cluster.
type day struct {
	*sandboxtest.Sandbox
	t   *testing.T
	key keys.Recovery
	// printed is what create wrote.
	printed string
}

func TestAnOperatorsDay(t *testing.T) {
	s := sandboxtest.Start(t)
	file := s.WriteFile("shop.yaml", guardedCluster)
	created := s.Run("create", "--yes", "-f", file)
	require.Zero(t, created.Code, created.Stderr)
	assert.Regexp(t, `^shop is Ready: 2/2 nodes, k3s v\S+\n$`, created.Stdout)
	key, err := keys.Load(s.Getenv("LOTSE_HOME"), "shop")
	require.NoError(t, err)
	floating, _, err := s.Console.FloatingIP.GetByName(t.Context(), "shop-api")
	require.NoError(t, err)
	assert.Contains(t, s.Kubectl("config", "view"), model.APIURL(floating.IP.String()))

	for _, step := range []struct {
		name string
		run  func(day)
	}{
		{"create again changes nothing", func(d day) { assert.Equal(d.t, created.Stdout, d.Lotse("create", "-f", file)) }},
		{"ssh checks the host key", day.logIn},
		{"the key or the kubeconfig alone is enough", day.changeLaptops},
		{"allow lets a new address in", day.moveHouse},
		{"scale, remove and replace", day.steer},
		{"no secret is anywhere", day.searchForSecrets},
		{"delete leaves nothing", day.deleteAll},
		{"the whole run fits the OpenAPI document", func(d day) { cloudtest.CheckOpenAPI(d.t, d.Requests()) }},
	} {
		if !t.Run(step.name, func(t *testing.T) { step.run(day{s.For(t), t, key, created.Stderr}) }) {
			return
		}
	}
}

func (d day) logIn() {
	assert.Equal(d.t, "shop-web-1\n", d.Lotse("ssh", "shop-web-1", "--", "hostname"))
	assert.Equal(d.t, 127, d.Run("ssh", "shop-web-1", "--", "no-such-command").Code)
	assert.Equal(d.t, 2, d.Run("ssh", "shop-web-9").Code)

	// With another nonce, the server's key is not the one that lotse expects.
	server, _, err := d.Console.Server.GetByName(d.t.Context(), "shop-web-1")
	require.NoError(d.t, err)
	setNonce := func(nonce string) {
		server.Labels[label.Nonce] = nonce
		_, _, err := d.Console.Server.Update(d.t.Context(), server, hcloud.ServerUpdateOpts{Labels: server.Labels})
		require.NoError(d.t, err)
	}
	defer setNonce(server.Labels[label.Nonce])
	setNonce("another")
	refused := d.Run("ssh", "shop-web-1", "--booting", "--", "hostname")
	assert.Equal(d.t, 1, refused.Code)
	assert.Contains(d.t, refused.Stderr, "host key is not this node's")
}

func (d day) changeLaptops() {
	withoutKey := d.With("LOTSE_HOME=" + d.t.TempDir())
	assert.Contains(d.t, withoutKey.Lotse("kubeconfig", "shop"), "current-context: shop")

	fresh := "KUBECONFIG=" + filepath.Join(d.t.TempDir(), "config")
	assert.Contains(d.t, withoutKey.With(fresh).Run("kubeconfig", "shop").Stderr, "recovery key of shop is not in")
	d.With(fresh).Lotse("kubeconfig", "shop", "--merge")
	assert.Contains(d.t, d.With(fresh).Kubectl("get", "nodes"), "shop-api-1")
}

func (d day) moveHouse() {
	reachable := func() bool {
		return d.Finish(d.KubectlCommand("get", "--raw", "/readyz", "--request-timeout=1s")).Code == 0
	}
	d.Fault(cloud.Fault{Kind: cloud.MoveOperator, Address: netip.MustParseAddr("198.51.100.77")})
	require.False(d.t, reachable())
	d.With("LOTSE_HOME="+d.t.TempDir(), "KUBECONFIG="+os.DevNull).Lotse("allow", "shop", "--from", "198.51.100.77")
	d.Await("the API", func() error {
		if !reachable() {
			return os.ErrDeadlineExceeded
		}
		return nil
	})
	// The steps that follow need the rescue firewall, and make the agent look at it.
	d.Edit(func(c *model.Cluster) { c.Annotations[label.Refresh] = "now" })
	d.Lotse("ssh", "shop-api-1", "--", "true")
}

func (d day) steer() {
	assert.Equal(d.t, 2, d.Run("scale", "api", "2").Code)
	d.Lotse("scale", "web", "2", "--wait")
	assert.Equal(d.t, []string{"shop-api-1", "shop-web-1", "shop-web-2"}, serverNames(d.Sandbox))
	assert.Contains(d.t, d.Lotse("__complete", "remove", ""), "shop-web-2\n")

	d.Kubectl("run", "bare", "--image=x", `--overrides={"spec": {"nodeName": "shop-web-1"}}`)
	for _, verb := range []string{"remove", "replace"} {
		declined := d.answer("n", verb, "shop-web-1")
		assert.Contains(d.t, declined.Stderr, "no controller to start them again: default/bare\nGo ahead?", verb)
		assert.NotZero(d.t, declined.Code, verb)
	}
	assert.NotRegexp(d.t, label.RemoveNodes+"|"+label.Replace, d.Kubectl("get", "cluster,nodes", "-o", "yaml"))
	d.Lotse("remove", "shop-web-1", "--wait") // A script is not asked.
	assert.Equal(d.t, []string{"shop-api-1", "shop-web-2"}, serverNames(d.Sandbox))

	d.Lotse("pause")
	assert.Equal(d.t, "shop: removing shop-web-2\n", d.answer("n", "remove", "shop-web-2").Stdout, "no pod comes to harm")
	assert.Equal(d.t, "shop: keeping shop-web-2\n", d.Lotse("remove", "--cancel"))
	d.Lotse("resume", "-c", "shop")

	assert.Equal(d.t, "shop: replacing shop-web-2\n", d.Lotse("replace", "web", "--wait"))
	assert.Equal(d.t, []string{"shop-api-1", "shop-web-3"}, serverNames(d.Sandbox))
	assert.Regexp(d.t, `shop-api-1 +INFO +phase +set=web +node=shop-web-3 +from=joining +to=active`, d.Lotse("logs"))
	assert.Regexp(d.t, `Allowed +198.51.100.77/32`, d.Run("status").Stdout)
}

// answer runs lotse on a terminal, whose echo gives it a line.
func (d day) answer(line string, args ...string) sandboxtest.Result {
	terminal, err := os.OpenFile("/dev/ptmx", os.O_RDWR, 0)
	require.NoError(d.t, err)
	defer terminal.Close()
	_, err = terminal.WriteString(line + "\n")
	require.NoError(d.t, err)
	command := d.Command(args...)
	command.Stdin = terminal
	return d.Finish(command)
}

func (d day) searchForSecrets() {
	texts := d.Logs()
	texts["create"] = d.printed
	texts["objects"] = d.Kubectl("get", "--all-namespaces", "-o", "yaml", "clusters,events,nodes,pods,configmaps,daemonsets")
	texts["processes"] = strings.Join(sandboxtest.Processes(d.Dir), "\n")
	for place, text := range texts {
		assert.NotContains(d.t, text, "PRIVATE KEY", place)
	}
	for i, r := range d.Requests() {
		texts[fmt.Sprint(i, r.Method, r.Path)] = r.Path + r.Query + r.Body + r.Reply
	}
	for name, secret := range map[string]string{
		"the Hetzner token": d.Getenv("HCLOUD_TOKEN"), "the recovery key": d.key.Reveal(),
		"the server token": d.key.ServerPassword(), "the agent token": d.key.AgentPassword(),
	} {
		for place, text := range texts {
			assert.False(d.t, strings.Contains(text, secret), "%s is in %s", name, place)
		}
	}
	for _, r := range d.Requests().Containing("PRIVATE KEY") {
		d.assertOnlyTheBootKey(r)
	}
}

var privateKey = regexp.MustCompile(`(?s)-----BEGIN [A-Z ]*PRIVATE KEY-----.*?-----END [A-Z ]*-----`)

func (d day) assertOnlyTheBootKey(r cloud.Request) {
	var order schema.ServerCreateRequest
	require.NoError(d.t, json.Unmarshal([]byte(r.Body), &order))
	found := privateKey.FindAllString(order.UserData, -1)
	require.Len(d.t, found, 1)
	block, _ := pem.Decode([]byte(regexp.MustCompile(`\\n|\n +`).ReplaceAllString(found[0], "\n")))
	require.NotNil(d.t, block)
	signer, err := ssh.ParsePrivateKey(pem.EncodeToMemory(block))
	require.NoError(d.t, err)
	assert.Equal(d.t, d.key.BootHostKey(order.Name, (*order.Labels)[label.Nonce]).Public(), signer.PublicKey())
}

func (d day) deleteAll() {
	assert.Regexp(d.t, `shop +founded`, d.Lotse("list"))
	d.Edit(func(c *model.Cluster) { c.Spec.DeletionProtection = true })
	assert.Contains(d.t, d.Run("delete", "shop", "--yes").Stderr, "has spec.deletionProtection")
	d.Edit(func(c *model.Cluster) { c.Spec.DeletionProtection = false })
	assert.Equal(d.t, "Deleted shop.\n", d.Lotse("delete", "shop", "--yes"))
	assert.Empty(d.t, d.Servers())
	assert.Empty(d.t, d.Lotse("list"))
	assert.Empty(d.t, d.Kubectl("config", "get-contexts", "-o", "name"))
	assert.NoFileExists(d.t, keys.Path(d.Getenv("LOTSE_HOME"), "shop"))
	assert.FileExists(d.t, keys.Path(d.Getenv("LOTSE_HOME"), "shop.deleted-"+d.key.ClusterID()))
}

func serverNames(s *sandboxtest.Sandbox) (names []string) {
	for _, server := range s.Servers() {
		names = append(names, server.Name)
	}
	slices.Sort(names)
	return names
}
