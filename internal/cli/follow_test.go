package cli

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/lotse-k8s/lotse/model"
)

func TestAWaitNamesEachObstacleOnce(t *testing.T) {
	var out strings.Builder
	story := newApp(Process{Stderr: &out}).newNarrator()
	node := &model.NodeStatus{Name: "web-1", Phases: []model.PhaseChange{{Phase: model.Draining}}}
	cluster := &model.Cluster{Status: model.ClusterStatus{NodeSets: []*model.NodeSetStatus{{Nodes: []*model.NodeStatus{node}}}}}
	story.skip(cluster)
	for _, node.WaitingFor = range []string{"pods to stop: a, b", "pods to stop: b", "the eviction of pod db (needs 2)", "the eviction of pod db (needs 3)"} {
		story.tell(cluster)
	}
	assert.Regexp(t, `^.*web-1 +draining +waiting: pods to stop: a, b\n.*waiting: the eviction of pod db \(needs 2\)\n$`, out.String())
}

func TestAReadyFromBeforeARemovalIsNoAnswer(t *testing.T) {
	node := &model.NodeStatus{Name: "web-1", Phases: []model.PhaseChange{{Phase: model.Active}}}
	cluster := &model.Cluster{Status: model.ClusterStatus{
		NodeSets:   []*model.NodeSetStatus{{Nodes: []*model.NodeStatus{node}}},
		Conditions: []metav1.Condition{{Type: model.ConditionReady, Status: metav1.ConditionTrue}},
	}}
	assert.True(t, answered(cluster, nil))
	assert.False(t, answered(cluster, []string{"web-1"}))
	node.Phases[0].Phase = model.Deleted
	assert.True(t, answered(cluster, []string{"web-1", "web-2"}))
	cluster.Generation++
	assert.False(t, answered(cluster, nil))
}
