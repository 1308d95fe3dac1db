package actions

import (
	"io"
	"net/http"
	"net/http/httptest"
	"path"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	kuberest "k8s.io/client-go/rest"
)

func TestOnlyASecretInDoubtIsAskedAbout(t *testing.T) {
	const ingress = `{"metadata": {"namespace": "web"}, "spec": {"tls": [{"secretName": "issued"}, {"secretName": "own"}, {"secretName": "missing"}]}}`
	answers := map[string]string{
		"certificates": `{"items": [{"metadata": {"namespace": "web", "name": "issued", "labels": {"app.kubernetes.io/managed-by": "lotse-agent"}},
			"spec": {"secretName": "issued"}, "status": {"renewalTime": "2027-01-01T00:00:00Z", "conditions": [{"type": "Ready", "status": "True"}]}},
			{"metadata": {"namespace": "web", "name": "own", "labels": {"app.kubernetes.io/managed-by": "lotse-agent"}}, "spec": {"secretName": "own"}}]}`,
		"ingresses": `{"items": [` + ingress + `,` + ingress + `]}`,
		"own":       `{}`,
	}
	asked := make(chan string, 10)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		name := path.Base(r.URL.Path)
		if asked <- name; answers[name] == "" {
			w.WriteHeader(http.StatusNotFound)
		}
		_, _ = io.WriteString(w, answers[name])
	}))
	defer server.Close()

	r := &reader{ctx: t.Context(), client: corev1client.NewForConfigOrDie(&kuberest.Config{Host: server.URL}).RESTClient()}
	sites := readSites(r, readCertificates(r))
	require.NoError(t, r.err)
	require.Len(t, sites, 6)
	for _, site := range sites {
		assert.Equal(t, site.SecretName == "own", site.OwnSecret, site.SecretName)
	}
	assert.Len(t, asked, 4, "the two lists, and each of two Secrets once")
}

func TestIngressesAreReadBeforeCertManagerIsThereIfAnIssuerIsWanted(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if path.Base(r.URL.Path) != "ingresses" {
			http.NotFound(w, r)
			return
		}
		_, _ = io.WriteString(w, `{"items": [{"metadata": {"namespace": "web"}, "spec": {"tls": [{"secretName": "blog"}]}}]}`)
	}))
	defer server.Close()
	k, err := NewKube(&kuberest.Config{Host: server.URL})
	require.NoError(t, err)

	for wanted, sites := range map[bool]int{false: 0, true: 1} {
		seen, err := k.ReadIngress(t.Context(), wanted)
		require.NoError(t, err)
		assert.Len(t, seen.Sites, sites)
	}
}
