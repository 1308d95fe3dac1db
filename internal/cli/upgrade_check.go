package cli

import (
	"context"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"

	"github.com/lotse-k8s/lotse/model"
	"github.com/lotse-k8s/lotse/model/validate"
)

// checkSpec refuses an upgrade after which the new agent would stop, or lose a part of the spec. It only reads.
func (s *salvage) checkSpec(ctx context.Context) error {
	const unchanged = "Nothing was changed. Edit the Cluster and run this again, or add --force"
	if s.force || s.clusterLost {
		return nil
	}
	identity := model.Identity{ID: s.key.ClusterID(), Name: s.identity.Name, Network: s.identity.Network}
	if err := validate.Edit(identity, s.cluster); err != nil {
		return usagef("this release does not accept the spec of %s, and its agent would repair nothing:\n%w\n%s", s.cluster.Name, err, unchanged)
	}
	switch unknown, err := s.run.UnknownFields(ctx, s.cluster.Name); {
	case err != nil:
		return err
	case unknown != "":
		return usagef("this release is older than the spec of %s, and would drop from it: %s\n%s", s.cluster.Name, unknown, unchanged)
	}
	if problems := s.foresee(ctx); len(problems) > 0 {
		return usagef("%s is Ready, and this release would stall it:\n%s\n%s", s.cluster.Name, strings.Join(problems, "\n"), unchanged)
	}
	return nil
}

// foresee plans as the new agent would. It does so only for a cluster at rest, where all that it finds is this release's doing.
func (s *salvage) foresee(ctx context.Context) (problems []string) {
	status := &s.cluster.Status
	rolls := slices.ContainsFunc(status.NodeSets, func(set *model.NodeSetStatus) bool { return set != nil && set.Outdated > 0 })
	if rolls || s.cluster.Spec.Paused || !meta.IsStatusConditionTrue(status.Conditions, model.ConditionReady) {
		return nil
	}
	outlook, err := s.forecast(ctx)
	if err != nil {
		s.app.progress("The spec is valid, but it is not checked against what Hetzner sells: %v", err)
		return nil
	}
	if removals := outlook.Removals(); len(removals) > 0 && len(outlook.Problems) == 0 {
		s.app.progress("The new agent will replace %s: %s", strings.Join(removals, ", "), outlook.Changes[0].Reason)
	}
	return outlook.Problems
}
