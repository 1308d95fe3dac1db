package cli

import (
	"context"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/lotse-k8s/lotse/model"
	"github.com/lotse-k8s/lotse/model/edit"
	"github.com/lotse-k8s/lotse/model/forecast"
)

func removeCommand(a *app) *cobra.Command {
	command := &cobra.Command{
		Use:   "remove NODE...",
		Short: "Remove named nodes and lower their sets' counts",
		Long: `Remove named nodes without replacing them. The agent drains each and deletes its server.
On a terminal it asks first if pods would fit nowhere, not come back, or block the drain.

Until a node's drain has begun, --cancel keeps it and puts the count back; with no NODE, for
all that wait. A removal also lapses when the count is put back in any other way.`,
		Example:           "  lotse remove prod-worker-2\n  lotse remove prod-api-1 prod-api-3 --wait\n  lotse remove --cancel",
		ValidArgsFunction: a.completeNodes,
	}
	flags, cancel := a.editFlags(command), command.Flags().Bool("cancel", false, "take the removal back")
	yes := yesFlag(command)
	command.Args = func(command *cobra.Command, args []string) error {
		if *cancel {
			return nil
		}
		return cobra.MinimumNArgs(1)(command, args)
	}
	command.RunE = func(command *cobra.Command, args []string) error {
		if *cancel {
			return a.edit(command.Context(), flags, func(cluster *model.Cluster) (string, error) { return cancelRemoval(cluster, args) })
		}
		return a.remove(command.Context(), flags, *yes, args)
	}
	return command
}

func (a *app) remove(ctx context.Context, flags editFlags, yes bool, nodes []string) error {
	change := func(cluster *model.Cluster) (string, error) {
		if err := edit.RemoveNodes(cluster, time.Now(), nodes...); err != nil {
			return "", err
		}
		return "removing " + strings.Join(nodes, ", "), edit.CheckRemoved(cluster, nodes...)
	}
	_, after, err := a.open(ctx, *flags.cluster)
	if err != nil {
		return err
	} else if _, err := change(after); err != nil {
		return badUsage(err)
	}
	err = a.confirmPods(ctx, after.Name, yes, func(tried *forecast.Edit) {
		tried.Cluster.Spec, tried.Cluster.Annotations = after.Spec, after.Annotations
	})
	if err != nil {
		return err
	}
	return a.edit(ctx, flags, change, nodes...)
}

func cancelRemoval(cluster *model.Cluster, nodes []string) (result string, err error) {
	kept, err := edit.CancelRemoval(cluster, nodes...)
	if result = "keeping " + strings.Join(kept, ", "); len(kept) == 0 {
		result = "no node waits for its removal"
	}
	if rest := cluster.NodesToRemove(); len(nodes) == 0 && len(rest) > 0 {
		result += "; it is too late for " + strings.Join(rest, ", ")
	}
	return result, err
}
