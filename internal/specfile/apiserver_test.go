//go:build linux

package specfile

import (
	"encoding/json"
	"errors"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/keyutil"
	"sigs.k8s.io/yaml"

	"github.com/lotse-k8s/lotse/internal/clusters"
	"github.com/lotse-k8s/lotse/internal/sandbox/kubebin"
)

func TestTheAPIServerAgreesWithTheCLI(t *testing.T) {
	api := startAPIServer(t)

	for _, r := range rules {
		t.Run(r.name, func(t *testing.T) {
			messages := api.tryCreate(t, []byte(r.file()))
			if r.field == "" {
				require.Empty(t, messages)
				return
			}
			require.Len(t, messages, 1)
			assert.Contains(t, messages[0], r.field)
			assert.Contains(t, messages[0], r.fix)
		})
	}

	t.Run("examples apply, and read back the same", func(t *testing.T) {
		_, err := api.kubectl("", "apply", "-f", "../../examples")
		require.NoError(t, err)
		for _, path := range examples(t) {
			file, err := Read(path, nil)
			require.NoError(t, err)
			printed, err := api.kubectl("", "get", "cluster", file.Cluster.Name, "-o", "yaml", "--show-managed-fields")
			require.NoError(t, err)
			assert.Equal(t, withDefaults(file.Cluster), withDefaults(parse(t, printed)), path)

			filled := file.Cluster.DeepCopy()
			filled.Spec.SetDefaults()
			filled.Name = "new"
			encoded, err := json.Marshal(filled)
			require.NoError(t, err)
			assert.Empty(t, api.tryCreate(t, encoded), "%s as the CLI sends it", path)
		}
	})

	t.Run("the network is fixed", func(t *testing.T) {
		apply := func(spec string) error {
			_, err := api.kubectl(strings.Replace(rule{spec: spec}.file(), "prod", "fixed", 1), "apply", "-f", "-")
			return err
		}
		require.NoError(t, apply(sets(apiSet)))
		for _, change := range []string{"mode: mesh", "ipRange: 10.1.0.0/16", "podRange: 10.44.0.0/16", "serviceRange: 10.44.0.0/16"} {
			assert.ErrorContains(t, apply(with("network: {"+change+"}")), "put the old values back", change)
		}
		assert.NoError(t, apply(with("network: {podRange: 10.42.0.0/16}")), "spelling out a default changes nothing")
	})
}

type apiServer struct {
	programs, url string
	clusters      dynamic.ResourceInterface
}

func startAPIServer(t *testing.T) *apiServer {
	programs, err := kubebin.ControlPlane(t.Context(), io.Discard)
	require.NoError(t, err)
	dir := t.TempDir()
	key, err := keyutil.MakeEllipticPrivateKeyPEM()
	require.NoError(t, err)
	require.NoError(t, os.WriteFile(filepath.Join(dir, "key"), key, 0o600))
	require.NoError(t, os.WriteFile(filepath.Join(dir, "tokens"), []byte("test,admin,admin,system:masters"), 0o600))
	start := func(program string, args ...string) {
		command := exec.CommandContext(t.Context(), filepath.Join(programs, program), args...)
		command.Dir, command.SysProcAttr = dir, &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
		require.NoError(t, command.Start())
		t.Cleanup(func() { _ = command.Wait() })
	}
	etcd, port := "http://127.0.0.1:"+freePort(t), freePort(t)
	start("etcd", "--unsafe-no-fsync", "--listen-client-urls="+etcd, "--advertise-client-urls="+etcd, "--listen-peer-urls=http://127.0.0.1:0")
	start("kube-apiserver", "--etcd-servers="+etcd, "--secure-port="+port, "--cert-dir=.", "--token-auth-file=tokens",
		"--bind-address=127.0.0.1", "--advertise-address=127.0.0.1", "--endpoint-reconciler-type=none",
		"--service-account-key-file=key", "--service-account-signing-key-file=key", "--service-account-issuer=test")

	api := &apiServer{programs: programs, url: "https://127.0.0.1:" + port}
	client, err := dynamic.NewForConfig(&rest.Config{Host: api.url, BearerToken: "test", QPS: -1, TLSClientConfig: rest.TLSClientConfig{Insecure: true}})
	require.NoError(t, err)
	api.clusters = client.Resource(clusters.Resource)
	await := func(want func(error) bool) {
		require.Eventually(t, func() bool {
			_, err := api.clusters.List(t.Context(), metav1.ListOptions{})
			return want(err)
		}, 3*time.Minute, 100*time.Millisecond)
	}
	await(apierrors.IsNotFound)
	_, err = api.kubectl("", "create", "--validate=false", "-f", "../../manifests/crds")
	require.NoError(t, err)
	await(func(err error) bool { return err == nil })
	return api
}

func freePort(t *testing.T) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	defer listener.Close()
	return strings.TrimPrefix(listener.Addr().String(), "127.0.0.1:")
}

func (s *apiServer) kubectl(stdin string, args ...string) (string, error) {
	connection := []string{"--kubeconfig=" + os.DevNull, "--cache-dir=", "--server=" + s.url, "--token=test", "--insecure-skip-tls-verify"}
	command := exec.Command(filepath.Join(s.programs, "kubectl"), slices.Concat(connection, args)...)
	var stderr strings.Builder
	command.Stdin, command.Stderr = strings.NewReader(stdin), &stderr
	stdout, err := command.Output()
	if err != nil {
		return "", errors.Join(err, errors.New(stderr.String()))
	}
	return string(stdout), nil
}

// tryCreate sends what `kubectl apply --dry-run=server` would, and returns the messages about the file.
func (s *apiServer) tryCreate(t *testing.T, file []byte) (messages []string) {
	var object unstructured.Unstructured
	require.NoError(t, yaml.Unmarshal(file, &object))
	_, err := s.clusters.Create(t.Context(), &object, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}, FieldValidation: metav1.FieldValidationStrict})
	var refusal *apierrors.StatusError
	if err == nil {
		return nil
	} else if !errors.As(err, &refusal) || !apierrors.IsInvalid(err) {
		return []string{err.Error()}
	}
	for _, cause := range refusal.ErrStatus.Details.Causes {
		// Kubernetes adds this line to any fault that the schema itself finds.
		if !strings.Contains(cause.Message, "some validation rules were not checked") {
			messages = append(messages, cause.Field+": "+cause.Message)
		}
	}
	return messages
}
