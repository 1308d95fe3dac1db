package kubebin

import (
	"archive/tar"
	"compress/gzip"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path"
	"path/filepath"
	"runtime"
	"strings"
)

const (
	kubernetesURL = "https://dl.k8s.io/release"
	etcdURL       = "https://github.com/etcd-io/etcd/releases/download"
	etcdVersion   = "v3.5.21"
)

// releases downloads programs from the projects' own releases, and checks their published sums.
type releases struct {
	kubernetesURL string
	etcdURL       string
	progress      io.Writer
}

func (r releases) fetch(ctx context.Context, scratch string, programs []string) error {
	bin := filepath.Join(scratch, "bin")
	if err := os.MkdirAll(bin, 0o755); err != nil {
		return err
	}
	needsEtcd := false
	for _, name := range programs {
		if strings.HasPrefix(name, "etcd") {
			needsEtcd = true
			continue
		}
		url := fmt.Sprintf("%s/v%s/bin/linux/%s/%s", r.kubernetesURL, Version, runtime.GOARCH, name)
		if err := r.download(ctx, url, url+".sha256", filepath.Join(bin, name)); err != nil {
			return err
		}
	}
	if !needsEtcd {
		return nil
	}
	release := r.etcdURL + "/" + etcdVersion
	name := fmt.Sprintf("etcd-%s-linux-%s.tar.gz", etcdVersion, runtime.GOARCH)
	archive := filepath.Join(scratch, name)
	if err := r.download(ctx, release+"/"+name, release+"/SHA256SUMS", archive); err != nil {
		return err
	}
	return unpackEtcd(archive, bin)
}

func (r releases) download(ctx context.Context, url, sumsURL, file string) error {
	name := filepath.Base(file)
	want, err := publishedSum(ctx, sumsURL, name)
	if err != nil {
		return err
	}
	body, size, err := get(ctx, url)
	if err != nil {
		return err
	}
	defer body.Close()

	hash := sha256.New()
	bar := newProgressBar(r.progress, name, size)
	err = writeProgram(file, io.TeeReader(body, io.MultiWriter(hash, bar)))
	bar.finish()
	if err != nil {
		return fmt.Errorf("download %s: %w", url, err)
	}
	if got := hex.EncodeToString(hash.Sum(nil)); got != want {
		return fmt.Errorf("download %s: its SHA-256 is %s, but %s is published", url, got, want)
	}
	return nil
}

// publishedSum reads a bare sum, as Kubernetes has them, or a list of sums and names, as etcd has.
func publishedSum(ctx context.Context, url, name string) (string, error) {
	body, _, err := get(ctx, url)
	if err != nil {
		return "", err
	}
	defer body.Close()
	sums, err := io.ReadAll(io.LimitReader(body, 1<<20))
	if err != nil {
		return "", fmt.Errorf("download %s: %w", url, err)
	}
	for line := range strings.Lines(string(sums)) {
		if fields := strings.Fields(line); len(fields) == 1 || len(fields) == 2 && fields[1] == name {
			return fields[0], nil
		}
	}
	return "", fmt.Errorf("%s has no checksum for %s", url, name)
}

func get(ctx context.Context, url string) (body io.ReadCloser, size int64, err error) {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return nil, 0, err
	}
	resp, err := http.DefaultClient.Do(req)
	if err != nil {
		return nil, 0, err
	}
	if resp.StatusCode != http.StatusOK {
		resp.Body.Close()
		return nil, 0, fmt.Errorf("download %s: %s", url, resp.Status)
	}
	return resp.Body, resp.ContentLength, nil
}

func unpackEtcd(archive, bin string) error {
	file, err := os.Open(archive)
	if err != nil {
		return err
	}
	defer file.Close()
	unzipped, err := gzip.NewReader(file)
	if err != nil {
		return fmt.Errorf("unpack etcd: %w", err)
	}
	for entries := tar.NewReader(unzipped); ; {
		entry, err := entries.Next()
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return fmt.Errorf("unpack etcd: %w", err)
		}
		if name := path.Base(entry.Name); name == "etcd" || name == "etcdctl" {
			if err := writeProgram(filepath.Join(bin, name), entries); err != nil {
				return err
			}
		}
	}
}

func writeProgram(name string, content io.Reader) error {
	file, err := os.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o755)
	if err != nil {
		return err
	}
	_, err = io.Copy(file, content)
	return errors.Join(err, file.Close())
}
