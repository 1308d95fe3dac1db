package view

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/lotse-k8s/lotse/model/ownhost"
	"github.com/lotse-k8s/lotse/model/wait"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/lotse-k8s/lotse/internal/escape"
	"github.com/lotse-k8s/lotse/model"
	"github.com/lotse-k8s/lotse/model/cloud"
	"github.com/lotse-k8s/lotse/model/waste"
)

// Status is a cluster at one moment.
type Status struct {
	Cluster *model.Cluster
	// Prices may be nil, which leaves out each node's cost.
	Prices *cloud.Catalog
	// Waste is nil if the pods were not read.
	Waste []waste.Set
	// Doubt, if set, says why the Cluster's status may be out of date.
	Doubt string
	// Lost says what is missing of Lotse's own objects.
	Lost []string
	Now  time.Time
}

// Believed returns the Cluster for a script to read. In doubt, Ready is Unknown.
func (st Status) Believed() *model.Cluster {
	if st.Doubt == "" {
		return st.Cluster
	}
	cluster := st.Cluster.DeepCopy()
	meta.SetStatusCondition(&cluster.Status.Conditions, metav1.Condition{
		Type: model.ConditionReady, Status: metav1.ConditionUnknown, ObservedGeneration: cluster.Generation, Reason: "NoAgent", Message: st.Doubt,
	})
	return cluster
}

// Failing is true if the cluster is Stalled, or no agent is known to stand behind its status.
func (st Status) Failing() bool {
	return st.Doubt != "" || meta.IsStatusConditionTrue(st.Cluster.Status.Conditions, model.ConditionStalled)
}

// Status shows whatever needs a person, and then the sets and nodes as a tree.
func (s *Screen) Status(status Status) error { return s.print(s.statusLines(status)) }

func (s *Screen) statusLines(status Status) []string {
	return slices.Concat(needsPerson(status.concerns()), status.summary(), []string{""}, s.tree(status), status.usage())
}

func needsPerson(concerns []string) []string { return alarm("Needs attention", concerns) }

func alarm(heading string, concerns []string) []string {
	if len(concerns) == 0 {
		return nil
	}
	lines := []string{bad.Bold(true).Render(heading)}
	for _, concern := range concerns {
		lines = append(lines, bad.Render("  ! ")+escape.Line(concern))
	}
	return append(lines, "")
}

// concerns are the doubt, and then the agent's own findings, which a condition lists one to a line.
func (st Status) concerns() (concerns []string) {
	if st.Doubt != "" {
		concerns = append(concerns, st.Doubt)
	}
	concerns = append(concerns, st.Lost...)
	for _, condition := range st.Cluster.Status.Conditions {
		routine := condition.Type == model.ConditionReady || condition.Type == model.ConditionReconciling
		if !routine && condition.Status == "True" {
			for finding := range strings.SplitSeq(condition.Message, "\n") {
				concerns = append(concerns, condition.Type+": "+finding)
			}
		}
	}
	return concerns
}

// answered reports whether the conditions are about the present spec.
func (st Status) answered() bool {
	ready := meta.FindStatusCondition(st.Cluster.Status.Conditions, model.ConditionReady)
	return ready == nil || ready.ObservedGeneration >= st.Cluster.Generation
}

func (st Status) state() string {
	conditions := st.Cluster.Status.Conditions
	switch {
	case st.Doubt != "":
		return bad.Render("Unknown")
	case meta.IsStatusConditionTrue(conditions, model.ConditionStalled):
		return bad.Render("Stalled")
	case st.Cluster.Spec.Paused:
		return caution.Render("Paused")
	case !st.answered(), meta.IsStatusConditionTrue(conditions, model.ConditionReconciling):
		return coming.Render("Reconciling")
	case meta.IsStatusConditionTrue(conditions, model.ConditionReady):
		return good.Render("Ready")
	}
	return caution.Render("Not ready")
}

