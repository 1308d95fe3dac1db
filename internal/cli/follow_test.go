package cli

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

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
