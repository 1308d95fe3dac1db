package world

import (
	"cmp"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	"sigs.k8s.io/yaml"

	"github.com/lotse-k8s/lotse/label"
	"github.com/lotse-k8s/lotse/model"
	"github.com/lotse-k8s/lotse/model/cloud"
)

// Settle runs until the cluster is Ready and really matches its spec. Then a new
// agent, which has to read everything afresh, must find nothing to do.
func (w *World) Settle() {
	if w.runUntilEmpty(w.mismatch) {
		w.checkAtRest()
	}
}

// runUntilEmpty reports whether the problems have ended in time, in a cluster that is still there.
func (w *World) runUntilEmpty(mismatch func() string) bool {
	const patience = 96 * time.Hour // A node that dies at its job halts the updates for three days.
	if w.deleted() {
		return false
	}
	const mostPasses = 20_000 // An agent that never rests would take minutes to use the patience up.
	start, passes, quiet := w.now, w.counts.Passes, time.Duration(0)
	for problem := "nothing has run"; problem != ""; problem = mismatch() {
		if w.now.Sub(start) > patience || w.counts.Passes-passes > mostPasses || len(w.violations) > 0 {
			w.violate("the cluster does not settle: %s", problem)
			return false
		}
		if quiet > 12*time.Minute { // Long back-offs are skipped over.
			w.now = w.now.Add(time.Hour)
		}
		saves := w.counts.Saves
		w.Run(5 * time.Second)
		if quiet += 5 * time.Second; w.counts.Saves != saves {
			quiet = 0
		}
	}
	return true
}

// hasLapsed is true if the clock has just run out on a removal.
func hasLapsed(before, after *model.ClusterStatus) bool {
	return slices.ContainsFunc(before.NodeSets, func(was *model.NodeSetStatus) bool {
		is := after.NodeSet(was.Name)
		return !was.Removal.Idle.IsZero() && is != nil && is.Removal.Lapsed
	})
}

func (w *World) checkAtRest() {
	w.faults.mishapCall = 0
	before, status := w.counts, &w.cluster.Status
	w.newAgent(w.leader.node).pass()
	was, is := status.Backup, w.cluster.Status.Backup
	timed := w.scalingDown() || hasLapsed(status, &w.cluster.Status) || !was.Time.Equal(&is.Time) || is.Copied.Sub(was.Copied.Time) >= time.Hour
	if (w.counts.Changes != before.Changes || w.counts.Saves != before.Saves) && !timed {
		w.violate("a pass over the settled cluster still makes %d changes, and writes %q", w.counts.Changes-before.Changes, newLines(status, &w.cluster.Status))
	}
}

// newLines returns what either status has and the other lacks.
func newLines(before, after *model.ClusterStatus) (lines []string) {
	counts := map[string]int{}
	for sign, status := range map[int]*model.ClusterStatus{-1: before, 1: after} {
		text, _ := yaml.Marshal(status) // It has only plain values.
		for line := range strings.Lines(string(text)) {
			counts[strings.TrimSpace(line)] += sign
		}
	}
	for _, line := range slices.Sorted(maps.Keys(counts)) {
		if counts[line] != 0 {
			lines = append(lines, fmt.Sprintf("%+d %s", counts[line], line))
		}
	}
	return lines
}

// mismatch says how the world differs from the spec, or is empty.
func (w *World) mismatch() string {
	status := &w.cluster.Status
	ready := meta.FindStatusCondition(status.Conditions, model.ConditionReady)
	if ready == nil || w.leader == nil || w.rival != nil || w.stale() {
		return "no single agent reports on what is so"
	} else if ready.Status != "True" || ready.ObservedGeneration != w.cluster.Generation {
		return "it is not Ready: " + ready.Message
	}
	_, warnings, _ := strings.Cut(ready.Message, "; warning: ") // The condition has only the gravest reason.
	passing := func(reason string) bool { return !w.lastsRightly(reason) }
	for _, c := range status.Conditions {
		if c.Type == model.ConditionBraked || c.Type == model.ConditionWarning && slices.ContainsFunc(strings.Split(warnings, ", "), passing) {
			return c.Message
		}
	}
	spec := w.spec()
	problem := cmp.Or(w.spreadMismatch(spec), w.serverMismatch(spec), w.countMismatch(spec), w.leftovers(), w.resourceMismatch(spec))
	for _, s := range subjects {
		if problem == "" && s.mismatch != nil {
			problem = s.mismatch(w, spec)
		}
	}
	return problem
}

