package model_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/lotse-k8s/lotse/internal/world"
)

// eachMishap plays a change once undisturbed, and then again with a crash or a lost reply at each of its calls.
// Settling checks that servers, Nodes and members match the spec; no run may order more servers than the first.
func eachMishap(t *testing.T, before, change string) {
	run := func(mishap string) (calls, orders int) {
		w := world.New(0)
		w.Mute()
		do(t, w, before)
		start := w.Counts()
		do(t, w, mishap+"\n"+change+"\nsettle")
		require.Empty(t, w.Violations(), mishap)
		return w.Counts().Calls - start.Calls, w.Counts().Orders
	}
	calls, orders := run("")
	require.Greater(t, calls, 20)
	for call := 1; call <= calls; call++ {
		for _, kind := range []string{"crash-before", "crash-after", "lose-reply"} {
			mishap := fmt.Sprint(kind, " ", call)
			_, ordered := run(mishap)
			require.Equal(t, orders, ordered, "servers bought with %s", mishap)
		}
	}
}

func TestCreateSurvivesAMishapAtEveryCall(t *testing.T) {
	t.Parallel()
	eachMishap(t, "set api {apiServer: true, replicas: 1}; web {replicas: 1}\nspec {versions: {kubernetes: v1.36.5+k3s1}}", "create\ncreate")
}

func TestAnAPIServerIsReplacedDespiteAMishapAtEveryCall(t *testing.T) {
	t.Parallel()
	eachMishap(t, "set api {apiServer: true, replicas: 3}\nstart", "annotate c-api-1 lotse.dev/replace=true")
}
