package cli

import (
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"
)

// commandGroup is a command that only holds others.
func commandGroup(name, short string) *cobra.Command {
	return asGroup(&cobra.Command{Use: name, Short: short})
}

// asGroup refuses a wrong name, which cobra would answer with help and success.
func asGroup(command *cobra.Command) *cobra.Command {
	command.Args = cobra.NoArgs
	command.RunE = func(command *cobra.Command, _ []string) error { return command.Help() }
	return command
}

// addCompletion adds cobra's own command, with the manners of ours.
func addCompletion(root *cobra.Command) {
	root.InitDefaultCompletionCmd()
	completion, _, _ := root.Find([]string{"completion"}) // It has just been added.
	asGroup(completion).Example = "  source <(lotse completion bash)"
	for _, shell := range completion.Commands() {
		shell.Example = fmt.Sprintf("  lotse completion %s > lotse.%[1]s", shell.Name())
	}
}

// explainArguments names the wrong argument, where cobra would only count them or take it for a command.
func explainArguments(command *cobra.Command) {
	for _, child := range command.Commands() {
		explainArguments(child)
	}
	check := command.Args
	if check == nil || command.HasSubCommands() {
		return
	}
	command.Args = func(command *cobra.Command, args []string) error {
		if check(command, args) == nil {
			return nil
		}
		for i := len(args) - 1; i >= 0; i-- {
			if check(command, args[:i]) == nil {
				return fmt.Errorf("unexpected argument %q", args[i])
			}
		}
		return errors.New("an argument is missing")
	}
}

// withUsage adds the right form to a complaint about the command line.
func withUsage(err error, command *cobra.Command) error {
	complaint := strings.TrimSpace(err.Error())
	if !command.HasSubCommands() {
		complaint += "\nUsage: " + strings.TrimSuffix(command.UseLine(), " [flags]")
	}
	return usagef("%s\nSee `%s --help`.", complaint, command.CommandPath())
}
