package cli

import (
	"os"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lotse-k8s/lotse/label"
)

func TestEveryCommandThatHasAClusterTakesTheFlag(t *testing.T) {
	// These have none, or take it from a file.
	others := []string{"agent", "apply", "catalog", "completion", "demo", "import", "list", "plan", "sandbox", "version"}
	for _, command := range Commands().Commands() {
		if !command.Hidden && !slices.Contains(others, command.Name()) {
			assert.NotNil(t, command.Flags().ShorthandLookup("c"), command.Name())
		}
	}
}

func TestAClusterHasOneNameHoweverItIsGiven(t *testing.T) {
	d := newDesk(t)
	d.network("shop", labels{label.ClusterID: "s", label.Cluster: "shop"})
	require.NoError(t, os.WriteFile(d.vars["KUBECONFIG"], []byte("{current-context: work, contexts: [{name: work, context: {cluster: lotse-shop}}]}"), 0o600))
	for _, name := range [][]string{{}, {"shop"}, {"work"}, {"-c", "shop"}, {"shop", "--cluster", "shop"}} {
		_, stderr, code := d.lotse("", append([]string{"allow", "--revoke"}, name...)...)
		assert.Zero(t, code, name)
		assert.Contains(t, stderr, "shop lets nobody in", name)
	}
	for want, args := range map[string][]string{
		"an argument is missing": {"delete", "--yes"},
		"name is empty":          {"pause", "--cluster", ""},
		"give only one":          {"delete", "shop", "-c", "blog", "--yes"},
	} {
		_, stderr, code := d.lotse("", args...)
		assert.Equal(t, 2, code, args)
		assert.Contains(t, stderr, want)
	}
	assert.Empty(t, d.Requests().Writes())
}

func TestRestoreTakesANameAloneForTheCluster(t *testing.T) {
	d := newDesk(t)
	t.Chdir(t.TempDir())
	require.NoError(t, os.WriteFile("dump", nil, 0o600))
	for argument, want := range map[string]string{"shop": "shop.key", "shop.db": "say which cluster", "dump": "say which cluster"} {
		_, stderr, code := d.lotse("", "restore", argument)
		assert.Equal(t, 2, code, argument)
		assert.Contains(t, stderr, want, argument)
	}
}
