package scalertest

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

const serverName = "lotse-externalgrpc.kube-system.svc"

// Authority has signed a certificate for the server and one for the client.
type Authority struct {
	// Secret is the data of the server's Secret.
	Secret map[string][]byte
	roots  *x509.CertPool
	client tls.Certificate
}

// NewAuthority makes new keys.
func NewAuthority(t testing.TB) *Authority {
	root := issue(t, &x509.Certificate{Subject: pkix.Name{CommonName: "root"}, IsCA: true, BasicConstraintsValid: true}, nil)
	server := issue(t, &x509.Certificate{DNSNames: []string{serverName}}, &root)
	key, err := x509.MarshalPKCS8PrivateKey(server.PrivateKey)
	require.NoError(t, err)
	a := &Authority{
		roots:  x509.NewCertPool(),
		client: issue(t, &x509.Certificate{Subject: pkix.Name{CommonName: "cluster-autoscaler"}}, &root),
		Secret: map[string][]byte{
			"ca.crt":  pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: root.Leaf.Raw}),
			"tls.crt": pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Leaf.Raw}),
			"tls.key": pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key}),
		},
	}
	a.roots.AddCert(root.Leaf)
	return a
}

// Credentials returns the client's side.
func (a *Authority) Credentials() *tls.Config {
	return &tls.Config{ServerName: serverName, RootCAs: a.roots, Certificates: []tls.Certificate{a.client}}
}

func issue(t testing.TB, template *x509.Certificate, issuer *tls.Certificate) tls.Certificate {
	public, private, err := ed25519.GenerateKey(rand.Reader)
	require.NoError(t, err)
	if issuer == nil {
		issuer = &tls.Certificate{Leaf: template, PrivateKey: private}
	}
	template.NotAfter = time.Now().Add(time.Hour)
	der, err := x509.CreateCertificate(rand.Reader, template, issuer.Leaf, public, issuer.PrivateKey)
	require.NoError(t, err)
	leaf, err := x509.ParseCertificate(der)
	require.NoError(t, err)
	return tls.Certificate{Certificate: [][]byte{der}, PrivateKey: private, Leaf: leaf}
}
