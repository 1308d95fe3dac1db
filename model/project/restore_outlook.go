package project

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/lotse-k8s/lotse/label"
	"github.com/lotse-k8s/lotse/model"
	"github.com/lotse-k8s/lotse/model/cloud"
	"github.com/lotse-k8s/lotse/model/driver"
	"github.com/lotse-k8s/lotse/model/forecast"
	"github.com/lotse-k8s/lotse/model/ingress"
	"github.com/lotse-k8s/lotse/model/internal/pass"
	"github.com/lotse-k8s/lotse/model/internal/release"
	"github.com/lotse-k8s/lotse/model/kube"
	"github.com/lotse-k8s/lotse/model/plan"
)

// Forecast tells what the restored agent would do once it is resumed. It only reads.
// It leaves out the sets of node drivers and of hosts, which only the running cluster can look into.
func (r *Restoration) Forecast(ctx context.Context, act plan.Actions, identity model.Identity, now time.Time) (*forecast.Outlook, error) {
	cluster := r.Restored.DeepCopy()
	world := afterRestore{Actions: act, at: r.At, founder: r.Source.Server, kube: r.Source.Contents.Kube}
	world.kube.Nodes = map[string]*kube.Node{}
	for name, node := range r.Source.Contents.Kube.Nodes {
		if !model.IsMachineID(node.CloudID()) {
			world.kube.Nodes[name] = node
		}
	}
	cluster.Spec.NodeSets = slices.DeleteFunc(cluster.Spec.NodeSets, func(set model.NodeSetSpec) bool { return set.Driver != nil || set.OfHosts() })
	for _, set := range cluster.Status.NodeSets {
		set.Nodes = slices.DeleteFunc(set.Nodes, (*model.NodeStatus).OnMachine)
	}
	if !r.InPlace {
		world.at, world.founder = now, r.pretendFounder(identity, now)
		world.kube.Nodes[world.founder.Name] = &kube.Node{Name: world.founder.Name, Ready: true, Voter: true, Finalized: true}
	}
	return forecast.Of(ctx, world, forecast.Edit{Identity: identity, Cluster: cluster}, now)
}

func (r *Restoration) pretendFounder(identity model.Identity, now time.Time) cloud.Server {
	const name = "the-new-api-server"
	spec := &r.Cluster.Spec
	set := spec.NodeSets[slices.IndexFunc(spec.NodeSets, canFound)]
	return cloud.Server{ID: name, Name: name, State: cloud.ServerRunning, Created: now, Labels: identity.LabelsFor(map[string]string{
		label.NodeSet: set.Name, label.APIServer: "true", label.Etcd: "true", label.Version: strings.ReplaceAll(spec.Versions.Kubernetes, "+", "_"),
	})}
}

// afterRestore is the project as it is, with the restore's marks, and Kubernetes as the source has it.
type afterRestore struct {
	plan.Actions
	at      time.Time
	founder cloud.Server
	kube    kube.Cluster
}

func (w afterRestore) ReadKube() *kube.Cluster     { return &w.kube }
func (w afterRestore) ReadDrivers() *driver.Report { return nil }

// ReadIngress has no API to ask. What becomes of the load balancer follows from the spec and the status.
func (w afterRestore) ReadIngress(context.Context, bool) (*ingress.Seen, error) {
	return &ingress.Seen{}, nil
}

func (w afterRestore) ListServers(ctx context.Context) ([]cloud.Server, error) {
	servers, err := w.Actions.ListServers(ctx)
	return append(slices.DeleteFunc(servers, func(s cloud.Server) bool { return s.ID == w.founder.ID }), w.founder), err
}

func (w afterRestore) ReadResources(ctx context.Context) (*cloud.Resources, error) {
	resources, err := w.Actions.ReadResources(ctx)
	if err != nil {
		return nil, err
	}
	for i := range resources.Networks {
		marks := map[string]string{label.Founder: w.founder.NodeName(), label.Restored: strconv.FormatInt(w.at.Unix(), 10)}
		resources.Networks[i].Labels = label.Edited(resources.Networks[i].Labels, marks, nil)
	}
	return resources, nil
}

// Lost returns the workers that an outlook deletes, and why, but for those that are gone already; and the ingress's load balancer.
// A restore resumes by itself only if there is none: the spec that it has brought back may be older than they are.
func (e *Owned) Lost(outlook *forecast.Outlook) (lost []forecast.Change) {
	for _, change := range outlook.Changes {
		worker := func(s cloud.Server) bool { return s.ID == change.CloudID && !inControlPlane(&s) }
		if change.Action == "remove" && (model.IsMachineID(change.CloudID) || slices.ContainsFunc(e.Servers, worker)) {
			lost = append(lost, change)
		}
	}
	if b := outlook.IngressLost; b != nil {
		lost = append(lost, forecast.Change{Action: "remove", Node: b.Name, Reason: "spec.ingress is off, so the address " + b.PublicIP + " is lost for good"})
	}
	return lost
}

// WhyHeld advises on what is [Owned.Lost]. No spec keeps a worker whose minor is ahead of the restored control plane's.
func WhyHeld(lost []forecast.Change, restored string) error {
	var bySpec, ahead, sentences []string
	controlPlane, known := release.Parse(restored)
	for _, change := range lost {
		if worker, _ := release.Parse(change.Version); known && worker.Minor > controlPlane.Minor {
			ahead = append(ahead, change.Node)
		} else {
			bySpec = append(bySpec, change.Node)
		}
	}
	if len(bySpec) > 0 {
		sentences = append(sentences, fmt.Sprintf("its spec would delete %s. To keep what is there, apply your latest file first", strings.Join(bySpec, ", ")))
	}
	if len(ahead) > 0 {
		sentences = append(sentences, fmt.Sprintf("a resume deletes %s under any spec, since no worker may be a minor ahead of the snapshot's %s. "+
			"Copy what you need off them with `lotse ssh` first", strings.Join(ahead, ", "), restored))
	}
	return errors.New(strings.Join(sentences, "; "))
}

// ReportsHold reports whether a status is from the agent of a restored cluster that is held.
func ReportsHold(cluster *model.Cluster) bool { return stalledBy(cluster) == pass.ReasonRestored.Name }

func stalledBy(cluster *model.Cluster) string {
	if c := meta.FindStatusCondition(cluster.Status.Conditions, model.ConditionStalled); c != nil && c.Status == metav1.ConditionTrue {
		return c.Reason
	}
	return ""
}

// Progress is how far a resumed cluster has come.
type Progress int

// The kinds of progress.
const (
	Underway Progress = iota
	// Hindered is a stall that should pass: the agent has yet to see the resume, or the old servers to leave the quota.
	Hindered
	// Ended means that it is Ready, or needs a person.
	Ended
)

// ProgressOf takes a status from after [ReportsHold].
func ProgressOf(cluster *model.Cluster) Progress {
	switch reason := stalledBy(cluster); {
	case reason == pass.ReasonRestored.Name || reason == pass.ReasonQuota.Name:
		return Hindered
	case reason != "" || cluster.Spec.Paused || meta.IsStatusConditionTrue(cluster.Status.Conditions, model.ConditionReady):
		return Ended
	}
	return Underway
}
