package cli

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/lotse-k8s/lotse/model"
	"github.com/lotse-k8s/lotse/model/system"
)

func TestApplyWaitsOnlyForRebootsThatAreComing(t *testing.T) {
	node := &model.NodeStatus{Name: "web-1", Due: []string{"reboot"}}
	cluster := &model.Cluster{Status: model.ClusterStatus{NodeSets: []*model.NodeSetStatus{{Nodes: []*model.NodeStatus{node}}}}}
	foretold := &reboots{nodes: []string{"web-1"}, begun: map[string]bool{}}
	assert.False(t, (&reboots{}).goOn(cluster), "it was not foretold")
	assert.True(t, foretold.goOn(cluster))

	cluster.Status.Maintenance.Halts = []system.Halt{{Task: system.TaskUpdates}}
	assert.False(t, foretold.goOn(cluster), "halted")
	cluster.Status.Maintenance.Halts, node.Maintenance = nil, &system.Work{Need: system.Reboot, Stage: system.StagePostponed}
	assert.False(t, foretold.goOn(cluster), "postponed")

	node.Maintenance.Stage = system.StageRunning
	assert.True(t, foretold.goOn(cluster))
	node.Maintenance = nil
	assert.False(t, foretold.goOn(cluster), "it asks for another")
	assert.Contains(t, foretold.rest(cluster), "still due on web-1")
	node.Due = nil
	assert.Empty(t, foretold.rest(cluster))
}
