package k3s

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"fmt"
	"net"
	"time"

	"k8s.io/client-go/util/cert"
	"k8s.io/client-go/util/keyutil"
)

const leafLifetime = 365 * 24 * time.Hour

// KeyPair is a certificate and its private key, both in PEM.
type KeyPair struct {
	Cert, Key []byte
}

// NewCA makes a self-signed authority that lasts ten years.
func NewCA(name string) (KeyPair, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return KeyPair{}, err
	}
	ca, err := cert.NewSelfSignedCACert(cert.Config{
		CommonName: fmt.Sprintf("%s-ca@%d", name, time.Now().Unix()),
		NotBefore:  time.Now().Add(-time.Hour),
	}, key)
	if err != nil {
		return KeyPair{}, err
	}
	return encodePair(ca.Raw, key)
}

// IssueClient signs a certificate that identifies a user and its groups.
func (ca KeyPair) IssueClient(user string, groups ...string) (KeyPair, error) {
	return ca.issue(&x509.Certificate{
		Subject:     pkix.Name{CommonName: user, Organization: groups},
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth},
	})
}

// IssueServer signs a certificate for names and addresses. It also serves as a client's, as etcd's peers need.
func (ca KeyPair) IssueServer(name string, sans ...string) (KeyPair, error) {
	leaf := &x509.Certificate{
		Subject:     pkix.Name{CommonName: name},
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth, x509.ExtKeyUsageClientAuth},
	}
	for _, san := range sans {
		if ip := net.ParseIP(san); ip != nil {
			leaf.IPAddresses = append(leaf.IPAddresses, ip)
		} else {
			leaf.DNSNames = append(leaf.DNSNames, san)
		}
	}
	return ca.issue(leaf)
}

func (ca KeyPair) issue(leaf *x509.Certificate) (KeyPair, error) {
	signer, err := ca.TLS()
	if err != nil {
		return KeyPair{}, fmt.Errorf("load CA: %w", err)
	}
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return KeyPair{}, err
	}
	leaf.NotBefore, leaf.NotAfter = signer.Leaf.NotBefore, time.Now().Add(leafLifetime)
	leaf.KeyUsage = x509.KeyUsageDigitalSignature
	der, err := x509.CreateCertificate(rand.Reader, leaf, signer.Leaf, key.Public(), signer.PrivateKey)
	if err != nil {
		return KeyPair{}, err
	}
	return encodePair(der, key)
}

func encodePair(der []byte, key crypto.PrivateKey) (KeyPair, error) {
	certPEM, err := cert.EncodeCertificates(&x509.Certificate{Raw: der})
	if err != nil {
		return KeyPair{}, err
	}
	keyPEM, err := keyutil.MarshalPrivateKeyToPEM(key)
	return KeyPair{Cert: certPEM, Key: keyPEM}, err
}

// TLS returns the pair as crypto/tls takes it.
func (p KeyPair) TLS() (tls.Certificate, error) { return tls.X509KeyPair(p.Cert, p.Key) }

// Pool returns a pool that trusts only this certificate.
func (p KeyPair) Pool() *x509.CertPool {
	pool := x509.NewCertPool()
	pool.AppendCertsFromPEM(p.Cert)
	return pool
}
