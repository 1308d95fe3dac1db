package cli

import (
	"context"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/lotse-k8s/lotse/internal/kubeconfig"
	"github.com/lotse-k8s/lotse/model"
)

// completionLimit keeps the shell responsive when a cluster is away.
const completionLimit = 2 * time.Second

// completeCluster completes a first argument that names a cluster.
func (a *app) completeCluster(command *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
	if len(args) > 0 {
		return nil, cobra.ShellCompDirectiveNoFileComp
	}
	return a.completeAnyCluster(command, args, typed)
}

func (a *app) completeAnyCluster(*cobra.Command, []string, string) ([]string, cobra.ShellCompDirective) {
	settings, _ := a.settings()
	merged, err := kubeconfig.Files(settings.Kubeconfig).Load()
	if err != nil {
		return nil, cobra.ShellCompDirectiveNoFileComp
	}
	return kubeconfig.Contexts(merged), cobra.ShellCompDirectiveNoFileComp
}

// completeSet completes a first argument that names a node set.
func (a *app) completeSet(command *cobra.Command, args []string, _ string) ([]string, cobra.ShellCompDirective) {
	return a.completeFrom(command, args, setNames)
}

// completeNode completes a first argument that names a node.
func (a *app) completeNode(command *cobra.Command, args []string, _ string) ([]string, cobra.ShellCompDirective) {
	return a.completeFrom(command, args, nodeNames)
}

// completeNodes completes any argument with a node that has not been named yet.
func (a *app) completeNodes(command *cobra.Command, args []string, _ string) ([]string, cobra.ShellCompDirective) {
	names, directive := a.completeFrom(command, nil, nodeNames)
	return slices.DeleteFunc(names, func(name string) bool { return slices.Contains(args, name) }), directive
}

func (a *app) completeFrom(command *cobra.Command, args []string, names func(*model.Cluster) []string) ([]string, cobra.ShellCompDirective) {
	if len(args) > 0 {
		return nil, cobra.ShellCompDirectiveNoFileComp
	}
	ctx, cancel := context.WithTimeout(command.Context(), completionLimit)
	defer cancel()
	name, _ := command.Flags().GetString("cluster") // Without that flag, the current context.
	_, cluster, err := a.open(ctx, name)
	if err != nil {
		return nil, cobra.ShellCompDirectiveNoFileComp
	}
	return names(cluster), cobra.ShellCompDirectiveNoFileComp
}

func setNames(cluster *model.Cluster) (names []string) {
	for _, set := range cluster.Spec.NodeSets {
		names = append(names, set.Name)
	}
	return names
}

func nodeNames(cluster *model.Cluster) (names []string) {
	for _, set := range cluster.Status.NodeSets {
		for _, node := range set.Nodes {
			if node.Phase() != model.Deleted {
				names = append(names, node.Name)
			}
		}
	}
	return names
}
