package model

import (
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/lotse-k8s/lotse/label"
)

// A name is for people, and two things can share one. This file says what a name may stand for.

const reasonWrongName = "WrongName"

// Named returns the clusters that have this name or id.
func (i *Inventory) Named(name string) []*Estate {
	return slices.DeleteFunc(i.Estates(), func(e *Estate) bool { return e.Name != name && e.ID != name })
}

// EstateToFound returns what a cluster that is about to be created or restored has already.
// It gives [ErrNameTaken] if another cluster has the name.
func (i *Inventory) EstateToFound(id, name string) (*Estate, error) {
	if slices.ContainsFunc(i.Estates(), func(e *Estate) bool { return e.Name == name && e.ID != id }) {
		return nil, fmt.Errorf("%w: %s", ErrNameTaken, name)
	}
	estate := i.Estate(id, name)
	if estate.State() == EstateDeleting {
		return nil, fmt.Errorf("%s is half deleted: finish with `lotse delete %[1]s` first", name)
	}
	return estate, nil
}

// Node finds a server of any cluster by the name that it was ordered under. The estate is nil if there is none.
func (i *Inventory) Node(name string) (*Estate, Server) {
	for _, estate := range i.Estates() {
		for _, server := range estate.Servers {
			if server.nodeName() == name {
				return estate, server
			}
		}
	}
	return nil, Server{}
}

// Rescue returns a firewall that lets an operator in for a day, with the ID of an earlier one whose place it takes.
// That is known by its label, since the Console can rename it.
func (e *Estate) Rescue(sources []string, now time.Time) Firewall {
	firewall := rescueFirewall(Identity{ID: e.ID, Name: e.Name}, sources, now)
	if i := slices.IndexFunc(e.Firewalls, func(f Firewall) bool { return f.Labels[label.Purpose] == purposeRescue }); i >= 0 {
		firewall.ID = e.Firewalls[i].ID
	}
	return firewall
}

// MarkStranger says in the status of a Cluster of another name why nothing happens. It reports whether the status has changed.
func (id Identity) MarkStranger(c *Cluster) bool {
	if c.Name == id.Name {
		return false
	}
	refusal := metav1.Condition{
		Type: ConditionReady, Status: metav1.ConditionFalse, ObservedGeneration: c.Generation, Reason: reasonWrongName,
		Message: fmt.Sprintf("this cluster is named %s, so the agent ignores this Cluster: set metadata.name to %[1]s, or use another kubeconfig", id.Name),
	}
	c.Status.ObservedGeneration = c.Generation
	changed := meta.SetStatusCondition(&c.Status.Conditions, refusal)
	refusal.Type, refusal.Status = ConditionStalled, metav1.ConditionTrue
	return meta.SetStatusCondition(&c.Status.Conditions, refusal) || changed
}
