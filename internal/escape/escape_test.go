package escape

import (
	"os/exec"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestALineCannotSteerATerminal(t *testing.T) {
	assert.Equal(t, "größer: 5 €", Line("größer: 5 €"))
	assert.Equal(t, "one  two three", Line("one\r\ntwo\tthree"))
	assert.Equal(t, "\ufffd[2J \ufffd2J \ufffdevil", Line("\x1b[2J \u009b2J \u202eevil"))
}

func TestAShellReadsAWordUnchanged(t *testing.T) {
	for _, text := range []string{"", "it's", "a  b\n*", `$HOME "\`} {
		read, err := exec.CommandContext(t.Context(), "sh", "-c", "printf '[%s]' "+ShellWord(text)).Output()
		require.NoError(t, err)
		assert.Equal(t, "["+text+"]", string(read))
	}
}
