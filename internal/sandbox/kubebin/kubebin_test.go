package kubebin

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// mirror serves releases in which each program's content is its name.
type mirror struct {
	corrupt   string
	downloads atomic.Int32
}

func (m *mirror) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	switch name := path.Base(r.URL.Path); {
	case name == "SHA256SUMS":
		fmt.Fprintf(w, "0000  other.zip\n%x  etcd-%s-linux-%s.tar.gz\n", sha256.Sum256(etcdArchive()), etcdVersion, runtime.GOARCH)
	case strings.HasSuffix(name, ".tar.gz"):
		_, _ = w.Write(etcdArchive())
	case strings.HasSuffix(name, ".sha256"):
		fmt.Fprintf(w, "%x", sha256.Sum256([]byte(strings.TrimSuffix(name, ".sha256"))))
	case name == m.corrupt:
		_, _ = io.WriteString(w, "something else")
	default:
		m.downloads.Add(1)
		_, _ = io.WriteString(w, name)
	}
}

func etcdArchive() []byte {
	var archive bytes.Buffer
	zipped := gzip.NewWriter(&archive)
	entries := tar.NewWriter(zipped)
	for _, name := range []string{"README.md", "etcd", "etcdctl"} {
		_ = entries.WriteHeader(&tar.Header{Name: "etcd-linux/" + name, Size: int64(len(name))})
		_, _ = io.WriteString(entries, name)
	}
	entries.Close()
	zipped.Close()
	return archive.Bytes()
}

func cacheFrom(t *testing.T, m *mirror, progress io.Writer) cache {
	site := httptest.NewServer(m)
	t.Cleanup(site.Close)
	return cache{
		dir:      filepath.Join(t.TempDir(), "programs"),
		sources:  []source{releases{kubernetesURL: site.URL, etcdURL: site.URL, progress: progress}},
		progress: progress,
	}
}

func TestCallersAtOnceShareOneDownload(t *testing.T) {
	m := &mirror{}
	c := cacheFrom(t, m, io.Discard)
	var callers sync.WaitGroup
	for range 4 {
		callers.Go(func() { assert.NoError(t, c.ensure(t.Context(), controlPlanePrograms)) })
	}
	callers.Wait()

	assert.EqualValues(t, 4, m.downloads.Load(), "one for each Kubernetes program")
	for _, name := range controlPlanePrograms {
		content, err := os.ReadFile(filepath.Join(c.dir, name))
		require.NoError(t, err)
		assert.Equal(t, name, string(content))
	}
}

func TestDownloadWithWrongChecksumIsNotKept(t *testing.T) {
	c := cacheFrom(t, &mirror{corrupt: "kubectl"}, io.Discard)
	err := c.ensure(t.Context(), controlPlanePrograms)
	assert.ErrorContains(t, err, "SHA-256")
	assert.ErrorContains(t, err, c.dir)
	assert.NoFileExists(t, filepath.Join(c.dir, "kubectl"))
	assert.NoDirExists(t, c.dir+".partial")
}

func TestReleasesStandInWhenMicromambaFails(t *testing.T) {
	var progress bytes.Buffer
	c := cacheFrom(t, &mirror{}, &progress)
	c.sources = append([]source{condaForge{micromamba: "false", progress: &progress}}, c.sources...)

	require.NoError(t, c.ensure(t.Context(), []string{"kubelet"}))
	assert.FileExists(t, filepath.Join(c.dir, "kubelet"))
	assert.Contains(t, progress.String(), "kubernetes-node="+Version)
	assert.Contains(t, progress.String(), "["+strings.Repeat("=", barWidth)+"]")
}
