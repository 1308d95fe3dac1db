package sandbox

import (
	"crypto/tls"
	"encoding/pem"
	"net"

	"k8s.io/client-go/util/cert"
)

// withTLS serves a new certificate for the loopback address, and returns the CA that signed it.
func withTLS(listener net.Listener) (_ net.Listener, ca []byte, err error) {
	chain, key, err := cert.GenerateSelfSignedCertKey("127.0.0.1", nil, nil)
	if err != nil {
		return nil, nil, err
	}
	certificate, err := tls.X509KeyPair(chain, key)
	if err != nil {
		return nil, nil, err
	}
	_, ca = pem.Decode(chain) // the CA follows the leaf
	return tls.NewListener(listener, &tls.Config{Certificates: []tls.Certificate{certificate}}), ca, nil
}
