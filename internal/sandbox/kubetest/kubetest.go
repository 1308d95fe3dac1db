// Package kubetest gives a test a real Kubernetes API with Lotse's manifests
// installed. Nothing else runs: no controller, scheduler or kubelet.
package kubetest

import (
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/keyutil"

	"github.com/lotse-k8s/lotse/internal/sandbox/kubebin"
)

// API is a running API server.
type API struct {
	// Admin may do anything. Agent may do what the shipped RBAC allows the agent.
	Admin, Agent *rest.Config

	programs, dir string
}

const tokens = `admin,admin,1,system:masters
agent,system:serviceaccount:kube-system:lotse-agent,2,system:serviceaccounts
`

// Start returns once Clusters are served. The servers end with the test.
func Start(t testing.TB) *API {
	t.Helper()
	if runtime.GOOS != "linux" {
		t.Skip("the Kubernetes servers run on Linux only")
	}
	programs, err := kubebin.ControlPlane(t.Context(), io.Discard)
	require.NoError(t, err)
	api := &API{programs: programs, dir: t.TempDir()}
	key, err := keyutil.MakeEllipticPrivateKeyPEM()
	require.NoError(t, err)
	require.NoError(t, os.WriteFile(filepath.Join(api.dir, "accounts.key"), key, 0o600))
	require.NoError(t, os.WriteFile(filepath.Join(api.dir, "tokens.csv"), []byte(tokens), 0o600))

	ports := freePorts(t, 3)
	etcd, host := "http://127.0.0.1:"+ports[0], "https://127.0.0.1:"+ports[2]
	api.start(t, "etcd", "--listen-client-urls="+etcd, "--advertise-client-urls="+etcd,
		"--listen-peer-urls=http://127.0.0.1:"+ports[1], "--unsafe-no-fsync")
	api.start(t, "kube-apiserver", "--etcd-servers="+etcd, "--cert-dir=.", "--secure-port="+ports[2],
		"--bind-address=127.0.0.1", "--advertise-address=127.0.0.1", "--endpoint-reconciler-type=none",
		"--token-auth-file=tokens.csv", "--authorization-mode=RBAC", "--service-cluster-ip-range=10.43.0.0/16",
		"--service-account-key-file=accounts.key", "--service-account-signing-key-file=accounts.key", "--service-account-issuer="+host,
		// Both count on a controller.
		"--disable-admission-plugins=ServiceAccount,TaintNodesByCondition")
	trust := rest.TLSClientConfig{CAFile: filepath.Join(api.dir, "apiserver.crt")}
	api.Admin = &rest.Config{Host: host, BearerToken: "admin", TLSClientConfig: trust, QPS: -1}
	api.Agent = &rest.Config{Host: host, BearerToken: "agent", TLSClientConfig: trust, QPS: -1}

	api.await(t, "get", "--raw=/readyz")
	_, err = api.Kubectl("", "apply", "-k", manifestsDir(t))
	require.NoError(t, err)
	api.await(t, "get", "clusters")
	return api
}

// Kubectl runs kubectl as the administrator, and returns all that it printed.
func (api *API) Kubectl(stdin string, args ...string) (string, error) {
	command := exec.Command(filepath.Join(api.programs, "kubectl"), append([]string{
		"--kubeconfig=" + os.DevNull, "--cache-dir=" + filepath.Join(api.dir, "cache"),
		"--server=" + api.Admin.Host, "--token=" + api.Admin.BearerToken, "--certificate-authority=" + api.Admin.CAFile,
	}, args...)...)
	command.Stdin = strings.NewReader(stdin)
	output, err := command.CombinedOutput()
	if err != nil {
		err = fmt.Errorf("kubectl %s: %w: %s", strings.Join(args, " "), err, output)
	}
	return string(output), err
}

// Apply is `kubectl apply` of YAML text.
func (api *API) Apply(t testing.TB, manifest string) {
	t.Helper()
	_, err := api.Kubectl(manifest, "apply", "-f", "-")
	require.NoError(t, err)
}

func (api *API) await(t testing.TB, args ...string) {
	t.Helper()
	require.EventuallyWithT(t, func(c *assert.CollectT) {
		_, err := api.Kubectl("", args...)
		assert.NoError(c, err)
	}, 90*time.Second, 500*time.Millisecond)
}

func (api *API) start(t testing.TB, program string, args ...string) {
	t.Helper()
	var log strings.Builder
	command := exec.Command(filepath.Join(api.programs, program), args...)
	command.Dir, command.Stderr = api.dir, &log
	require.NoError(t, command.Start())
	t.Cleanup(func() {
		_ = command.Process.Kill()
		if _ = command.Wait(); command.ProcessState.Exited() {
			t.Errorf("%s ended by itself:\n%s", program, &log)
		}
	})
}

// manifestsDir is absolute, because kubectl takes a path that does not exist for a URL.
func manifestsDir(t testing.TB) string {
	goMod, err := exec.Command("go", "env", "GOMOD").Output()
	require.NoError(t, err)
	dir := filepath.Join(filepath.Dir(strings.TrimSpace(string(goMod))), "manifests")
	require.DirExists(t, dir)
	return dir
}

func freePorts(t testing.TB, count int) []string {
	ports := make([]string, count)
	for i := range ports {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		require.NoError(t, err)
		defer listener.Close()
		_, ports[i], _ = net.SplitHostPort(listener.Addr().String())
	}
	return ports
}
