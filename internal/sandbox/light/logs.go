package light

import (
	"context"
	"crypto/tls"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"time"

	"github.com/lotse-k8s/lotse/internal/sandbox/control"
)

// serveLogs opens the one route of kubelet's API that light servers have, for `kubectl logs`.
// It lasts as long as the power, and admits only the API server.
func (n *node) serveLogs() error {
	h, keys := n.host, n.cluster.plane.bootstrap
	if h.logsPort != 0 {
		return nil
	}
	pair, err := keys.ServerCA.IssueServer(n.name, n.ip)
	if err != nil {
		return err
	}
	certificate, err := pair.TLS()
	if err != nil {
		return err
	}
	listener, err := tls.Listen("tcp", net.JoinHostPort(n.ip, "0"), &tls.Config{
		Certificates: []tls.Certificate{certificate}, ClientCAs: keys.ServerCA.Pool(), ClientAuth: tls.RequireAndVerifyClientCert,
	})
	if err != nil {
		return err
	}
	mux := http.NewServeMux()
	mux.HandleFunc("GET /containerLogs/{namespace}/{pod}/{container}", h.sendLog)
	server := &http.Server{Handler: mux, ReadHeaderTimeout: time.Minute}
	context.AfterFunc(h.ctx, func() { server.Close() })
	h.tasks.Go(func() { _ = server.Serve(listener) })
	h.logsPort = int32(listener.Addr().(*net.TCPAddr).Port)
	return nil
}

func (h *host) sendLog(w http.ResponseWriter, r *http.Request) {
	log, err := os.Open(h.podLog(filepath.Base(r.PathValue("pod"))))
	if err != nil {
		return // a pod that runs no process has said nothing
	}
	defer log.Close()
	if lines, err := strconv.Atoi(r.FormValue("tailLines")); err == nil {
		if text, _ := io.ReadAll(log); lines > 0 && len(text) > 0 {
			_ = printLine(w, tail(string(text), lines))
		}
	}
	for {
		if _, err := io.Copy(w, log); err != nil || r.FormValue("follow") != "true" {
			return
		}
		if http.NewResponseController(w).Flush() != nil || !control.Sleep(r.Context(), pollInterval) {
			return
		}
	}
}
