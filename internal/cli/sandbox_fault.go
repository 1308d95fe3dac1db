package cli

import (
	"errors"
	"net/netip"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/lotse-k8s/lotse/internal/sandbox"
	"github.com/lotse-k8s/lotse/internal/sandbox/cloud"
)

func (a *app) faultCommand() *cobra.Command {
	command := commandGroup("fault", "Make something go wrong in the sandbox")
	command.Example = `  lotse sandbox fault sold-out --location fsn1
  lotse sandbox fault api-error 503 --count 20
  lotse sandbox fault dead trial-worker-2
  lotse sandbox fault clear`
	clearCommand := &cobra.Command{
		Use: "clear [FAULT...]", Short: "End the lasting faults of these kinds, or all",
		Example: "  lotse sandbox fault clear sold-out",
		Args:    cobra.OnlyValidArgs, RunE: a.clearFaults,
	}
	for _, guide := range cloud.FaultGuides {
		command.AddCommand(a.injectCommand(guide))
		clearCommand.ValidArgs = append(clearCommand.ValidArgs, string(guide.Kind))
	}
	command.AddCommand(clearCommand)
	return command
}

// faultFields can set each field of a fault from text.
func faultFields(f *cloud.Fault) *pflag.FlagSet {
	fields := pflag.NewFlagSet("fault", pflag.ContinueOnError)
	fields.StringVar(&f.Server, "server", "", "only this server, or those that fit a pattern such as 'prod-web-*'")
	fields.StringVar(&f.Location, "location", "", "only in this location")
	fields.StringVar(&f.ServerType, "type", "", "only this server type")
	fields.IntVar(&f.Count, "count", 0, "only this many times (default: until it is cleared)")
	fields.StringVar(&f.Method, "method", "", "only calls with this HTTP method")
	fields.StringVar(&f.Path, "path", "", "only calls whose path starts so, such as /servers")
	fields.IntVar(&f.Status, "status", 0, "the HTTP status (default 403)")
	fields.StringVar(&f.Code, "code", "", "Hetzner's error code (default: the usual one for the status)")
	fields.StringVar(&f.Command, "command", "start_server", "the action that fails, such as attach_to_network")
	fields.IntVar(&f.Limit, "limit", 0, "")
	fields.DurationVar(&f.In, "in", 0, "how long it can still be ordered (default: no longer)")
	fields.TextVar(&f.Address, "address", netip.Addr{}, "only this public `address`")
	fields.StringVar(&f.Channel, "channel", "", "")
	fields.StringVar(&f.Token, "token", "", "the project's new token")
	fields.StringVar(&f.Version, "version", "", "only this k3s release")
	return fields
}

func faultExample(guide cloud.FaultGuide) string {
	samples := map[string]string{
		"server": "trial-worker-2", "location": "fsn1", "type": "cx23", "limit": "5", "status": "503",
		"address": "198.51.100.9", "channel": "stable", "version": "v1.36.5+k3s1", "token": "my-new-token",
	}
	example := "  lotse sandbox fault " + string(guide.Kind)
	for _, name := range guide.Needs {
		example += " " + samples[name]
	}
	return example
}

// injectCommand takes what a fault needs as arguments, and the rest as flags.
func (a *app) injectCommand(guide cloud.FaultGuide) *cobra.Command {
	fault := cloud.Fault{Kind: guide.Kind}
	fields := faultFields(&fault)
	command := &cobra.Command{
		Use:     strings.TrimSpace(string(guide.Kind) + " " + strings.ToUpper(strings.Join(guide.Needs, " "))),
		Short:   guide.Summary,
		Example: faultExample(guide),
		Args:    cobra.ExactArgs(len(guide.Needs)),
	}
	for _, name := range guide.Takes {
		command.Flags().AddFlag(fields.Lookup(name))
	}
	command.RunE = func(command *cobra.Command, args []string) error {
		for i, name := range guide.Needs {
			if err := fields.Set(name, args[i]); err != nil || args[i] == "" {
				return usagef("%q is not a valid %s. Usage: %s", args[i], name, command.UseLine())
			}
		}
		s, err := a.findSandbox()
		if err != nil {
			return err
		}
		if err = s.Inject(command.Context(), fault); errors.Is(err, sandbox.ErrBadFault) {
			return badUsage(err)
		}
		return err
	}
	return command
}

func (a *app) clearFaults(command *cobra.Command, args []string) error {
	s, err := a.findSandbox()
	if err != nil {
		return err
	}
	kinds := make([]cloud.FaultKind, len(args))
	for i, name := range args {
		kinds[i] = cloud.FaultKind(name)
	}
	return s.Clear(command.Context(), kinds...)
}
