package model

import (
	"testing"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"

	"github.com/lotse-k8s/lotse/label"
)

func TestALatePatchDoesNotHideOurCordon(t *testing.T) {
	var node corev1.Node
	late := NodePatch{SetAnnotations: map[string]string{label.Phase: string(Replace)}}
	NodePatch{Cordon: true, SetAnnotations: map[string]string{label.Phase: string(Draining)}}.Apply(&node)
	late.Apply(&node)
	assert.EqualValues(t, Draining, node.Annotations[label.Phase])

	node.Spec.Unschedulable = false
	late.Apply(&node)
	assert.EqualValues(t, Replace, node.Annotations[label.Phase])
}
