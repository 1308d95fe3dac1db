package actions

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"path"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	kuberest "k8s.io/client-go/rest"
	"k8s.io/klog/v2"
	"k8s.io/klog/v2/textlogger"
)

type writeCounter struct{ atomic.Int64 }

func (c *writeCounter) Write(line []byte) (int, error) { c.Add(1); return len(line), nil }

func TestACommandSaysNothingOfAWatchThatBreaksOff(t *testing.T) {
	kinds := map[string]string{
		"nodes": "Node", "pods": "Pod", "persistentvolumes": "PersistentVolume", "services": "Service",
		"volumeattachments": "VolumeAttachment", "poddisruptionbudgets": "PodDisruptionBudget", "daemonsets": "DaemonSet",
	}
	var lists atomic.Int64
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		group, resource := path.Split(r.URL.Path)
		if r.URL.Query().Has("watch") {
			_, _ = io.WriteString(w, "broken off")
			return
		}
		if resource == "nodes" {
			lists.Add(1)
		}
		version := "v1"
		if name := path.Base(path.Dir(path.Clean(group))); name == "apps" || name == "policy" || name == "storage.k8s.io" {
			version = name + "/v1"
		}
		_, _ = fmt.Fprintf(w, `{"apiVersion": %q, "kind": "%sList", "metadata": {"resourceVersion": "1"}}`, version, kinds[resource])
	}))
	defer server.Close()
	k, err := NewKube(&kuberest.Config{Host: server.URL})
	require.NoError(t, err)
	var lines writeCounter
	ctx, cancel := context.WithTimeout(klog.NewContext(t.Context(), textlogger.NewLogger(textlogger.NewConfig(textlogger.Output(&lines)))), time.Minute)
	defer cancel()

	require.NoError(t, k.Fill(ctx))
	require.Eventually(t, func() bool { return lists.Load() > 1 }, time.Minute, 10*time.Millisecond, "a new list follows the watch")
	assert.Zero(t, lines.Load())
}
