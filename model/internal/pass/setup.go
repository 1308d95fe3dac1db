package pass

import (
	"cmp"
	"slices"
	"time"

	"github.com/lotse-k8s/lotse/model"
	"github.com/lotse-k8s/lotse/model/cloud"
	"github.com/lotse-k8s/lotse/model/internal/fit"
	"github.com/lotse-k8s/lotse/model/system"
	"github.com/lotse-k8s/lotse/model/wait"
)

// Kind is what nodes have in common whose parts are the same.
type Kind struct {
	model.Roles
	Set, ServerType string
	OnMachine       bool
	Reserves        system.Reserves
	Private, OnHost bool
}

// KindOf returns a node's kind.
func KindOf(n *Node) Kind {
	return Kind{n.Roles, n.Set.Name, n.ServerType, n.OnMachine(), reservesOf(n), n.Private(), n.OnHost()}
}

// SetupOf returns what the parts of such nodes are rendered from. It needs a reading of the resources.
func SetupOf(p *State, kind Kind) system.Setup {
	keys := []string{cloud.KeyBody(p.Memory.Identity.LoginKey)}
	for _, entry := range p.Spec.Access.SSHKeys {
		key := cloud.KeyBody(entry)
		if registered := p.Memory.Resources.Value.SSHKey(entry); registered != nil {
			key = cmp.Or(key, cloud.KeyBody(registered.PublicKey))
		}
		if key != "" {
			keys = append(keys, key)
		}
	}
	slices.Sort(keys)
	setup := system.Setup{APIServer: kind.APIServer, Etcd: kind.Etcd, Foreign: kind.OnMachine, SSHKeys: slices.Compact(keys)}
	setup.Reserves, setup.PodsNeedMetadata = kind.Reserves, podsNeedMetadata(p)
	if kind.OnHost {
		setup.Host = hostSetup(p, kind.Set)
	}
	setup.Registries, setup.RegistryMirrors = p.Spec.Registries, mirrorsOf(p, kind)
	setup.Private = kind.Private
	if kind.APIServer {
		setup.Gateway = gatewaySetup(p)
		if address := FloatingAPI(p); address != nil {
			setup.APIAddress = address.IP
		}
		setup.Audit, setup.OIDC = *p.Spec.Access.Audit, p.Spec.Access.OIDC
	}
	return setup
}

// Wanted is what the nodes of one kind should have, as of Time. Err tells of parts that are missing from it.
type Wanted struct {
	Setup system.Setup
	Parts []system.Part
	Time  time.Time
	Err   error
}

// Chore is a job that a node is due for.
type Chore struct {
	system.Job
	// Reason completes "the node has had …".
	Reason string
}

// Refusal is what has kept a node from being drained for a job, and since when.
type Refusal struct {
	Why   wait.Reason
	Since time.Time
}

// Maintainable is true of a running server of ours that has pods, or may get some.
func (n *Node) Maintainable() bool {
	return n.Server != nil && !n.Off() && (n.InService() || n.In(model.Delete, model.Draining) && n.HasServed() && n.Ready())
}

// HasPart reports whether it has said that it has today's form of a part, or none if none is wanted.
func (n *Node) HasPart(name string) bool {
	report := n.Notes.System.Report
	return report != nil && n.Wanted != nil && slices.ContainsFunc(n.Wanted.Parts, func(part system.Part) bool {
		return part.Name == name && part.Digest == report.Parts[name]
	})
}

// BudgetsOf returns the pods' disruption budgets.
func BudgetsOf(p *State) *fit.BudgetIndex {
	if p.Budgets == nil {
		p.Budgets = fit.NewBudgetIndex(p.Kube.Budgets)
	}
	return p.Budgets
}
