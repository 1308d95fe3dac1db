package cli

import (
	"regexp"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestEveryHelpHasAnExampleThatParses(t *testing.T) {
	newRoot := func() *cobra.Command { return (&app{}).rootCommand() }
	invocation := regexp.MustCompile(`(?m)(?:^|[ (])lotse ([^\n|#>)&;]*)`)
	quoted := regexp.MustCompile(`"[^"]*"|'[^']*'`)
	var walk func(*cobra.Command)
	walk = func(command *cobra.Command) {
		assert.NotEmpty(t, command.Short, command.CommandPath())
		assert.NotEmpty(t, command.Example, command.CommandPath())
		for _, example := range invocation.FindAllStringSubmatch(quoted.ReplaceAllString(command.Example, "word"), -1) {
			meant, args, err := newRoot().Find(strings.Fields(example[1]))
			require.NoError(t, err, example[0])
			require.NoError(t, meant.ParseFlags(args), example[0])
			assert.NoError(t, meant.ValidateArgs(meant.Flags().Args()), example[0])
		}
		for _, child := range command.Commands() {
			if !child.Hidden {
				walk(child)
			}
		}
	}
	walk(newRoot())
}
