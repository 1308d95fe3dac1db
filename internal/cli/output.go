package cli

import (
	"encoding/json"
	"errors"
	"io"

	"github.com/spf13/cobra"
	"sigs.k8s.io/yaml"
)

// outputFormat is the value of --output. Empty means text for people.
type outputFormat string

const (
	asJSON outputFormat = "json"
	asYAML outputFormat = "yaml"
)

// outputFlag adds --output.
func outputFlag(command *cobra.Command) *outputFormat {
	format := new(outputFormat)
	command.Flags().VarP(format, "output", "o", "print json or yaml in place of text")
	_ = command.RegisterFlagCompletionFunc("output", // It fails only for an unknown flag.
		cobra.FixedCompletions([]string{string(asJSON), string(asYAML)}, cobra.ShellCompDirectiveNoFileComp))
	return format
}

func (f *outputFormat) String() string { return string(*f) }
func (*outputFormat) Type() string     { return "format" }

func (f *outputFormat) Set(text string) error {
	if *f = outputFormat(text); *f != asJSON && *f != asYAML {
		return errors.New("it must be json or yaml")
	}
	return nil
}

// print writes value to stdout in the format, or else lets text do it.
func (a *app) print(format outputFormat, value any, text func(io.Writer) error) error {
	switch format {
	case asJSON:
		encoder := json.NewEncoder(a.Stdout)
		encoder.SetIndent("", "  ")
		encoder.SetEscapeHTML(false)
		return encoder.Encode(value)
	case asYAML:
		encoded, err := yaml.Marshal(value)
		if err == nil {
			_, err = a.Stdout.Write(encoded)
		}
		return err
	default:
		return text(a.Stdout)
	}
}
