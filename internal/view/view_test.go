package view

import (
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/charmbracelet/x/ansi"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/lotse-k8s/lotse/label"
	"github.com/lotse-k8s/lotse/model"
	"github.com/lotse-k8s/lotse/model/cloud"
	"github.com/lotse-k8s/lotse/model/forecast"
	"github.com/lotse-k8s/lotse/model/project"
)

var now = time.Date(2026, 5, 4, 12, 0, 0, 0, time.UTC)

func entered(phase model.Phase, ago time.Duration, reason string) model.PhaseChange {
	return model.PhaseChange{Phase: phase, Time: metav1.NewTime(now.Add(-ago)), Reason: reason}
}

func node(name string, phases ...model.PhaseChange) *model.NodeStatus {
	return &model.NodeStatus{Name: name, CloudID: "1", ServerType: "cx23", Location: "fsn1", Version: "v1.36.5+k3s1", Created: phases[0].Time, Phases: phases}
}

func troubled() Status {
	const day = 24 * time.Hour
	draining := node("prod-web-2", entered(model.Active, 5*day, "Ready"), entered(model.Draining, time.Hour, "too old"))
	draining.WaitingFor = "pod shop/db-0"
	return Status{Now: now, Cluster: &model.Cluster{
		ObjectMeta: metav1.ObjectMeta{Name: "prod"},
		Spec:       model.ClusterSpec{NodeSets: []model.NodeSetSpec{{Name: "api", APIServer: true}}},
		Status: model.ClusterStatus{
			Nodes: "1/2", Versions: model.VersionsStatus{Current: "v1.36.5+k3s1"}, Cost: model.CostStatus{Monthly: "9.00", Currency: "EUR", Servers: "8.00", Volumes: "1.00", Unpriced: 1},
			Conditions: []metav1.Condition{{Type: model.ConditionStalled, Status: "True", Message: "a drain is blocked\nthe log says \x1b[2J"}},
			NodeSets: []*model.NodeSetStatus{
				{Name: "api", Target: 1, Active: 1, Nodes: []*model.NodeStatus{
					node("prod-api-1", entered(model.Creating, 10*day, "ordered"), entered(model.Active, 10*day-time.Minute, "Ready")),
				}},
				{Name: "web", Leaving: 1, Nodes: []*model.NodeStatus{
					node("prod-web-1", entered(model.Active, 10*day, "Ready"), entered(model.Deleted, 5*day, "gone")), draining,
				}},
			},
		},
	}}
}

func pipe() (*Screen, *strings.Builder) {
	var out strings.Builder
	return New(&out, func(string) string { return "" }), &out
}

func terminal(width, height int) (*Screen, *strings.Builder) {
	screen, out := pipe()
	screen.size = func() (int, int) { return width, height }
	return screen, out
}

func TestStatusStartsWithWhatNeedsAPerson(t *testing.T) {
	status := troubled()
	status.Prices = &cloud.Catalog{Currency: "EUR", ServerTypes: map[string]cloud.ServerType{
		"cx23": {Offers: map[string]cloud.Offer{"fsn1": {Price: cloud.Price{Monthly: 4.5}}}},
	}}
	screen, out := pipe()
	require.NoError(t, screen.Status(status))
	assert.Equal(t, `Needs attention
  ! Stalled: a drain is blocked
  ! Stalled: the log says �[2J

prod     Stalled
Nodes    1/2 ready
Version  v1.36.5+k3s1
Cost     9.00 EUR a month, net: servers 8.00, volumes 1.00; without 1 server that Hetzner's price list lacks
Alerts   nobody is told of trouble: run `+"`lotse notify prod --set url`"+`

NAME          PHASE     AGE  VERSION       TYPE  LOCATION  EUR/MONTH
api           1/1 active, API and etcd
  prod-api-1  active    10d  v1.36.5+k3s1  cx23  fsn1      4.50
web           0/0 active, 1 leaving, no longer in the spec
  prod-web-2  draining  5d   v1.36.5+k3s1  cx23  fsn1      4.50       waiting: pod shop/db-0
`, out.String())
}

