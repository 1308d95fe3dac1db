package cli

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/lotse-k8s/lotse/internal/specfile"
)

func (a *app) importCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "import FILE",
		Short: "Print the Cluster for a hetzner-k3s config or a hetzanetes resource",
		Long: `Print the Cluster for a hetzner-k3s v2 config or a hetzanetes resource, and report
each key that is dropped. It converts the file alone: running servers are not taken over.`,
		Example: `  lotse import cluster_config.yaml > cluster.yaml
  lotse import cluster_config.yaml | lotse plan -f -`,
		Args: cobra.ExactArgs(1),
		RunE: func(_ *cobra.Command, args []string) error {
			file, err := specfile.Import(args[0], a.Stdin)
			if err != nil {
				return badUsage(err)
			}
			for _, note := range file.Notes {
				a.progress("%s", note)
			}
			return specfile.WriteYAML(a.Stdout, file.Cluster)
		},
	}
}

func (a *app) initCommand() *cobra.Command {
	return &cobra.Command{
		Use:               "init [NAME]",
		Short:             "Print a commented Cluster file to start from",
		Example:           "  lotse init prod > cluster.yaml",
		Args:              cobra.MaximumNArgs(1),
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(_ *cobra.Command, args []string) error {
			name := "prod"
			if len(args) > 0 {
				name = args[0]
			}
			text, err := specfile.Starter(name)
			if err != nil {
				return badUsage(err)
			}
			_, err = fmt.Fprint(a.Stdout, text)
			return err
		},
	}
}
