//go:build linux

package light

import (
	"bytes"
	"context"
	"crypto/ed25519"
	"encoding/pem"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/netip"
	"strings"
	"testing"
	"time"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/crypto/ssh"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/lotse-k8s/lotse/internal/sandbox/cloud"
	"github.com/lotse-k8s/lotse/internal/sandbox/cloudtest"
	"github.com/lotse-k8s/lotse/internal/sandbox/control"
	"github.com/lotse-k8s/lotse/internal/sandbox/k3s"
	"github.com/lotse-k8s/lotse/internal/sandbox/kubebin"
	"github.com/lotse-k8s/lotse/internal/sandbox/machine"
	"github.com/lotse-k8s/lotse/tmpl"
)

const (
	testVersion    = "v1.36.5+k3s1"
	serverPassword = "server-password"
	agentPassword  = "agent-password"
)

// world is a cloud with light servers. The tests play the part of Lotse in it, with Lotse's own user data.
type world struct {
	*cloudtest.Cloud
	backend *Backend
	network *hcloud.Network
	login   testKey
	sshKey  *hcloud.SSHKey

	// These are set by connect.
	admin *rest.Config
	kube  control.Client
}

func newWorld(t testing.TB) *world {
	kubeDir, err := kubebin.ControlPlane(t.Context(), t.Output())
	require.NoError(t, err)
	dir := t.TempDir()
	w := &world{Cloud: cloudtest.Start(t), login: newKey(t)}
	w.backend = New(machine.Env{
		Dir: dir, KubeDir: kubeDir, Cloud: w.Cloud.Cloud, CloudURL: w.URL,
		ProxyURL: func(from netip.Addr) string { return "proxy-for-" + from.String() },
		Log:      slog.New(slog.NewTextHandler(t.Output(), nil)),
	})
	w.Use(w.backend)
	t.Cleanup(func() { assert.NoError(t, w.backend.Close()) })

	_, ipRange, _ := net.ParseCIDR("10.0.0.0/16")
	w.network, _, err = w.Console.Network.Create(t.Context(), hcloud.NetworkCreateOpts{
		Name: "net", IPRange: ipRange,
		Subnets: []hcloud.NetworkSubnet{{Type: hcloud.NetworkSubnetTypeCloud, IPRange: ipRange, NetworkZone: hcloud.NetworkZoneEUCentral}},
	})
	require.NoError(t, err)
	w.sshKey, _, err = w.Console.SSHKey.Create(t.Context(), hcloud.SSHKeyCreateOpts{Name: "login", PublicKey: w.login.Public})
	require.NoError(t, err)
	return w
}

type testKey struct {
	tmpl.KeyPair
	signer ssh.Signer
}

func newKey(t testing.TB) testKey {
	_, private, err := ed25519.GenerateKey(nil)
	require.NoError(t, err)
	block, err := ssh.MarshalPrivateKey(private, "")
	require.NoError(t, err)
	signer, err := ssh.NewSignerFromKey(private)
	require.NoError(t, err)
	public := strings.TrimSpace(string(ssh.MarshalAuthorizedKey(signer.PublicKey())))
	return testKey{tmpl.KeyPair{Private: string(pem.EncodeToMemory(block)), Public: public}, signer}
}

type testServer struct {
	machine.Server
	world   *world
	node    tmpl.Node
	hostKey testKey // the one that it must show now
}

func apiServer(name string) tmpl.Node { return tmpl.Node{Name: name, APIServer: true, Etcd: true} }

