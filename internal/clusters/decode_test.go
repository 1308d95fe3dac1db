package clusters

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"github.com/lotse-k8s/lotse/model"
)

func decodeText(t *testing.T, spec, status string) (*model.Cluster, error) {
	t.Helper()
	var object unstructured.Unstructured
	text := "{apiVersion: lotse.dev/v1, kind: Cluster, metadata: {name: prod, resourceVersion: '7'}, spec: " + spec + ", status: " + status + "}"
	require.NoError(t, yaml.Unmarshal([]byte(text), &object))
	return decode(&object)
}

func TestAStatusThatDoesNotDecodeIsDroppedWhole(t *testing.T) {
	for _, status := range []string{
		`{nodes: 1/1, nodeSets: [{name: web, nodes: [{name: a, phases: [{time: yesterday}]}]}]}`,
		`{nodes: 1/1, nodeSets: 3}`,
	} {
		cluster, err := decodeText(t, `{paused: true}`, status)
		require.NoError(t, err)
		assert.Zero(t, cluster.Status)
		assert.True(t, cluster.Spec.Paused)
		assert.Equal(t, "7", cluster.ResourceVersion)
	}
}

func TestASpecThatDoesNotDecodeIsNeverGuessedAt(t *testing.T) {
	// Wrapped to 32 bits, this would be a set of no nodes.
	_, err := decodeText(t, `{nodeSets: [{name: web, replicas: 4294967296}]}`, `{}`)
	assert.ErrorContains(t, err, "replicas")
}

func TestAnEditSendsOnlyWhatChangedAndItsVersion(t *testing.T) {
	cluster, err := decodeText(t, `{versions: {kubernetes: stable}}`, `{nodes: 1/1}`)
	require.NoError(t, err)
	patch, err := guardedPatch(cluster, func(c *model.Cluster) error { c.Spec.Paused = true; return nil })
	require.NoError(t, err)
	assert.JSONEq(t, `{"metadata": {"resourceVersion": "7"}, "spec": {"paused": true}}`, string(patch))
}