func (w *World) serverMismatch(spec *model.ClusterSpec) string {
	for _, s := range w.servers {
		set, node := spec.NodeSet(s.Labels[label.NodeSet]), w.nodes[s.node]
		switch {
		case !ours(s.Labels):
		case set == nil || !w.recorded(s.node, model.Active, model.Replace):
			return s.Name + " is leaked"
		case !w.serving(s) || s.deaf || !holds(node, readyCondition) || node.Spec.Unschedulable && node.Annotations[byHand] == "" || len(node.Finalizers) == 0 || node.DeletionTimestamp != nil:
			return s.Name + " is not in service"
		case s.order.Roles.Etcd != (w.memberOf(s) != nil):
			return s.Name + " is no etcd member"
		case !nodeIn(&w.cluster.Status, s.node).Since.Failing.IsZero():
			return s.Name + " has a step to try again"
		case node.Annotations[label.Replace] != "":
			return s.Name + " has not been replaced"
		case w.windowClosed():
		case set.Driver != nil || set.SSHSecretName != "":
			if !reflect.DeepEqual(s.order.Driver, set.Driver) || s.order.Version != w.cluster.Status.Versions.Target {
				return s.Name + " does not fit its set"
			}
		case s.order.Roles != set.Roles() || !slices.Contains(set.Locations, s.Location) || !slices.Contains(typesOf(set), s.ServerType),
			!strings.HasPrefix(s.order.ImageID, cmp.Or(set.BaseImage, spec.Versions.BaseImage)), !slices.Equal(s.order.Boot.Packages, set.Boot.Packages),
			s.order.Version != w.cluster.Status.Versions.Target:
			return s.Name + " does not fit its set"
		}
	}
	return ""
}

func (w *World) countMismatch(spec *model.ClusterSpec) string {
	for _, set := range spec.NodeSets {
		count := int32(len(slices.DeleteFunc(slices.Clone(w.servers), func(s *server) bool { return !ours(s.Labels) || s.Labels[label.NodeSet] != set.Name })))
		if set.Replicas != nil && count != *set.Replicas || set.Autoscaling != nil && (count < set.Autoscaling.Min || count > set.Autoscaling.Max) {
			return fmt.Sprintf("set %s has %d servers", set.Name, count)
		}
	}
	return ""
}

// spreadMismatch finds control-plane servers that share a location while one that their set lists has none.
func (w *World) spreadMismatch(spec *model.ClusterSpec) string {
	for _, set := range spec.NodeSets {
		if !set.Roles().ControlPlane() {
			continue
		}
		var counts []int
		for _, location := range set.Locations {
			counts = append(counts, count(w.servers, func(s *server) bool {
				return s.Location == location && ours(s.Labels) && s.born[label.NodeSet] == set.Name
			}))
		}
		if slices.Max(counts)-slices.Min(counts) > 1 && !w.windowClosed() {
			return "set " + set.Name + " is not spread over its locations"
		}
	}
	return ""
}

func (w *World) leftovers() string {
	for name, node := range w.nodes {
		if node.Spec.ProviderID != foreignProvider && w.serverOf(name) == nil {
			return "Node " + name + " is left over"
		}
	}
	for _, m := range w.members {
		if !w.serving(m.server) {
			return "member " + m.Name + " is left over"
		}
	}
	for _, group := range w.resources.PlacementGroups {
		if w.findServer(func(s *server) bool { return s.PlacementGroupID == group.ID }) == nil {
			return "placement group " + group.Name + " is left over"
		}
	}
	return ""
}

func (w *World) resourceMismatch(spec *model.ClusterSpec) string {
	own := count(w.resources.Firewalls, func(f cloud.Firewall) bool {
		return f.Labels[label.Purpose] == model.PurposeNodes || f.Labels[label.Purpose] == model.PurposeAPI
	})
	if len(w.resources.Networks) != 1 || own < 2 || (len(w.resources.LoadBalancers) == 1) != *spec.Access.LoadBalancer {
		return "the network, a firewall or the load balancer is missing or left over"
	}
	for _, f := range w.resources.Firewalls { // A deposed leader may have been the last to write.
		if f.Labels[label.Purpose] == model.PurposeAPI && len(f.Rules) > 0 && !slices.Equal(sorted(f.Rules[0].Sources), sorted(spec.Access.APIFrom)) {
			return "the API's firewall does not follow access.apiFrom"
		}
	}
	for _, b := range w.serviceBalancers {
		admits := func(r cloud.FirewallRule) bool { return slices.Contains(r.Sources, b.PublicIP+"/32") }
		if spec.Network.Mode == model.NetworkMesh && b.Labels[label.ServiceUID] != "" && !slices.ContainsFunc(w.resources.Firewalls, func(f cloud.Firewall) bool { return slices.ContainsFunc(f.Rules, admits) }) {
			return "a Service's load balancer cannot reach the nodes"
		}
	}
	for _, balancer := range w.resources.LoadBalancers {
		if s := w.findServer(func(s *server) bool { return s.order.Roles.APIServer != slices.Contains(balancer.Targets, s.ID) }); s != nil {
			return "the load balancer is wrong about " + s.Name
		}
	}
	return ""
}

// lastsRightly is true of the warnings that only an edit ends: a retiring type, a shared or kept ingress, a set at its max, and one server without a bucket.
func (w *World) lastsRightly(reason string) bool {
	return reason == "Retiring" || reason == "IngressShared" || reason == "IngressKept" || reason == "SetAtMax" && len(w.podsOn("")) > 0 || reason == "BackupOnOneServer" && w.cluster.Spec.Backup.S3SecretName == "" &&
		count(w.servers, func(s *server) bool { return ours(s.Labels) && !s.machine && w.recorded(s.node, inServicePhases...) }) == 1
}