func (w *world) order(t testing.TB, n tmpl.Node) *testServer {
	t.Helper()
	s := &testServer{world: w, hostKey: newKey(t)}
	if n.Version == "" {
		n.Version = testVersion
	}
	n.DownloadURL, n.PodRange, n.ServiceRange = w.URL+cloud.DownloadPath, "10.42.0.0/16", "10.43.0.0/16"
	n.BootHostKey, n.AuthorizedKeys = s.hostKey.KeyPair, []string{w.login.Public}
	userData, err := tmpl.UserData(n)
	require.NoError(t, err)
	order := hcloud.ServerCreateOpts{
		Name: n.Name, UserData: userData, SSHKeys: []*hcloud.SSHKey{w.sshKey},
		ServerType: &hcloud.ServerType{Name: "cx23"}, Image: &hcloud.Image{Name: "ubuntu-24.04"}, Location: &hcloud.Location{Name: "fsn1"},
	}
	if n.IsServer() || !n.Mesh {
		order.Networks = []*hcloud.Network{w.network}
	}
	created, _, err := w.Console.Server.Create(t.Context(), order)
	require.NoError(t, err)
	require.NoError(t, w.Console.Action.WaitFor(t.Context(), append(created.NextActions, created.Action)...))
	s.Server, _ = w.Server(created.Server.ID)
	s.node = n
	eventually(t, func(t *assert.CollectT) {
		_, err := s.run("true", nil)
		require.NoError(t, err)
	})
	return s
}

func eventually(t testing.TB, check func(*assert.CollectT)) {
	t.Helper()
	require.EventuallyWithT(t, check, 2*time.Minute, 50*time.Millisecond)
}

func (s *testServer) dial(ctx context.Context, port uint16) (net.Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	return s.world.Dial(ctx, netip.Addr{}, netip.AddrPortFrom(s.PublicIP, port))
}

func (s *testServer) run(command string, stdin []byte) (string, error) {
	conn, err := s.dial(context.Background(), sshPort)
	if err != nil {
		return "", err
	}
	defer conn.Close()
	secured, channels, requests, err := ssh.NewClientConn(conn, "", &ssh.ClientConfig{
		User: "root", Auth: []ssh.AuthMethod{ssh.PublicKeys(s.world.login.signer)}, HostKeyCallback: ssh.FixedHostKey(s.hostKey.signer.PublicKey()),
	})
	if err != nil {
		return "", err
	}
	session, err := ssh.NewClient(secured, channels, requests).NewSession()
	if err != nil {
		return "", err
	}
	var stderr strings.Builder
	session.Stdin, session.Stderr = bytes.NewReader(stdin), &stderr
	output, err := session.Output(command)
	if err != nil {
		return "", fmt.Errorf("%s%w", stderr.String(), err)
	}
	return string(output), nil
}

func (s *testServer) must(t testing.TB, command string) string {
	t.Helper()
	output, err := s.run(command, nil)
	require.NoError(t, err)
	return output
}

func (s *testServer) archive(t testing.TB, h tmpl.Handover) []byte {
	h.Server, h.Mesh, h.AgentPassword = s.node.IsServer(), s.node.Mesh, agentPassword
	h.ProviderID, h.PublicIP, h.PrivateIP, h.PrivateRange = fmt.Sprintf("hcloud://%d", s.ID), s.PublicIP, s.PrivateIP, s.NetworkRange
	var archive bytes.Buffer
	require.NoError(t, h.WriteArchive(&archive))
	return archive.Bytes()
}

func (s *testServer) handOver(t testing.TB, h tmpl.Handover) *testServer {
	t.Helper()
	lasting := newKey(t)
	h.HostKey = lasting.KeyPair
	_, err := s.run("lotse-node receive", s.archive(t, h))
	require.NoError(t, err)
	s.hostKey = lasting
	return s
}

func (s *testServer) awaitError(t testing.TB, cause string) {
	t.Helper()
	eventually(t, func(t *assert.CollectT) {
		log, err := s.run("lotse-node log", nil)
		require.NoError(t, err)
		_, failure, _ := strings.Cut(log, "\nERROR: ")
		assert.Contains(t, failure, cause)
	})
}

func (s *testServer) joinURL() string {
	if s.node.Mesh {
		return "https://" + s.PublicIP.String() + ":6443"
	}
	return "https://" + s.PrivateIP.String() + ":6443"
}

// join orders a server and hands it the right token for its role.
func (w *world) join(t testing.TB, n tmpl.Node, through *testServer) *testServer {
	t.Helper()
	token := "K10" + k3s.CAHash(w.admin.CAData) + "::node:" + agentPassword
	if n.IsServer() {
		token = "K10" + k3s.CAHash(w.admin.CAData) + "::server:" + serverPassword
	}
	return w.order(t, n).handOver(t, tmpl.Handover{JoinURL: through.joinURL(), Token: token})
}

