package light

import (
	"archive/tar"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"strings"
	"sync"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
)

func checkImage(path string) error {
	_, err := tarball.LoadManifest(func() (io.ReadCloser, error) { return os.Open(path) })
	return err
}

// program returns the lotse binary of an image that was delivered to this server.
func (h *host) program(reference string) (string, error) {
	tag, err := name.NewTag(reference)
	if err != nil {
		return "", err
	}
	for _, file := range h.disk.list(imagesDir) {
		if !strings.HasSuffix(file, ".tar") {
			continue
		}
		image, err := tarball.ImageFromPath(h.disk.path(file), &tag)
		if err != nil {
			continue
		}
		if config, err := image.ConfigFile(); err == nil && config.Architecture == h.goArch() {
			return h.backend.programs.extract(image)
		}
	}
	return "", fmt.Errorf("no %s image %q was delivered to this server, and the sandbox has no registry", h.goArch(), reference)
}

// programs holds each image's binary once, for all servers.
type programs struct {
	mu  sync.Mutex
	dir string
}

func (p *programs) extract(image v1.Image) (string, error) {
	id, err := image.ConfigName()
	if err != nil {
		return "", err
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	store, file := disk(p.dir), id.Hex[:16]+lotsePath
	if store.has(file) {
		return store.path(file), nil
	}
	files := mutate.Extract(image)
	defer files.Close()
	for entries := tar.NewReader(files); ; {
		header, err := entries.Next()
		if errors.Is(err, io.EOF) {
			return "", errors.New("the image has no " + lotsePath)
		} else if err != nil {
			return "", err
		}
		if path.Clean("/"+header.Name) == lotsePath {
			return store.path(file), store.store(file, entries, func(draft string) error { return os.Chmod(draft, header.FileInfo().Mode()) })
		}
	}
}
