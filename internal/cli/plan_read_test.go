package cli

import (
	"fmt"
	"io"
	"net/http"
	"path"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/client-go/kubernetes/scheme"
	kuberest "k8s.io/client-go/rest"
	"k8s.io/klog/v2"
	"k8s.io/klog/v2/textlogger"
)

// emptyAPI has no objects, and never answers a watch, nor a list of the resource that hangs.
type emptyAPI struct{ hangs string }

func (e emptyAPI) RoundTrip(r *http.Request) (*http.Response, error) {
	if r.URL.Query().Has("watch") || path.Base(r.URL.Path) == e.hangs {
		<-r.Context().Done()
		return nil, r.Context().Err()
	}
	var list string
	for kind := range scheme.Scheme.AllKnownTypes() {
		if kind.Version == "v1" && strings.EqualFold(kind.Kind, strings.TrimSuffix(path.Base(r.URL.Path), "s")+"List") {
			list = fmt.Sprintf(`{"apiVersion": %q, "kind": %q, "metadata": {"resourceVersion": "1"}}`, kind.GroupVersion(), kind.Kind)
		}
	}
	return &http.Response{StatusCode: http.StatusOK, Header: http.Header{"Content-Type": {"application/json"}}, Body: io.NopCloser(strings.NewReader(list))}, nil
}

func TestAPlanGivesUpOnListsThatHang(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var log strings.Builder
		ctx := klog.NewContext(t.Context(), textlogger.NewLogger(textlogger.NewConfig(textlogger.Output(&log))))
		_, err := readSources(ctx, &kuberest.Config{Host: "127.0.0.1", Transport: emptyAPI{hangs: "pods"}})
		require.ErrorContains(t, err, "pods and volumes: the API has not sent them within 2m0s")
		synctest.Wait()
		assert.Empty(t, log.String(), "the watches that this cuts off are no news")
	})
}

func TestAPlanMayPlayForLongerThanItMayRead(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		sources, err := readSources(t.Context(), &kuberest.Config{Host: "127.0.0.1", Transport: emptyAPI{}})
		require.NoError(t, err)
		time.Sleep(2 * readingLimit)
		assert.NotNil(t, sources.Kubernetes.ReadKube())
	})
}

func TestOnlySlowWorkSaysThatItGoesOn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var stderr strings.Builder
		a := &app{Process: Process{Stderr: &stderr}}
		a.progressAfter(time.Second, "quick")()
		stop := a.progressAfter(time.Second, "slow")
		time.Sleep(time.Minute)
		stop()
		assert.Equal(t, "slow\n", stderr.String())
	})
}