// found returns once the seed is applied, with the world connected to the new cluster.
func (w *world) found(t testing.TB, n tmpl.Node, h tmpl.Handover) *testServer {
	t.Helper()
	h.Founder, h.Token = true, serverPassword
	s := w.order(t, n).handOver(t, h)
	eventually(t, func(t *assert.CollectT) {
		_, err := s.run("lotse-node ready", nil)
		log, _ := s.run("lotse-node log", nil)
		require.NoError(t, err, log)
	})
	w.connect(t, s)
	return s
}

// connect makes the world use one server's API, from outside.
func (w *world) connect(t testing.TB, s *testServer) {
	var err error
	w.admin, err = clientcmd.RESTConfigFromKubeConfig([]byte(s.must(t, "lotse-node kubeconfig")))
	require.NoError(t, err)
	w.admin.Dial = func(ctx context.Context, _, _ string) (net.Conn, error) { return s.dial(ctx, supervisorPort) }
	w.kube, err = control.NewClient(w.admin)
	require.NoError(t, err)
}

func (w *world) apply(t testing.TB, manifest string) {
	t.Helper()
	eventually(t, func(c *assert.CollectT) {
		require.NoError(c, k3s.Apply(t.Context(), w.admin, "test", []byte(manifest)))
	})
}

func (w *world) awaitNode(t testing.TB, name string, holds func(*corev1.Node) bool) (node *corev1.Node) {
	t.Helper()
	eventually(t, func(c *assert.CollectT) {
		var err error
		node, err = w.kube.Core.Nodes().Get(t.Context(), name, metav1.GetOptions{})
		require.NoError(c, err)
		assert.True(c, holds(node), "%v\n%v\n%v", node.Annotations, node.Spec.Taints, node.Status.Conditions)
	})
	return node
}

func (w *world) awaitPod(t testing.TB, name string, holds func(*corev1.Pod) bool) {
	t.Helper()
	eventually(t, func(c *assert.CollectT) {
		pod, err := w.kube.Core.Pods("default").Get(t.Context(), name, metav1.GetOptions{})
		require.NoError(c, err)
		assert.True(c, holds(pod), "%v", pod.Status)
	})
}

// members asks a server for the names of the nodes that are etcd members.
func (s *testServer) members(t testing.TB) (names []string) {
	dial := func(ctx context.Context, _, _ string) (net.Conn, error) { return s.dial(ctx, supervisorPort) }
	client, err := k3s.Connect(t.Context(), s.joinURL(), k3s.Server, k3s.Token{Password: serverPassword}, dial)
	require.NoError(t, err)
	var info k3s.Info
	require.NoError(t, client.Get(t.Context(), "/db/info", &info))
	for _, m := range info.Members {
		names = append(names, m.NodeName())
	}
	return names
}

func (w *world) powerOn(t testing.TB, s *testServer) {
	action, _, err := w.Console.Server.Poweron(t.Context(), &hcloud.Server{ID: s.ID})
	require.NoError(t, err)
	require.NoError(t, w.Console.Action.WaitFor(t.Context(), action))
}

// seed installs the add-ons as Lotse does.
func (w *world) seed() [][]byte {
	return [][]byte{fmt.Appendf(nil, `---
{apiVersion: v1, kind: Secret, metadata: {name: hcloud, namespace: kube-system}, stringData: {token: %q, network: "%d"}}
---
apiVersion: helm.cattle.io/v1
kind: HelmChart
metadata: {name: ccm, namespace: kube-system}
spec: {repo: "https://charts.hetzner.cloud", chart: hcloud-cloud-controller-manager, bootstrap: true, valuesContent: "networking: {enabled: true}"}
---
apiVersion: helm.cattle.io/v1
kind: HelmChart
metadata: {name: csi, namespace: kube-system}
spec: {repo: "https://charts.hetzner.cloud", chart: hcloud-csi}
`, w.Token, w.network.ID)}
}

func content(text string) *io.SectionReader {
	return io.NewSectionReader(strings.NewReader(text), 0, int64(len(text)))
}