func TestANoteThatDoesNotFitGoesBelowItsNode(t *testing.T) {
	for width, want := range map[int]string{70: "fsn1\n     waiting: pod shop/db-0\n", 100: "fsn1      waiting: pod shop/db-0\n"} {
		screen, out := terminal(width, 24)
		require.NoError(t, screen.Status(troubled()))
		assert.Contains(t, out.String(), want)
	}
}

func TestAnOldStatusIsNotCalledReady(t *testing.T) {
	status := troubled()
	status.Cluster.Status.Conditions = []metav1.Condition{{Type: model.ConditionReady, Status: "True"}}
	assert.Equal(t, "Ready", ansi.Strip(status.state()))
	status.Cluster.Generation++
	assert.Equal(t, "Reconciling", ansi.Strip(status.state()))
	status.Doubt = "no agent is leading"
	assert.Equal(t, "Unknown", ansi.Strip(status.state()))
}

func TestAWatchInAPipeAddsALineForEachChange(t *testing.T) {
	before, after := troubled(), troubled()
	leaving, _ := after.Cluster.Status.Node("prod-web-2")
	leaving.Phases = append(leaving.Phases[1:], entered(model.Deleting, 0, "drained"), entered(model.Deleted, 0, "gone"))
	after.Cluster.Status.Conditions = []metav1.Condition{{Type: model.ConditionReady, Status: "True", Message: "all is well"}}
	screen, out := pipe()
	require.NoError(t, screen.Follow(before, after))
	require.NoError(t, screen.Follow(after, after))
	assert.Equal(t, `2026-05-04T12:00:00Z  prod-web-2  deleting: drained
2026-05-04T12:00:00Z  prod-web-2  deleted: gone
2026-05-04T12:00:00Z  prod  Ready, all is well
`, out.String())
}

func TestAWatchOnATerminalRedrawsWithinTheWindow(t *testing.T) {
	screen, out := terminal(30, 10)
	require.NoError(t, screen.Follow(Status{}, troubled()))
	first := out.String()
	assert.Equal(t, 9, strings.Count(first, "\n"))
	for line := range strings.Lines(first) {
		assert.LessOrEqual(t, ansi.StringWidth(line), 30)
	}
	require.NoError(t, screen.Follow(troubled(), troubled()))
	assert.Equal(t, first+"\r"+ansi.CursorUp(9)+ansi.EraseScreenBelow+first, out.String())
}

func TestTheTimelineKeepsShortPhasesVisible(t *testing.T) {
	screen, out := terminal(75, 24)
	require.NoError(t, screen.History(nodesOf(troubled().Cluster), now))
	assert.Contains(t, out.String(), `NODE        10d ago          now  PHASE     FOR
prod-api-1  ▒███████████████████  active    9d
prod-web-1  ███████████           deleted   5d
prod-web-2            █████████░  draining  60m
`)
}

func TestHistoryInAPipeListsEachReason(t *testing.T) {
	screen, out := pipe()
	require.NoError(t, screen.History(nodesOf(troubled().Cluster), now))
	assert.Contains(t, out.String(), "2026-05-04T11:00:00Z  prod-web-2  draining  60m    too old\n")
}

