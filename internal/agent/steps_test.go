package agent

import (
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestStepsRunSideBySideWithinTheirBound(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var steps atomic.Int32
		start := time.Now()
		assert.True(t, new(turns).take(3*maxSteps, func(int) { time.Sleep(time.Second); steps.Add(1) }))
		assert.EqualValues(t, 3*maxSteps, steps.Load())
		assert.Equal(t, 3*time.Second, time.Since(start))
	})
}

func TestHangingStepsDelayTheSaveOnceAndStarveNobody(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var turns turns
		var stepped [3 * maxSteps]bool
		for range 3 {
			start := time.Now()
			assert.False(t, turns.take(len(stepped), func(i int) { stepped[i] = true; time.Sleep(stepLimit) }))
			assert.Equal(t, stepLimit, time.Since(start))
		}
		assert.NotContains(t, stepped, false)
	})
}
