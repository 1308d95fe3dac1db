package image

import (
	"archive/tar"
	"io"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"github.com/google/go-containerregistry/pkg/v1/validate"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func imageOf(t *testing.T, binary string) *Image {
	t.Helper()
	image, err := New(io.NewSectionReader(strings.NewReader(binary), 0, int64(len(binary))), "arm")
	require.NoError(t, err)
	return image
}

func archiveOf(t *testing.T, image *Image) string {
	t.Helper()
	archive, err := image.Archive()
	require.NoError(t, err)
	content, err := io.ReadAll(io.NewSectionReader(archive, 0, archive.Size()))
	require.NoError(t, err)
	return string(content)
}

func TestSameBinaryGivesSameImage(t *testing.T) {
	assert.Equal(t, "lotse.internal/agent:ba7816bf8f01cfea", imageOf(t, "abc").Reference())
	assert.Equal(t, archiveOf(t, imageOf(t, "abc")), archiveOf(t, imageOf(t, "abc")))
	assert.NotEqual(t, imageOf(t, "abc").FileName(), imageOf(t, "abd").FileName())
}

func TestImageHoldsTheBinaryAloneAndRunsUnprivileged(t *testing.T) {
	image := imageOf(t, "the binary")
	tag, err := name.NewTag(image.Reference())
	require.NoError(t, err)
	loaded, err := tarball.Image(func() (io.ReadCloser, error) { return io.NopCloser(strings.NewReader(archiveOf(t, image))), nil }, &tag)
	require.NoError(t, err)
	require.NoError(t, validate.Image(loaded))

	config, err := loaded.ConfigFile()
	require.NoError(t, err)
	assert.Equal(t, "linux/arm64", config.Platform().String())
	assert.Equal(t, "65532:65532", config.Config.User)

	files := tar.NewReader(mutate.Extract(loaded))
	header, err := files.Next()
	require.NoError(t, err)
	assert.Equal(t, "lotse -rwxr-xr-x", header.Name+" "+header.FileInfo().Mode().String())
	content, err := io.ReadAll(files)
	require.NoError(t, err)
	assert.Equal(t, "the binary", string(content))
	_, err = files.Next()
	assert.Equal(t, io.EOF, err)
}
