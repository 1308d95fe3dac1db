package cli

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/lotse-k8s/lotse/label"
	"github.com/lotse-k8s/lotse/model"
	"github.com/lotse-k8s/lotse/model/edit"
	"github.com/lotse-k8s/lotse/model/forecast"
	"github.com/lotse-k8s/lotse/model/kube"
	"github.com/lotse-k8s/lotse/rest"
)

// replacing is one run of lotse replace.
type replacing struct {
	*app
	c       *connection
	cluster *model.Cluster
}

func replaceCommand(a *app) *cobra.Command {
	command := &cobra.Command{
		Use:   "replace NODE | SET",
		Short: "Replace a node or a whole set, new before old",
		Long: `Ask the agent for a new node, and to drain and delete this one once the new one is in service.
On a terminal it asks first if pods would fit nowhere, not come back, or block the drain.

A set's nodes are replaced as fast as rollout.maxSurge allows, and without waiting for
rollout.window. Those that lotse.dev/do-not-disrupt holds are left out, until you name them.`,
		Example: "  lotse replace prod-worker-2\n  lotse replace worker --wait",
		Args:    cobra.ExactArgs(1),
		ValidArgsFunction: func(command *cobra.Command, args []string, _ string) ([]string, cobra.ShellCompDirective) {
			return a.completeFrom(command, args, setAndNodeNames)
		},
	}
	flags, yes := a.editFlags(command), yesFlag(command)
	command.RunE = func(command *cobra.Command, args []string) (err error) {
		ctx, run := command.Context(), replacing{app: a}
		if run.c, run.cluster, err = a.open(ctx, *flags.cluster); err != nil {
			return err
		}
		nodes, err := run.nodesOf(ctx, args[0])
		if err != nil {
			return err
		}
		if err := a.confirmPods(ctx, run.cluster.Name, *yes, func(tried *forecast.Edit) { tried.Replace = nodes }); err != nil {
			return err
		}
		if nodes, err = run.request(ctx, nodes); err != nil {
			return err
		}
		fmt.Fprintf(a.Stdout, "%s: replacing %s\n", run.cluster.Name, strings.Join(nodes, ", "))
		return flags.follow(ctx, a, run.c, run.cluster, run.cluster, nodes)
	}
	return command
}

func (r replacing) nodesOf(ctx context.Context, name string) ([]string, error) {
	set := r.cluster.Status.NodeSet(name)
	switch node, _ := r.cluster.Status.Node(name); {
	case node != nil:
		return []string{name}, badUsage(edit.CheckReplace(r.cluster, name))
	case set == nil || r.cluster.Spec.NodeSet(name) == nil:
		return nil, usagef("%s has no node or set named %q: `lotse status` lists them", r.cluster.Name, name)
	}
	known, err := r.readHolds(ctx)
	if err != nil {
		return nil, fmt.Errorf("look for nodes that must not be disrupted: %w", err)
	}
	nodes, held := edit.ToReplace(r.cluster, set, known)
	for _, h := range held {
		r.progress("%s is left out: %s has %s. Naming the node replaces it all the same.", h.Node, h.By, label.DoNotDisrupt)
	}
	if len(nodes) == 0 {
		return nil, fmt.Errorf("the set %s has no node in service that may be disrupted, so nothing was changed", name)
	}
	for _, node := range nodes {
		if err := edit.CheckReplace(r.cluster, node); err != nil {
			return nil, badUsage(err)
		}
	}
	return nodes, nil
}

func (r replacing) readHolds(ctx context.Context) (*kube.Cluster, error) {
	ctx, cancel := context.WithTimeout(ctx, readingLimit)
	defer cancel()
	nodes, err := r.c.core.Nodes().List(ctx, metav1.ListOptions{})
	if err != nil {
		return nil, err
	}
	pods, err := r.c.core.Pods(metav1.NamespaceAll).List(ctx, metav1.ListOptions{})
	if err != nil {
		return nil, err
	}
	known := &kube.Cluster{Nodes: map[string]*kube.Node{}, Pods: map[string][]*kube.Pod{}}
	for _, node := range nodes.Items {
		known.Nodes[node.Name] = kube.NodeFrom(&node)
	}
	for _, pod := range pods.Items {
		known.Pods[pod.Spec.NodeName] = append(known.Pods[pod.Spec.NodeName], kube.PodFrom(&pod))
	}
	return known, nil
}

// request annotates the Nodes, and returns those that it has.
func (r replacing) request(ctx context.Context, nodes []string) (asked []string, err error) {
	patch := fmt.Appendf(nil, `{"metadata":{"annotations":{%q:"true"}}}`, label.Replace)
	for _, node := range nodes {
		limited, cancel := context.WithTimeout(ctx, rest.RequestLimit)
		_, err = r.c.core.Nodes().Patch(limited, node, types.MergePatchType, patch, metav1.PatchOptions{})
		cancel()
		switch {
		case err == nil:
			asked = append(asked, node)
		case apierrors.IsNotFound(err):
			r.progress("%s has lost its Node, so the agent repairs it without being asked: see `lotse status`.", node)
		case len(asked) > 0:
			return nil, fmt.Errorf("%s and those after it stay, and only %s are replaced: %w", node, strings.Join(asked, ", "), err)
		default:
			return nil, err
		}
	}
	if len(asked) == 0 {
		return nil, exitCode(1)
	}
	return asked, nil
}

func setAndNodeNames(cluster *model.Cluster) []string {
	return slices.Concat(setNames(cluster), nodeNames(cluster))
}
