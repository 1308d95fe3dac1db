package k3s

import (
	"crypto/tls"
	"crypto/x509"
	"net/http"
	"net/http/httputil"
	"net/url"
	"time"
)

const (
	proxyUser   = "system:auth-proxy"
	userHeader  = "X-Remote-User"
	groupHeader = "X-Remote-Group"
)

// apiProxy passes requests on to kube-apiserver. TLS ends here, so a caller
// with a client certificate is named in headers that the API server believes.
// All other callers go through a connection that carries no such trust.
type apiProxy struct {
	clientCAs         *x509.CertPool
	vouched, ordinary http.Handler
}

func newAPIProxy(b *Bootstrap, address string) (*apiProxy, error) {
	pair, err := b.RequestHeaderCA.IssueClient(proxyUser)
	if err != nil {
		return nil, err
	}
	certificate, err := pair.TLS()
	if err != nil {
		return nil, err
	}
	return &apiProxy{
		clientCAs: b.ClientCA.Pool(),
		vouched:   reverseProxy(b, address, certificate),
		ordinary:  reverseProxy(b, address),
	}, nil
}

func reverseProxy(b *Bootstrap, address string, identity ...tls.Certificate) http.Handler {
	return &httputil.ReverseProxy{
		Rewrite:       func(r *httputil.ProxyRequest) { r.SetURL(&url.URL{Scheme: "https", Host: address}) },
		FlushInterval: -1, // for watches
		Transport: &http.Transport{ // HTTP/1.1, so that exec and port-forward can upgrade
			TLSClientConfig:     &tls.Config{RootCAs: b.ServerCA.Pool(), ServerName: "kubernetes", Certificates: identity},
			MaxIdleConnsPerHost: 64,
			IdleConnTimeout:     30 * time.Second,
			DisableCompression:  true,
		},
		ErrorLog: quiet,
		ErrorHandler: func(w http.ResponseWriter, _ *http.Request, _ error) {
			http.Error(w, "apiserver not ready", http.StatusServiceUnavailable)
		},
	}
}

func (p *apiProxy) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	r.Header.Del(userHeader)
	r.Header.Del(groupHeader)
	if len(r.TLS.PeerCertificates) == 0 {
		p.ordinary.ServeHTTP(w, r)
		return
	}
	caller := r.TLS.PeerCertificates[0]
	if _, err := caller.Verify(x509.VerifyOptions{Roots: p.clientCAs, KeyUsages: []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth}}); err != nil {
		p.ordinary.ServeHTTP(w, r)
		return
	}
	r.Header.Set(userHeader, caller.Subject.CommonName)
	r.Header[groupHeader] = caller.Subject.Organization
	p.vouched.ServeHTTP(w, r)
}