func (st Status) summary() []string {
	status := &st.Cluster.Status
	var t Table
	line := func(name, format, text string) {
		if text != "" {
			t.add(faint.Render(name), escape.Line(fmt.Sprintf(format, text)))
		}
	}
	t.add(strong.Render(st.Cluster.Name), st.state())
	if work := meta.FindStatusCondition(status.Conditions, model.ConditionReconciling); work != nil && work.Status == "True" {
		line("Doing", "%s", work.Message)
	} else if work != nil {
		line("To do", "%s", work.Message)
	}
	line("Nodes", "%s ready", status.Nodes)
	line("Version", "%s", versionText(status.Versions))
	line("API", "%s", status.APIEndpoint)
	line("Egress", "%s", egressText(status.Egress))
	line("Allowed", "%s", allowedText(status.Allowed, st.Now))
	line("Ingress", "%s", strings.Join(status.Ingress.Addresses, ", "))
	line("Cost", "%s", costText(status.Cost))
	line("Backup", "%s", backupText(status.Backup, st.Now))
	line("Alerts", "%s", Audience(st.Cluster))
	line("Not ours", "%s", strings.Join(status.ForeignNodes, ", "))
	return t.lines()
}

func egressText(egress model.EgressStatus) string {
	if egress.Gateway == "" {
		return egress.Address
	}
	return egress.Address + " through " + egress.Gateway
}

func costText(cost model.CostStatus) string {
	if cost.Monthly == "" {
		return ""
	}
	part := func(what, amount string) string {
		if amount == "" {
			return ""
		}
		return what + " " + amount
	}
	text := cost.Monthly + " " + cost.Currency + " a month, net"
	if parts := sentence(part("servers", cost.Servers), part("addresses", cost.Addresses), part("load balancers", cost.LoadBalancers), part("volumes", cost.Volumes)); parts != "" {
		text += ": " + parts
	}
	if cost.Unpriced > 0 {
		text += "; without " + count(cost.Unpriced, "server") + " that Hetzner's price list lacks"
	}
	return text
}

// Audience says who is told when the cluster needs a person.
func Audience(cluster *model.Cluster) string {
	switch told := cluster.Status.Notify; {
	case cluster.Spec.Notify.SecretName == "":
		return fmt.Sprintf("nobody is told of trouble: run `lotse notify %s --set url`", cluster.Name)
	case told.Failure != "":
		return "nobody is told of trouble: " + told.Failure
	case told.Webhook && told.Heartbeat:
		return "to a webhook, with a heartbeat"
	case told.Webhook:
		return "to a webhook; with no heartbeat, nobody is told if the whole cluster dies"
	case told.Heartbeat:
		return "only by a heartbeat that stops"
	}
	return "the agent has yet to read the Secret " + cluster.Spec.Notify.SecretName
}

func versionText(v model.VersionsStatus) string {
	var parts []string
	if v.Oldest != "" && v.Current != "" && v.Oldest != v.Current {
		parts = append(parts, v.Current+" on the control plane", v.Oldest+" on the oldest worker")
	} else {
		parts = append(parts, v.Current)
	}
	if v.Target != "" && v.Target != cmp.Or(v.Oldest, v.Current) {
		parts = append(parts, "the target is "+v.Target)
	} else if v.Announced != "" {
		parts = append(parts, fmt.Sprintf("moving to %s from %s", v.Announced, v.AnnouncedFor.UTC().Format(time.DateOnly)))
	}
	return sentence(parts...)
}

func (s *Screen) tree(st Status) []string {
	var t Table
	costs := ""
	if st.Prices != nil {
		costs = st.Prices.Currency + "/MONTH"
	}
	kernels := ""
	if slices.ContainsFunc(st.Cluster.Status.NodeSets, func(set *model.NodeSetStatus) bool {
		return slices.ContainsFunc(set.Nodes, func(n *model.NodeStatus) bool { return n.Kernel != "" })
	}) {
		kernels = "KERNEL"
	}
	t.heading("NAME", "PHASE", "AGE", "VERSION", kernels, "TYPE", "LOCATION", costs, "")
	for _, set := range st.Cluster.Status.NodeSets {
		t.add(strong.Render(escape.Line(set.Name)), setSummary(set, st.Cluster.Spec.NodeSet(set.Name)))
		nodes := slices.DeleteFunc(slices.Clone(set.Nodes), func(n *model.NodeStatus) bool { return n.Phase() == model.Deleted })
		for i, n := range nodes {
			kind, place := n.ServerType, n.Location
			if n.OnHost() {
				kind, place = ownhost.Type, n.Login.Address
			}
			t.add(s.branch(i == len(nodes)-1)+escape.Line(n.Name), phaseText(n.Phase()), span(n.Created.Time, st.Now),
				escape.Line(n.Version), escape.Line(n.Kernel), escape.Line(kind), escape.Line(place), priceText(st.Prices, n),
				sentence(troubleText(n), nodeNote(n)))
		}
	}
	if !s.isTerminal() {
		return t.lines()
	}
	width, _ := s.size()
	return t.linesWithin(width)
}

