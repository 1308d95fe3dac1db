package forecast

import (
	"github.com/lotse-k8s/lotse/model"
	"github.com/lotse-k8s/lotse/model/cloud"
	"github.com/lotse-k8s/lotse/model/system"
	"github.com/lotse-k8s/lotse/model/waste"
)

// Outlook is what the agent would do about a Cluster.
type Outlook struct {
	// Fields are those that the edit changes, with the Cluster's labels and annotations. A new cluster has none.
	Fields  []Field  `json:"fields,omitempty"`
	Changes []Change `json:"changes"`
	// Resources is what would become of all else at Hetzner.
	Resources []Resource `json:"resources,omitempty"`
	// InPlace is what would be done to nodes that stay, in order, and Marks to their labels, annotations and taints.
	InPlace []InPlace `json:"inPlace,omitempty"`
	Marks   []Marks   `json:"marks,omitempty"`
	// Addons is what would be installed in the cluster, or removed from it.
	Addons []Addon  `json:"addons,omitempty"`
	Pods   Pods     `json:"pods,omitzero"`
	Access []Access `json:"access,omitempty"`
	// Before and After are the costs now and once all changes are made. AtMax is set if autoscaling could add to that.
	Before model.CostStatus `json:"before"`
	After  model.CostStatus `json:"after"`
	AtMax  *AtMax           `json:"atMax,omitempty"`
	// Waste is what today's pods would request of each set, once all changes are made.
	Waste []waste.Set `json:"waste,omitempty"`
	// IngressLost is the ingress's load balancer, if that would be deleted. A warning says so.
	IngressLost *cloud.LoadBalancer `json:"-"`
	// Paused means that none of it happens until the cluster is resumed.
	Paused bool `json:"paused,omitempty"`
	// Problems would stall the cluster, and Warnings are harm that it would do. Notes are other things that it would wait for or tell of.
	Problems []string `json:"problems,omitempty"`
	Warnings []string `json:"warnings,omitempty"`
	Notes    []string `json:"notes,omitempty"`
}

// Field is one of the Cluster's, with its values as JSON. A value is empty where the field is not set.
type Field struct {
	Path string `json:"path"`
	From string `json:"from,omitempty"`
	To   string `json:"to,omitempty"`
}

// The actions on a server, a resource or an add-on.
const (
	Add    = "add"
	Update = "change"
	Remove = "remove"
)

// OwnHost stands for the server type of a host of the user's own, and its address for the location.
const OwnHost = "own host"

// Change is one server that would be bought or deleted.
type Change struct {
	// Step counts from 1. The changes of one step happen side by side.
	Step int `json:"step"`
	// Action is "add" or "remove".
	Action string `json:"action"`
	Set    string `json:"set"`
	Node   string `json:"node"`
	// CloudID is set for a server or machine that is deleted.
	CloudID string `json:"-"`
	// Replaces names the node whose place an added one takes.
	Replaces string `json:"replaces,omitempty"`
	// Autoscaled is true of one that is added for pending pods or spare room.
	Autoscaled bool   `json:"autoscaled,omitempty"`
	ServerType string `json:"serverType,omitempty"`
	Location   string `json:"location,omitempty"`
	Version    string `json:"version,omitempty"`
	// Monthly is the server's net price with its address, in the currency of the outlook. It is empty if unknown.
	Monthly string `json:"monthly,omitempty"`
	Reason  string `json:"reason"`
}

// Resource is one that would be made, changed or deleted.
type Resource struct {
	Action string             `json:"action"`
	Kind   cloud.ResourceKind `json:"kind"`
	Name   string             `json:"name"`
	// Monthly is empty for one that costs nothing.
	Monthly string `json:"monthly,omitempty"`
	// Gains and Loses are its rules, targets, labels and settings.
	Gains []string `json:"gains,omitempty"`
	Loses []string `json:"loses,omitempty"`
}

// InPlace is one change to nodes that stay.
type InPlace struct {
	// Action is "write", "run", "restart" (of k3s), "drain" (and restart) or "reboot".
	Action system.Need `json:"action"`
	Nodes  []string    `json:"nodes"`
	Reason string      `json:"reason"`
}

// Rebooted names the nodes that are.
func (o *Outlook) Rebooted() (nodes []string) {
	for _, c := range o.InPlace {
		if c.Action == system.Reboot {
			nodes = append(nodes, c.Nodes...)
		}
	}
	return nodes
}

// Marks is one change to the Nodes that stay.
type Marks struct {
	Nodes []string `json:"nodes"`
	Gains []string `json:"gains,omitempty"`
	Loses []string `json:"loses,omitempty"`
}

// Addon is one part of spec.ingress.
type Addon struct {
	Action string `json:"action"`
	Name   string `json:"name"`
}

// Pods is what would become of them. Each list has "<namespace>/<name>".
type Pods struct {
	// Evicted counts those that would have to leave their nodes.
	Evicted int `json:"evicted,omitempty"`
	// Stranded would be evicted and fit nowhere. Lost would be evicted, and have no controller to start them again.
	Stranded []string `json:"stranded,omitempty"`
	Lost     []string `json:"lost,omitempty"`
	// Unsuited would keep running, but no Node would take them again.
	Unsuited []string `json:"unsuited,omitempty"`
	// Budgets are the PodDisruptionBudgets that would block a drain for good.
	Budgets []string `json:"budgets,omitempty"`
}

// Access is someone who would gain or lose a way in.
type Access struct {
	Gains bool   `json:"gains"`
	Who   string `json:"who"`
	To    string `json:"to"`
}

// AtMax is the bill with every autoscaled set at its max, in its dearest type and location.
type AtMax struct {
	Monthly string     `json:"monthly"`
	Sets    []SetAtMax `json:"sets"`
	// Ceiling is autoscaling.maxMonthlyCost, if that is lower.
	Ceiling string `json:"ceiling,omitempty"`
}

// SetAtMax is one set's part in that.
type SetAtMax struct {
	Name string `json:"name"`
	Max  int    `json:"max"`
	// Monthly is empty for a driver's set.
	Monthly string `json:"monthly,omitempty"`
}

// ChangesAnything is false if the Cluster is as applied, and the agent has nothing left to do about it.
func (o *Outlook) ChangesAnything() bool {
	return len(o.Fields)+len(o.Changes)+len(o.Resources)+len(o.InPlace)+len(o.Marks)+len(o.Addons) > 0
}

// Removals returns the nodes that would be deleted, with or without a replacement.
func (o *Outlook) Removals() (nodes []string) {
	for _, change := range o.Changes {
		if change.Action == Remove {
			nodes = append(nodes, change.Node)
		}
	}
	return nodes
}
