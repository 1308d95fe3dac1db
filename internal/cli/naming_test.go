package cli

import (
	"os"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lotse-k8s/lotse/internal/keys"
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

func TestRestoreTakesAPlainNameForTheCluster(t *testing.T) {
	d := newDesk(t)
	t.Chdir(t.TempDir())
	require.NoError(t, os.WriteFile("dump", nil, 0o600))
	require.NoError(t, os.Mkdir("blog", 0o700))
	for argument, want := range map[string]string{"shop": "shop.key", "blog": "blog.key", "shop.db": "say which cluster", "dump": "say which cluster"} {
		_, stderr, code := d.lotse("", "restore", argument)
		assert.Equal(t, 2, code, argument)
		assert.Contains(t, stderr, want, argument)
	}
}

func TestRestoreChecksANameAgainstTheKey(t *testing.T) {
	d, key := newDesk(t), keys.Generate()
	d.network("shop", labels{label.ClusterID: key.ClusterID(), label.Cluster: "shop"})
	require.NoError(t, keys.Save(d.vars["LOTSE_HOME"], "shop", key))
	file := keys.Path(d.vars["LOTSE_HOME"], "shop")
	for _, c := range []struct {
		args []string
		want string
	}{
		{[]string{"shop", "--key", file}, "nothing was found that shop could come back from"},
		{[]string{"shop", "-c", "shop"}, "nothing was found that shop could come back from"},
		{[]string{"blog", "--key", file}, "is that of shop, and not of blog"},
		{[]string{"dump", "-c", "shop"}, "dump: no such file"},
	} {
		_, stderr, code := d.lotse("", append([]string{"restore"}, c.args...)...)
		assert.NotZero(t, code, c.args)
		assert.Contains(t, stderr, c.want, c.args)
	}
	assert.Empty(t, d.Requests().Writes())
}