func TestPlanCountsAReplacementOnce(t *testing.T) {
	screen, out := pipe()
	require.NoError(t, screen.Plan(&forecast.Outlook{
		Before: model.CostStatus{Monthly: "8.00", Currency: "EUR"}, After: model.CostStatus{Monthly: "7.00", Currency: "EUR"},
		Changes: []forecast.Change{
			{Step: 1, Action: "add", Node: "web-3", Replaces: "web-1", ServerType: "cx33", Monthly: "7.00", Reason: "replaces web-1"},
			{Step: 1, Action: "remove", Node: "web-2", ServerType: "cx23", Monthly: "4.00", Reason: "one too many"},
			{Step: 2, Action: "remove", Node: "web-1", ServerType: "cx23", Monthly: "4.00", Reason: "another type"},
		},
	}))
	assert.Contains(t, out.String(), "2     - remove  web-1   cx23")
	assert.Contains(t, out.String(), "Servers: 0 to add, 1 to replace, 1 to remove.\nCost: from 8.00 to 7.00 EUR a month")
}

func TestPlanTellsAStallAsSomethingToCome(t *testing.T) {
	screen, out := pipe()
	require.NoError(t, screen.Plan(&forecast.Outlook{Problems: []string{"web-1 has been draining for over 30m"}}))
	assert.Contains(t, out.String(), "The cluster would be Stalled, and say\n  ! web-1 has been draining")
}

func TestEveryOutageHasAdvice(t *testing.T) {
	owned := &project.Owned{Name: "prod"}
	owned.Servers = []cloud.Server{{Name: "prod-api-1", PublicIP: "203.0.113.1", Labels: map[string]string{label.NodeSet: "api"}}}
	for cause := project.OutageCreating; cause <= project.OutageStaleAddress; cause++ {
		screen, out := pipe()
		require.NoError(t, screen.Owned(owned, errors.New("no answer"), project.Outage{Cause: cause, Servers: owned.Servers}, now))
		assert.Equal(t, 2, strings.Count(out.String(), "  ! "))
		assert.NotRegexp(t, "CLUSTER|SERVER|//ADDRESS", out.String())
		assert.Equal(t, cause == project.OutageFirewall, strings.Contains(out.String(), "`lotse allow prod`"))
		assert.Equal(t, cause == project.OutageBalancerBroken, strings.Contains(out.String(), label.Refresh))
	}
}

func TestStatusShowsWhatIsWrongWithANodeInService(t *testing.T) {
	status := troubled()
	status.Cluster.Spec.Paused = true
	status.Cluster.Status.NodeSets[0].Nodes[0].Trouble = model.ServerOff
	status.Cluster.Status.Versions = model.VersionsStatus{Current: "v1.36.5+k3s1", Oldest: "v1.35.9+k3s1", Target: "v1.36.5+k3s1"}
	screen, out := pipe()
	require.NoError(t, screen.Status(status))
	assert.Regexp(t, `prod +Stalled`, out.String(), "a pause hides no stall")
	assert.Contains(t, out.String(), "v1.36.5+k3s1 on the control plane, v1.35.9+k3s1 on the oldest worker, the target is v1.36.5+k3s1\n")
	assert.Regexp(t, `1/1 active, 1 of them unwell.*\n  prod-api-1 .* its server is off\n`, out.String())
}

func TestAServerThatARestoreLeftOffIsNotBooting(t *testing.T) {
	n := node("prod-api-4", entered(model.Joining, time.Minute, "adopted"))
	set := &model.NodeSetStatus{Target: 1, Booting: 1, Nodes: []*model.NodeStatus{n}}
	assert.Contains(t, setSummary(set, &model.NodeSetSpec{}), "1 booting")
	n.Trouble = model.ServerOff
	assert.Contains(t, setSummary(set, &model.NodeSetSpec{}), "0/1 active, 1 off")
}

func TestAServerThatIsGoneHasNoPrice(t *testing.T) {
	prices := &cloud.Catalog{ServerTypes: map[string]cloud.ServerType{"cx23": {Offers: map[string]cloud.Offer{"fsn1": {Price: cloud.Price{Monthly: 4.5}}}}}}
	n := node("prod-web-1", entered(model.Delete, time.Minute, "its server is gone"))
	assert.Equal(t, "4.50", priceText(prices, n))
	n.Trouble = model.ServerMissing
	assert.Empty(t, priceText(prices, n))
}
