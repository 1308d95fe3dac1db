package actions

import (
	"context"
	"encoding/pem"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lotse-k8s/lotse/model"
)

func TestEtcdMembersAreAskedOnlyOfAServerWithTheClustersCA(t *testing.T) {
	config := sshConfig(t)
	var asked atomic.Int32
	supervisor := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		asked.Add(1)
		user, password, _ := r.BasicAuth()
		assert.Equal(t, []string{"/db/info", "server", config.Key.ServerPassword()}, []string{r.URL.Path, user, password})
		_, _ = io.WriteString(w, `{"members":[{"ID":18446744073709551615,"name":"a-1f","peerURLs":["https://10.0.0.2:2380"]},
			{"ID":2,"peerURLs":["https://10.0.0.3:2380"],"isLearner":true}]}`)
	}))
	supervisor.Config.ErrorLog = log.New(io.Discard, "", 0)
	supervisor.StartTLS()
	defer supervisor.Close()
	ask := func() ([]model.Member, error) {
		s := NewSSH(config)
		s.dial = func(ctx context.Context, network, _ string) (net.Conn, error) {
			return new(net.Dialer).DialContext(ctx, network, supervisor.Listener.Addr().String())
		}
		return s.EtcdMembers(t.Context(), model.Host{Name: "a", PrivateIP: "127.0.0.1"})
	}

	_, err := ask()
	require.Error(t, err)
	require.Zero(t, asked.Load())

	config.ClusterCA = pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: supervisor.Certificate().Raw})
	members, err := ask()
	require.NoError(t, err)
	assert.Equal(t, []model.Member{{Name: "a-1f", Address: "10.0.0.2"}, {Address: "10.0.0.3", Learner: true}}, members)
}
