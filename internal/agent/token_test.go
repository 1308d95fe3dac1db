package agent

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestTheNewsOfATokenClaimsNoRestartThatWasNotMade(t *testing.T) {
	assert.Contains(t, tokenChange{}.news(), "evicted no pod")
	assert.Contains(t, tokenChange{evicted: []string{"ccm-1", "csi-1"}}.news(), "evicted the pods that had the old one in their environment: ccm-1, csi-1")
}
