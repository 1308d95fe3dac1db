package externalgrpc

import (
	"bytes"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"net"
	"net/http"
	"time"
)

// SecretName is the Secret in kube-system that holds the [Credentials]. Without it nothing listens.
const SecretName = "lotse-externalgrpc"

// Credentials are a Secret's data: the server's tls.crt and tls.key, and in ca.crt
// the authority whose client certificates may resize the sets.
type Credentials map[string][]byte

// tlsConfig always demands a client certificate: the protocol has no other authentication.
func (c Credentials) tlsConfig() (*tls.Config, error) {
	pair, err := tls.X509KeyPair(c["tls.crt"], c["tls.key"])
	if err != nil {
		return nil, fmt.Errorf("the Secret %s needs a server certificate in tls.crt and its key in tls.key: %w", SecretName, err)
	}
	clients := x509.NewCertPool()
	if !clients.AppendCertsFromPEM(c["ca.crt"]) {
		return nil, fmt.Errorf("the Secret %s needs in ca.crt the certificate of the authority that signs cluster-autoscaler's", SecretName)
	}
	return &tls.Config{
		MinVersion:   tls.VersionTLS13,
		Certificates: []tls.Certificate{pair},
		ClientAuth:   tls.RequireAndVerifyClientCert,
		ClientCAs:    clients,
	}, nil
}

// Server serves a Provider while it has credentials. It is for one goroutine.
type Server struct {
	Provider *Provider
	Listen   func() (net.Listener, error)
	Log      *slog.Logger

	inUse Credentials
	stop  func()
}

// Use starts serving with the credentials. A change closes every connection,
// so that a client which the new authority does not know is out at once.
func (s *Server) Use(credentials Credentials) error {
	if s.stop != nil && maps.EqualFunc(credentials, s.inUse, bytes.Equal) {
		return nil
	}
	s.Stop()
	config, err := credentials.tlsConfig()
	if err != nil {
		return err
	}
	listener, err := s.Listen()
	if err != nil {
		return err
	}
	s.Log.Info("serving cluster-autoscaler's externalgrpc provider", "listen", listener.Addr().String())
	s.inUse, s.stop = credentials, s.serve(listener, config)
	return nil
}

// Stop closes the listener and every connection, if there are any.
func (s *Server) Stop() {
	if s.stop != nil {
		s.stop()
		s.stop = nil
	}
}

func (s *Server) serve(listener net.Listener, config *tls.Config) (stop func()) {
	server := &http.Server{
		Handler:           s.Provider.calls(),
		TLSConfig:         config,
		ReadHeaderTimeout: 10 * time.Second,
		ErrorLog:          slog.NewLogLogger(s.Log.Handler(), slog.LevelWarn),
	}
	done := make(chan struct{})
	go func() {
		defer close(done)
		if err := server.ServeTLS(listener, "", ""); !errors.Is(err, http.ErrServerClosed) {
			s.Log.Error("the externalgrpc provider has stopped", "error", err)
		}
	}()
	return func() {
		server.Close()
		<-done
	}
}
