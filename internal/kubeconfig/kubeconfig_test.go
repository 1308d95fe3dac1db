package kubeconfig

import (
	"net/url"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/client-go/tools/clientcmd/api"
	"k8s.io/client-go/util/cert"
)

const ofK3s = `
current-context: default
contexts: [{name: default, context: {cluster: default, user: default}}]
clusters: [{name: default, cluster: {server: "https://127.0.0.1:6443", certificate-authority-data: Y2E=}}]
users: [{name: default, user: {client-key-data: a2V5, exec: {command: /bin/false}}}]
`

const ofUser = `
current-context: work
contexts: [{name: work, context: {cluster: eks, user: ada}}]
clusters: [{name: eks, cluster: {server: "https://127.0.0.9", certificate-authority: ca.pem}}]
users: [{name: ada, user: {token: of-ada}}]
`

func named(t *testing.T, name string) *api.Config {
	t.Helper()
	config, err := FromK3s([]byte(ofK3s), name, "https://127.0.0.2:6443", &url.URL{Scheme: "socks5", Host: "127.0.0.1:1080"})
	require.NoError(t, err)
	return config
}

func usersFile(t *testing.T) Files {
	t.Helper()
	path := filepath.Join(t.TempDir(), "config")
	require.NoError(t, os.WriteFile(path, []byte(ofUser), 0o600))
	return Files{path}
}

func load(t *testing.T, files Files) *api.Config {
	t.Helper()
	config, err := files.Load()
	require.NoError(t, err)
	return config
}

func TestOnlyCertificatesAreTakenFromTheServer(t *testing.T) {
	config := named(t, "prod")
	assert.Equal(t, &api.AuthInfo{ClientKeyData: []byte("key")}, config.AuthInfos["lotse-prod"])
	assert.Equal(t, &api.Cluster{Server: "https://127.0.0.2:6443", CertificateAuthorityData: []byte("ca"), ProxyURL: "socks5://127.0.0.1:1080"},
		config.Clusters["lotse-prod"])
}

func TestExpiryIsThatOfTheClientCertificate(t *testing.T) {
	config := named(t, "prod")
	assert.Zero(t, Expiry(config))
	chain, _, err := cert.GenerateSelfSignedCertKey("admin", nil, nil) // It lasts a year.
	require.NoError(t, err)
	config.AuthInfos["lotse-prod"].ClientCertificateData = chain
	assert.WithinDuration(t, time.Now().AddDate(0, 0, 365), Expiry(config), 24*time.Hour)
}

func TestMergeAndRemoveLeaveTheUsersEntries(t *testing.T) {
	files := usersFile(t)
	want := load(t, files)
	require.NoError(t, files.Merge(named(t, "prod")))
	assert.Equal(t, "prod", load(t, files).CurrentContext)
	assert.Equal(t, []string{"prod"}, Contexts(load(t, files)))

	require.NoError(t, files.Remove("prod"))
	require.NoError(t, files.Remove("work"))
	want.CurrentContext = ""
	assert.Equal(t, want, load(t, files))
}

func TestSomeoneElsesContextIsNotOverwritten(t *testing.T) {
	files := append(Files{filepath.Join(t.TempDir(), "first")}, usersFile(t)...)
	require.ErrorContains(t, files.Merge(named(t, "work")), "leads to another cluster")
	assert.NoFileExists(t, files[0])
}

func TestMergeWritesThroughALinkForTheOwnerAlone(t *testing.T) {
	target := usersFile(t)
	link := filepath.Join(t.TempDir(), "link")
	require.NoError(t, os.Symlink(target[0], link))
	require.NoError(t, Files{link}.Merge(named(t, "prod")))
	assert.Equal(t, "prod", load(t, target).CurrentContext)
	info, err := os.Stat(link)
	require.NoError(t, err)
	assert.Equal(t, os.FileMode(0o600), info.Mode().Perm())
}
