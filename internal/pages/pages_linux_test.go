package pages

import (
	"crypto/sha256"
	"debug/elf"
	"os"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// written lies in the binary's data, which must not go back to what the file holds.
var written = [1 << 16]byte{1}

func TestReleaseDropsCodeAndKeepsData(t *testing.T) {
	binary, err := elf.Open("/proc/self/exe")
	require.NoError(t, err)
	defer binary.Close()
	if binary.Type != elf.ET_EXEC {
		t.Skip("a position-independent binary is left alone")
	}
	written[len(written)/2] = 2
	sum, before := sha256.Sum256(written[:]), filePages(t)
	Release()
	assert.Less(t, filePages(t), before)
	assert.Equal(t, sum, sha256.Sum256(written[:]))
}

func filePages(t *testing.T) int {
	text, err := os.ReadFile("/proc/self/statm")
	require.NoError(t, err)
	count, err := strconv.Atoi(strings.Fields(string(text))[2])
	require.NoError(t, err)
	return count
}
