package k3s

import (
	"bytes"
	"net"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func newBootstrap(t *testing.T) *Bootstrap {
	config, err := read(Server, "secrets-encryption: true")
	require.NoError(t, err)
	b, err := NewBootstrap(config)
	require.NoError(t, err)
	return b
}

func serve(t *testing.T, s *Supervisor) (url string) {
	server, err := s.HTTPServer()
	require.NoError(t, err)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	go func() { _ = server.ServeTLS(listener, "", "") }()
	t.Cleanup(func() { server.Close() })
	return "https://" + listener.Addr().String()
}

func call(t *testing.T, url string, role Role, text, path string) error {
	token, err := ParseToken(text)
	if err != nil {
		return err
	}
	client, err := Connect(t.Context(), url, role, token, nil)
	if err != nil {
		return err
	}
	return client.Get(t.Context(), path, new(any))
}

func TestEachTokenReachesOnlyWhatItsRoleNeeds(t *testing.T) {
	b := newBootstrap(t)
	url := serve(t, &Supervisor{Bootstrap: b, SANs: []string{"127.0.0.1"}, ServerPassword: "big", AgentPassword: "small"})
	pin, trimmed := "K10"+CAHash(b.ServerCA.Cert), "K10"+CAHash(bytes.TrimSpace(b.ServerCA.Cert))
	for _, test := range []struct {
		role               Role
		token, path, cause string
	}{
		{Server, pin + "::server:big", BootstrapPath, ""},
		{Server, "big", BootstrapPath, ""},
		{Agent, pin + "::server:big", ConfigPath, ""},
		{Agent, pin + "::node:small", ConfigPath, ""},
		{Agent, pin + "::node:small", BootstrapPath, "403"},
		{Server, "small", BootstrapPath, "401"},
		{Agent, trimmed + "::node:small", ConfigPath, "CA hash does not match"},
		{Agent, "K10short::node:small", ConfigPath, "must be in format"},
		{Agent, "", ConfigPath, "must not be empty"},
	} {
		err := call(t, url, test.role, test.token, test.path)
		if test.cause == "" {
			assert.NoError(t, err, "%+v", test)
		} else {
			assert.ErrorContains(t, err, test.cause, "%+v", test)
		}
	}
}

func TestAnAddressOutsideTheCertificateIsRefused(t *testing.T) {
	url := serve(t, &Supervisor{Bootstrap: newBootstrap(t), SANs: []string{"127.0.0.9"}, ServerPassword: "big"})
	assert.ErrorContains(t, call(t, url, Server, "big", ConfigPath), "valid for 127.0.0.9, not 127.0.0.1")
}

func TestOnlyTheServerTokenOpensTheSealedKeys(t *testing.T) {
	b := newBootstrap(t)
	sealed, err := b.Seal("big")
	require.NoError(t, err)
	opened, err := Unseal(sealed, "big")
	require.NoError(t, err)
	assert.Equal(t, b, opened)
	_, err = Unseal(sealed, "small")
	assert.ErrorIs(t, err, ErrWrongToken)
}
