// Package forecast is `lotse plan`. It plays the agent's own passes against a stand-in for the cluster until they
// find nothing more to do, and tells how the end differs from the beginning. So it foretells a feature without knowing of it.
package forecast

import (
	"context"
	"net/netip"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/lotse-k8s/lotse/label"
	"github.com/lotse-k8s/lotse/model"
	"github.com/lotse-k8s/lotse/model/internal/observe"
	"github.com/lotse-k8s/lotse/model/internal/pass"
	"github.com/lotse-k8s/lotse/model/internal/standin"
	"github.com/lotse-k8s/lotse/model/kube"
	"github.com/lotse-k8s/lotse/model/plan"
	"github.com/lotse-k8s/lotse/model/waste"
)

// Edit is what a forecast is about.
type Edit struct {
	Identity model.Identity
	// Cluster holds the spec to try and the present status, if there is one.
	Cluster *model.Cluster
	// Applied is the spec that this status is about. It is nil if that is the Cluster's own, or if the cluster is new.
	Applied *model.ClusterSpec
	// AppliedMeta has the labels and annotations from before the edit. It is nil if they are the Cluster's own.
	AppliedMeta *metav1.ObjectMeta
	// Replace names the nodes that `lotse replace` is about to ask for.
	Replace []string
	// Leader is the node of the leading agent, which goes last among equals. Caller is the address that Hetzner's firewalls see of whoever asks. Both may be unknown.
	Leader string
	Caller netip.Addr
}

// Of tells what the agent would do if every step succeeded. It only reads. For a new cluster ReadKube may return nil.
func Of(ctx context.Context, act plan.Actions, edit Edit, now time.Time) (*Outlook, error) {
	present, err := read(ctx, act, edit, now)
	if err != nil {
		return nil, err
	}
	o := &Outlook{Changes: []Change{}, Before: present.Cost(), Paused: edit.Cluster.Spec.Paused}
	before := asApplied(ctx, act, present, edit.Applied)
	world := standIn(ctx, act, edit, before, present)
	rehearsal := newRehearsal(world, edit, present)
	after, err := rehearsal.play(ctx)
	if err != nil {
		return nil, err
	}
	if edit.AppliedMeta != nil {
		o.Fields = changedMetadata(edit.AppliedMeta, &edit.Cluster.ObjectMeta)
	}
	if edit.Applied != nil {
		o.Fields = append(o.Fields, changedFields(before.Spec, present.Spec)...)
	}
	o.takeServers(rehearsal.servers, world)
	o.Resources = changedResources(before, after, world)
	o.Marks = changedMarks(before, after)
	o.Access = changedAccess(before.Spec, present.Spec)
	o.After, o.AtMax = after.Cost(), costAtMax(after)
	if len(present.Kube.Nodes) > 0 { // A new cluster's pods are yet to come.
		o.Waste = waste.Of(after.Cluster, after.Kube, after.Memory.Catalog.Value)
	}
	o.takeJobs(world)
	o.takePods(after, world)
	o.warn(before, after, world, edit.Caller)
	o.noteRoutine(before.Spec.Maintenance, present)
	o.conclude(present, after)
	for _, texts := range [][]string{o.Problems, o.Notes} {
		for i := range texts {
			texts[i] = world.Unknown(texts[i])
		}
	}
	return o, nil
}

// standIn copies the cluster, with what the edit does besides its spec.
func standIn(ctx context.Context, act plan.Actions, edit Edit, before, present *pass.State) *standin.World {
	world := standin.New(act, before)
	for _, node := range edit.Replace {
		_ = world.PatchNode(ctx, kube.Patch{Name: node, SetAnnotations: map[string]string{label.Replace: "true"}}) // It never fails.
	}
	if !*before.Spec.Maintenance.Reboot && *present.Spec.Maintenance.Reboot { // Any others are routine, which no edit calls for.
		world.AskForReboots()
	}
	return world
}

// read is the only look at the servers and their surroundings. It leaves out the hold after a restore, which only delays the changes.
func read(ctx context.Context, act plan.Actions, edit Edit, now time.Time) (*pass.State, error) {
	p := pass.NewMemory(edit.Identity, model.Runner{}).NewState(edit.Cluster.DeepCopy(), act.ReadKube(), now)
	observe.ReadDrivers(ctx, act, p, act.ReadDrivers())
	if observe.ReadCloud(ctx, act, p); p.Blind {
		return nil, p.Memory.Cloud.Err
	}
	if restored := p.RestoredAt(); restored.After(now) { // With a clock that is behind, each new API server would be replaced as an old one.
		p.Now = restored
	}
	observe.Discover(p)
	observe.ReadReleases(ctx, act, p)
	if network := p.Network(); network != nil {
		network.Labels = label.Edited(network.Labels, nil, []string{label.Hold})
	}
	return p, p.SpecErr
}

// asApplied is the same reading under the spec from before the edit, which tells what the servers have on them.
func asApplied(ctx context.Context, act plan.Actions, present *pass.State, applied *model.ClusterSpec) *pass.State {
	cluster := *present.Cluster
	if cluster.Generation = 0; applied != nil { // So it is not taken for the spec that the memory has seen.
		cluster.Spec = *applied
	}
	p := present.Memory.NewState(&cluster, present.Kube, present.Now)
	observe.ReadParts(ctx, act, p)
	return p
}
