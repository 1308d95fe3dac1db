package cli

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"
)

// yesFlag adds --yes.
func yesFlag(command *cobra.Command) *bool {
	return command.Flags().BoolP("yes", "y", false, "do not ask")
}

// confirm returns nil if yes is set or the operator agrees. Anything else is a no.
func (a *app) confirm(ctx context.Context, yes bool, question string) error {
	if yes {
		return nil
	}
	fmt.Fprintf(a.Stderr, "%s [y/N] ", question)
	// A read cannot be interrupted, so it is left behind when ctx ends.
	answers := make(chan string, 1)
	go func() {
		line, _ := bufio.NewReader(a.Stdin).ReadString('\n')
		answers <- line
	}()
	select {
	case <-ctx.Done():
		fmt.Fprintln(a.Stderr)
		return ctx.Err()
	case answer := <-answers:
		if answer == "" {
			fmt.Fprintln(a.Stderr)
			return usagef("there is no one to ask, so nothing was changed: add --yes")
		}
		if answer = strings.ToLower(strings.TrimSpace(answer)); answer != "y" && answer != "yes" {
			return errors.New("nothing was changed")
		}
		return nil
	}
}
