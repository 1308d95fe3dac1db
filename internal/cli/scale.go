package cli

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"time"

	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/lotse-k8s/lotse/model"
	"github.com/lotse-k8s/lotse/model/edit"
	"github.com/lotse-k8s/lotse/rest"
)

// evictionTakes covers a pod's usual 30 seconds to stop, when a removal ends a drain that had stalled.
const evictionTakes = 45 * time.Second

// negativeNumber matches the complaint about a number that was taken for a flag.
var negativeNumber = regexp.MustCompile(` in -\d+$`)

// editFlags are the flags of a command that edits the Cluster.
type editFlags struct {
	cluster *string
	wait    *bool
	timeout *time.Duration
}

func (a *app) editFlags(command *cobra.Command) editFlags {
	return editFlags{
		cluster: a.clusterFlag(command),
		wait:    command.Flags().BoolP("wait", "w", false, "return when the cluster is Ready, or with 1 when it is Stalled"),
		timeout: timeoutFlag(command),
	}
}

func (a *app) scaleCommand() *cobra.Command {
	command := &cobra.Command{
		Use:               "scale SET N",
		Short:             "Set the number of nodes in a node set",
		Long:              "Set a node set's replicas in the Cluster. The agent then adds or drains nodes.",
		Example:           "  lotse scale worker 5\n  lotse scale api 3 --cluster prod --wait",
		Args:              cobra.ExactArgs(2),
		ValidArgsFunction: a.completeSet,
	}
	flags := a.editFlags(command)
	command.SetFlagErrorFunc(func(_ *cobra.Command, err error) error {
		if negativeNumber.MatchString(err.Error()) {
			return errors.New("the number of nodes cannot be negative: give 0 or more")
		}
		return err
	})
	command.RunE = func(command *cobra.Command, args []string) error {
		replicas, err := strconv.ParseInt(args[1], 10, 32)
		if err != nil || replicas < 0 {
			return usagef("%q is not a number of nodes: give a whole number, 0 or more", args[1])
		}
		return a.edit(command.Context(), flags, func(cluster *model.Cluster) (string, error) {
			return fmt.Sprintf("scaled %s to %d", args[0], replicas), edit.Scale(cluster, args[0], int32(replicas))
		})
	}
	return command
}

// edit changes the Cluster and prints the result. A wait lasts until the leaving nodes are gone.
func (a *app) edit(ctx context.Context, flags editFlags, change func(*model.Cluster) (result string, err error), leaving ...string) error {
	c, before, err := a.open(ctx, *flags.cluster)
	if err != nil {
		return err
	}
	limited, cancel := context.WithTimeout(ctx, rest.RequestLimit)
	defer cancel()
	var result string
	after, err := c.clusters.Update(limited, before.Name, func(cluster *model.Cluster) (err error) {
		result, err = change(cluster)
		return badUsage(err)
	})
	if apierrors.IsInvalid(err) {
		return badUsage(err)
	} else if err != nil {
		return err
	}
	fmt.Fprintf(a.Stdout, "%s: %s\n", after.Name, result)
	return flags.follow(ctx, a, c, before, after, leaving)
}

// follow waits for the agent, if that was asked for.
func (f editFlags) follow(ctx context.Context, a *app, c *connection, before, after *model.Cluster, leaving []string) error {
	if after.Spec.Paused {
		a.progress("%s is paused: nothing happens until `lotse resume %[1]s`.", after.Name)
	}
	if !*f.wait {
		return nil
	} else if after.Spec.Paused {
		return exitCode(1)
	}
	story := a.newNarrator()
	story.skip(before)
	if len(leaving) > 0 && after.Generation == before.Generation {
		awaitUnstalled(ctx, c, story, min(evictionTakes, *f.timeout))
	}
	_, err := awaitReady(ctx, c, story, *f.timeout, leaving...)
	return err
}
