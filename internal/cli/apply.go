package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"

	"github.com/lotse-k8s/lotse/internal/specfile"
	"github.com/lotse-k8s/lotse/internal/view"
	"github.com/lotse-k8s/lotse/label"
	"github.com/lotse-k8s/lotse/manifests"
	"github.com/lotse-k8s/lotse/model"
	"github.com/lotse-k8s/lotse/model/edit"
	"github.com/lotse-k8s/lotse/model/forecast"
	"github.com/lotse-k8s/lotse/model/project"
	"github.com/lotse-k8s/lotse/rest"
)

// unstallsWithin is how long an edit gets to end a stall from before it.
const unstallsWithin = 30 * time.Second

func applyCommand(a *app) *cobra.Command {
	command := &cobra.Command{
		Use:   "apply -f FILE",
		Short: "Show what a Cluster file would change, ask, and see it through",
		Long: `Shows what lotse plan shows, asks, makes the edit, and follows the agent until the reboots shown are done and the cluster is Ready.
The exit code is 2, and nothing is changed, if the file is bad or would stall the cluster. It is 1 if the cluster stalls all the same.`,
		Example:           "  lotse apply -f cluster.yaml\n  lotse apply -f cluster.yaml --yes --timeout 2h",
		Args:              cobra.NoArgs,
		ValidArgsFunction: cobra.NoFileCompletions,
	}
	path, yes, limit := fileFlag(command), yesFlag(command), timeoutFlag(command)
	command.RunE = func(command *cobra.Command, _ []string) error {
		if *path == "-" && !*yes {
			return usagef("the file comes from stdin, so there is no one to ask: add --yes")
		}
		file, err := a.readEdit(*path)
		if err != nil {
			return err
		}
		return a.apply(command.Context(), file, *yes, *limit)
	}
	return command
}

func (a *app) apply(ctx context.Context, file *specfile.File, yes bool, limit time.Duration) error {
	name := file.Cluster.Name
	planned, err := a.plan(ctx, file)
	if err != nil {
		return err
	} else if planned.c == nil {
		return usagef("there is no running cluster named %s; `lotse create -f FILE` builds it", name)
	}
	if err := view.New(a.Stdout, a.Getenv).Plan(planned.Outlook); err != nil {
		return err
	}
	switch {
	case len(planned.Problems) > 0:
		return usagef("%s would be stalled, so nothing was changed; `kubectl --context %[1]s apply -f FILE` makes the edit all the same", name)
	case !planned.ChangesAnything():
		return nil
	}
	if err := a.confirm(ctx, yes, fmt.Sprintf("Apply this to %s?", name)); err != nil {
		return err
	}
	if err := applyFile(ctx, planned, file); err != nil {
		return err
	}
	if held := project.ReportsHold(planned.stored); held || planned.Paused {
		state := map[bool]string{true: "held after its restore", false: "paused"}[held]
		_, err := fmt.Fprintf(a.Stdout, "%s has the edit, and is %s: nothing follows until `lotse resume %[1]s`\n", name, state)
		return err
	}
	return a.followEdit(ctx, planned, limit)
}

// applyFile leaves the Cluster as kubectl would, so that either can make the next edit.
func applyFile(ctx context.Context, planned *plannedEdit, file *specfile.File) error {
	object, err := manifests.Install{Cluster: file.Cluster}.ClusterObject()
	if err != nil {
		return err
	}
	record := map[string]string{corev1.LastAppliedConfigAnnotation: object.GetAnnotations()[corev1.LastAppliedConfigAnnotation]}
	ctx, cancel := context.WithTimeout(ctx, rest.RequestLimit)
	defer cancel()
	_, err = planned.c.clusters.Update(ctx, file.Cluster.Name, func(cluster *model.Cluster) error {
		if cluster.Generation != planned.stored.Generation || cluster.UID != planned.stored.UID {
			return errors.New("the Cluster has been edited since this plan was made, so nothing was changed: look at a new one")
		}
		edit.Apply(cluster, file.Cluster, file.Unpauses)
		cluster.Spec.SetDefaults() // A zero duration would be stored as given.
		cluster.Annotations = label.Edited(cluster.Annotations, record, nil)
		return nil
	})
	return err
}

func (a *app) followEdit(ctx context.Context, planned *plannedEdit, limit time.Duration) error {
	story, name := a.newNarrator(), planned.stored.Name
	if story.skip(planned.stored); stalled(planned.stored) != nil {
		awaitUnstalled(ctx, planned.c, story, min(limit, unstallsWithin))
	}
	deadline, foretold := time.Now().Add(limit), &reboots{nodes: planned.Rebooted(), begun: map[string]bool{}}
	ready, err := awaitReady(ctx, planned.c, story, limit)
	if err == nil {
		ready, err = foretold.await(ctx, planned.c, story, ready, time.Until(deadline))
	}
	if err != nil {
		a.progress("The edit is made, and the agent goes on with it. `lotse status %s --watch` follows that.", name)
		return err
	}
	rest := cmp.Or(leftForTheWindow(planned.Outlook, ready), foretold.rest(ready))
	_, err = fmt.Fprintf(a.Stdout, "%s is Ready: %s nodes, k3s %s%s\n", name, ready.Status.Nodes, ready.Status.Versions.Current, rest)
	return err
}

// leftForTheWindow is there because a cluster is Ready while all that it has left to do waits.
func leftForTheWindow(outlook *forecast.Outlook, cluster *model.Cluster) string {
	if window := cluster.Spec.Rollout.Window; !window.Open(time.Now()) && len(outlook.Changes)+len(outlook.InPlace) > 0 {
		return "; replacements and restarts follow in the rollout window: " + window.String()
	}
	return ""
}