func setSummary(set *model.NodeSetStatus, spec *model.NodeSetSpec) string {
	some := func(n int, what string) string {
		if n == 0 {
			return ""
		}
		return fmt.Sprint(n, " ", what)
	}
	waitingFor := set.WaitingFor
	if slices.ContainsFunc(set.Nodes, func(n *model.NodeStatus) bool { return strings.HasPrefix(waitingFor, n.Name+",") }) {
		waitingFor = "" // That node's own line says it.
	}
	unwell := slices.DeleteFunc(slices.Clone(set.Nodes), func(n *model.NodeStatus) bool { return !isUnwell(n) })
	off := slices.DeleteFunc(slices.Clone(set.Nodes), func(n *model.NodeStatus) bool { return !neverBoots(n) })
	return sentence(fmt.Sprintf("%d/%d active", set.Active, set.Target), some(len(unwell), "of them unwell"),
		some(set.Booting-len(off), "booting"), some(len(off), "off"), some(set.Leaving, "leaving"), some(set.Outdated, "outdated"), some(set.Kept, "kept"),
		setKind(spec), waiting(waitingFor))
}

func setKind(spec *model.NodeSetSpec) string {
	switch {
	case spec == nil:
		return "no longer in the spec"
	case spec.Autoscaling != nil:
		return fmt.Sprintf("autoscaled from %d to %d", spec.Autoscaling.Min, spec.Autoscaling.Max)
	}
	return map[model.Roles]string{
		{APIServer: true, Etcd: true}: "API and etcd",
		{APIServer: true}:             "API",
		{Etcd: true}:                  "etcd",
	}[spec.Roles()]
}

func waiting(what string) string {
	if what == "" {
		return ""
	}
	return caution.Render("waiting: " + escape.Line(what))
}

func isUnwell(n *model.NodeStatus) bool { return n.InService() && n.Trouble != "" }

// neverBoots is true of a server that a restore has powered off, and that its snapshot did not know.
func neverBoots(n *model.NodeStatus) bool { return n.Booting() && n.Trouble == model.ServerOff }

func troubleText(n *model.NodeStatus) string {
	if !isUnwell(n) && !neverBoots(n) {
		return ""
	}
	return bad.Render(cmp.Or(n.Trouble.Words(), escape.Line(string(n.Trouble))))
}

// nodeNote says what a node waits for, or else why it is not simply in service.
func nodeNote(n *model.NodeStatus) string {
	switch {
	case booting(n.Phase()) && n.Replaces != "":
		return sentence("replaces "+escape.Line(n.Replaces), waiting(n.WaitingFor))
	case n.InMaintenance() && n.Waits == wait.Job:
		return coming.Render("getting " + escape.Line(n.Maintenance.Reason))
	case n.InMaintenance():
		return sentence(coming.Render(escape.Line(string(n.Maintenance.Stage)+" for "+n.Maintenance.Reason)), waiting(n.WaitingFor))
	case len(n.Due) > 0 && n.Phase() == model.Active:
		return sentence("due: "+escape.Line(strings.Join(n.Due, " ")), waiting(n.WaitingFor))
	case n.WaitingFor != "" || n.Phase() == model.Active:
		return waiting(n.WaitingFor)
	}
	return escape.Line(n.Current().Reason)
}

// priceText is empty for a node without a server, so that the column agrees with the bill.
func priceText(prices *cloud.Catalog, n *model.NodeStatus) string {
	if prices == nil || n.CloudID == "" || n.Trouble == model.ServerMissing {
		return ""
	}
	return prices.For(n.PublicIP == "" && n.ClusterIP != "").MonthlyPrice(n.ServerType, n.Location)
}
