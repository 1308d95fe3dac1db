// Package cli is the command line. Results go to stdout and progress to stderr.
package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"sync"
	"time"

	"github.com/spf13/cobra"

	"github.com/lotse-k8s/lotse/env"
	"github.com/lotse-k8s/lotse/internal/redact"
)

// Process is what the operating system gives to a run of lotse.
type Process struct {
	Args   []string
	Getenv func(string) string
	Stdin  io.Reader
	Stdout io.Writer
	Stderr io.Writer
}

// app is what every command shares.
type app struct {
	Process
	// settings reads the environment on first use, so that a bad variable does not break --help.
	settings func() (env.Settings, error)
}

func newApp(process Process) *app {
	process.Stdout, process.Stderr = redact.Writer{Verbatim: process.Stdout}, redact.Writer{Verbatim: process.Stderr}
	return &app{Process: process, settings: sync.OnceValues(func() (env.Settings, error) {
		settings, err := env.Read(process.Getenv)
		return settings, badUsage(err)
	})}
}

// Run runs one command, and returns its exit code: 0 done, 1 failed, 2 bad usage or a bad file.
func Run(ctx context.Context, process Process) int {
	a := newApp(process)
	root := a.rootCommand()
	started := false
	markStart(root, &started)

	command, err := root.ExecuteContextC(ctx)
	if err != nil && !started {
		err = withUsage(err, command)
	}
	if errors.Is(err, context.Canceled) && ctx.Err() != nil {
		err = interrupted(ctx, err)
	}
	return a.report(withWayIn(a, err, command.Name()))
}

// interrupted rewords the cancellation and keeps the rest, which may say what is still billed or left half done.
func interrupted(ctx context.Context, err error) error {
	return errors.New(strings.NewReplacer(context.Canceled.Error(), "interrupted", context.Cause(ctx).Error(), "interrupted").Replace(err.Error()))
}

// Commands returns the tree of commands, for the manual.
func Commands() *cobra.Command { return (&app{}).rootCommand() }

func (a *app) rootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:   "lotse",
		Short: "k3s clusters on Hetzner Cloud that run themselves",
		Example: `  lotse create prod        # three servers that take workloads
  lotse scale worker 5
  lotse delete prod`,
		Version:       version(),
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.SetArgs(append([]string{}, a.Args...)) // Given nil, cobra would read os.Args.
	root.SetIn(a.Stdin)
	root.SetOut(a.Stdout)
	root.SetErr(a.Stderr)
	root.AddCommand(
		a.createCommand(),
		deleteCommand(a),
		a.listCommand(),
		a.kubeconfigCommand(),
		a.usersCommand(),
		a.revokeCommand(),
		a.scaleCommand(),
		removeCommand(a),
		replaceCommand(a),
		pauseCommand(a),
		a.sshCommand(),
		allowCommand(a),
		catalogCommand(a),
		a.initCommand(),
		a.importCommand(),
		a.planCommand(),
		applyCommand(a),
		a.statusCommand(),
		a.historyCommand(),
		logsCommand(a),
		a.notifyCommand(),
		a.driversCommand(),
		a.agentCommand(),
		a.driverRunnerCommand(),
		a.backupCommand(),
		a.restoreCommand(),
		a.resumeCommand(),
		a.upgradeCommand(),
		a.demoCommand(),
		a.sandboxCommand(),
		a.versionCommand(),
	)
	for _, command := range root.Commands() {
		nameByFlagToo(a, command)
	}
	addCompletion(root)
	explainArguments(root)
	root.SetVersionTemplate(versionLine())
	return root
}

// markStart notes when a command's own code begins. Any error before that is cobra's, about usage.
func markStart(command *cobra.Command, started *bool) {
	if run := command.RunE; run != nil {
		command.RunE = func(command *cobra.Command, args []string) error {
			*started = true
			return run(command, args)
		}
	}
	for _, child := range command.Commands() {
		markStart(child, started)
	}
}

// report prints an error and returns its exit code.
func (a *app) report(err error) int {
	var code exitCode
	switch {
	case err == nil:
		return 0
	case errors.As(err, &code):
		return int(code)
	}
	fmt.Fprintln(a.Stderr, "lotse:", err)
	if errors.As(err, new(usageError)) {
		return 2
	}
	return 1
}

// progress tells the operator what is going on, in one line.
func (a *app) progress(format string, args ...any) {
	fmt.Fprintf(a.Stderr, format+"\n", args...)
}

// progressAfter reports a line unless stop comes first. Until then nothing else may be reported.
func (a *app) progressAfter(delay time.Duration, line string) (stop func()) {
	said := make(chan struct{})
	timer := time.AfterFunc(delay, func() { a.progress("%s", line); close(said) })
	return func() {
		if !timer.Stop() {
			<-said
		}
	}
}

// newsTeller returns a function that reports each line once.
func (a *app) newsTeller() func(line string) {
	said := map[string]bool{}
	return func(line string) {
		if !said[line] {
			said[line] = true
			a.progress("%s", line)
		}
	}
}

// usageError is a fault in the arguments, the settings or a file.
type usageError struct{ error }

func (e usageError) Unwrap() error { return e.error }

func usagef(format string, args ...any) error { return usageError{fmt.Errorf(format, args...)} }

// badUsage marks err, which may be nil, as a usageError.
func badUsage(err error) error {
	if err == nil {
		return nil
	}
	return usageError{err}
}

// exitCode ends the process with that code and no message.
type exitCode int

func (c exitCode) Error() string { return fmt.Sprintf("exit code %d", int(c)) }
