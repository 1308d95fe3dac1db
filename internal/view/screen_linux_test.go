package view

import (
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestColourNeedsATerminalAndConsent(t *testing.T) {
	pty, err := os.OpenFile("/dev/ptmx", os.O_RDWR, 0)
	require.NoError(t, err)
	defer pty.Close()
	file, err := os.Create(t.TempDir() + "/out")
	require.NoError(t, err)
	defer file.Close()

	coloured := func(to *os.File, environment map[string]string) bool {
		var out strings.Builder
		screen := New(to, func(name string) string { return environment[name] })
		screen.w = &out
		require.NoError(t, screen.Status(troubled()))
		return strings.Contains(out.String(), "\x1b")
	}
	assert.True(t, coloured(pty, nil))
	assert.False(t, coloured(pty, map[string]string{"NO_COLOR": "1"}))
	assert.False(t, coloured(pty, map[string]string{"TERM": "dumb"}))
	assert.False(t, coloured(file, nil))
}
