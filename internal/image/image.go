// Package image makes the agent's container image from a static lotse binary,
// so that a cluster needs no registry. The same binary always gives the same
// image, which lets the agent rebuild its own for a new API server.
package image

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"sync"
	"weak"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
)

// repository is under a reserved domain, so no public registry can answer for it.
const repository = "lotse.internal/agent"

// Image is the agent's image for one architecture.
type Image struct {
	// Architecture is Hetzner's word: "x86" or "arm".
	Architecture string

	binary *io.SectionReader
	tag    string

	building sync.Mutex
	// archive is shared while uploads use it, and freed afterwards.
	archive weak.Pointer[bytes.Reader]
}

// New makes the image of a binary. It takes the binary's fitness on trust; Find and Self check it.
func New(binary *io.SectionReader, architecture string) (*Image, error) {
	digest := sha256.New()
	if _, err := io.Copy(digest, io.NewSectionReader(binary, 0, binary.Size())); err != nil {
		return nil, fmt.Errorf("read the agent's binary: %w", err)
	}
	return &Image{Architecture: architecture, binary: binary, tag: fmt.Sprintf("%x", digest.Sum(nil)[:8])}, nil
}

// Reference is the name that pods use. Its tag is a digest of the binary.
func (i *Image) Reference() string { return repository + ":" + i.tag }

// FileName is the archive's name in k3s's images folder.
func (i *Image) FileName() string { return "lotse-" + i.tag + ".tar" }

// Archive returns the image as `docker save` would write it. Callers share the
// reader, so they must use ReadAt.
func (i *Image) Archive() (*bytes.Reader, error) {
	i.building.Lock()
	defer i.building.Unlock()
	if archive := i.archive.Value(); archive != nil {
		return archive, nil
	}
	archive, err := i.build()
	if err != nil {
		return nil, fmt.Errorf("build the agent's image: %w", err)
	}
	i.archive = weak.Make(archive)
	return archive, nil
}

func (i *Image) build() (*bytes.Reader, error) {
	packed, err := i.packBinary()
	if err != nil {
		return nil, err
	}
	layer, err := tarball.LayerFromOpener(func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(packed)), nil })
	if err != nil {
		return nil, err
	}
	base, err := mutate.ConfigFile(empty.Image, &v1.ConfigFile{
		OS:           "linux",
		Architecture: goArchitectures[i.Architecture],
		RootFS:       v1.RootFS{Type: "layers"},
		Config:       v1.Config{Entrypoint: []string{"/lotse"}, User: "65532:65532"},
	})
	if err != nil {
		return nil, err
	}
	image, err := mutate.AppendLayers(base, layer)
	if err != nil {
		return nil, err
	}
	tag, err := name.NewTag(i.Reference())
	if err != nil {
		return nil, err
	}
	archive := bytes.NewBuffer(make([]byte, 0, len(packed)+16<<10))
	if err := tarball.Write(tag, image, archive); err != nil {
		return nil, err
	}
	return bytes.NewReader(archive.Bytes()), nil
}

// packBinary returns the image's only layer, with no time or owner in it.
func (i *Image) packBinary() ([]byte, error) {
	size := i.binary.Size()
	packed := bytes.NewBuffer(make([]byte, 0, size*2/5))
	compressed, err := gzip.NewWriterLevel(packed, gzip.BestSpeed)
	if err != nil {
		return nil, err
	}
	files := tar.NewWriter(compressed)
	if err := files.WriteHeader(&tar.Header{Name: "lotse", Mode: 0o755, Size: size}); err != nil {
		return nil, err
	}
	_, err = io.Copy(files, io.NewSectionReader(i.binary, 0, size))
	err = errors.Join(err, files.Close(), compressed.Close())
	return packed.Bytes(), err
}
