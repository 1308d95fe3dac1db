//go:build linux

package main

import (
	"archive/tar"
	"bytes"
	"context"
	_ "embed"
	"errors"
	"io"
	"log/slog"
	"os"
	"runtime"
	"time"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/tarball"

	"github.com/lotse-k8s/lotse/internal/sandbox/control"
)

const (
	containerdSocket = "/run/k3s/containerd/containerd.sock"
	containerdConfig = agentDir + "/etc/containerd/config.toml"

	// busyboxImage is on every node, as the pause image and as something for pods to run.
	busyboxImage = "sandbox.invalid/busybox:1"
)

//go:embed containerd.toml
var containerdSettings []byte

// startContainerd returns once containerd runs and has the images that were there at the start.
func (n *node) startContainerd(ctx context.Context) error {
	if err := writeFiles(map[string][]byte{containerdConfig: containerdSettings}); err != nil {
		return err
	}
	n.startEssential(ctx, "containerd", "--config="+containerdConfig)
	busybox, err := busyboxArchive()
	if err != nil {
		return err
	}
	if err := until(ctx, "containerd", func() error { return importImage(ctx, busybox) }); err != nil {
		return err
	}
	images := watchFolder(agentDir+"/images", ".tar")
	importChanged(ctx, images)
	go func() {
		for control.Sleep(ctx, 2*time.Second) {
			importChanged(ctx, images)
		}
	}()
	return nil
}

// importChanged only logs a failure, and like k3s does not try that file again.
func importChanged(ctx context.Context, images folder) {
	for _, path := range images.changed() {
		archive, err := os.ReadFile(path)
		if err = errors.Join(err, importImage(ctx, archive)); err != nil {
			slog.Error("Failed to import images", "file", path, "reason", err)
		}
	}
}

func importImage(ctx context.Context, archive []byte) error {
	return runTool(ctx, archive, "ctr", "--address="+containerdSocket, "--namespace=k8s.io", "images", "import", "-")
}

// busyboxArchive makes an image of the host's own static busybox.
func busyboxArchive() ([]byte, error) {
	layer, err := busyboxLayer()
	if err != nil {
		return nil, err
	}
	image, err := mutate.ConfigFile(empty.Image, &v1.ConfigFile{
		OS: "linux", Architecture: runtime.GOARCH, RootFS: v1.RootFS{Type: "layers"},
		Config: v1.Config{Entrypoint: []string{"/busybox"}, Cmd: []string{"sleep", "2147483647"}},
	})
	if err != nil {
		return nil, err
	}
	if image, err = mutate.AppendLayers(image, layer); err != nil {
		return nil, err
	}
	var archive bytes.Buffer
	err = tarball.Write(name.MustParseReference(busyboxImage), image, &archive)
	return archive.Bytes(), err
}

func busyboxLayer() (v1.Layer, error) {
	program, err := os.ReadFile("/bin/busybox")
	if err != nil {
		return nil, err
	}
	var packed bytes.Buffer
	files := tar.NewWriter(&packed)
	if err := files.WriteHeader(&tar.Header{Name: "busybox", Mode: 0o755, Size: int64(len(program))}); err != nil {
		return nil, err
	}
	_, err = files.Write(program)
	if err = errors.Join(err, files.Close()); err != nil {
		return nil, err
	}
	return tarball.LayerFromOpener(func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(packed.Bytes())), nil })
}
