package k3s

import (
	"io/fs"
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func read(role Role, text string) (Config, error) {
	return ReadConfig(fstest.MapFS{configPath: {Data: []byte(text)}}, role)
}

func TestDropInsReplaceOrAppendInTheOrderOfTheirNames(t *testing.T) {
	config, err := ReadConfig(fstest.MapFS{
		configPath:                    {Data: []byte("node-name: a\nkubelet-arg: [v=1]\nnode-label: [a=1]")},
		configPath + ".d/20.yml":      {Data: []byte("node-name: c\nnode-label: [b=2]")},
		configPath + ".d/10.yaml":     {Data: []byte("node-name: b\nkubelet-arg+: [max-pods=9]")},
		configPath + ".d/30.yaml.tmp": {Data: []byte("node-name: d")},
	}, Agent)
	require.NoError(t, err)
	assert.Equal(t, "c", config.Value("node-name"))
	assert.Equal(t, []string{"--v=1", "--max-pods=9"}, config.Args("kubelet-arg"))
	assert.Equal(t, []string{"b=2"}, config.List("node-label"))
}

func TestBadConfigurationStopsK3s(t *testing.T) {
	for _, test := range []struct {
		role        Role
		text, cause string
	}{
		{Agent, "tls-san: [a]", "not defined: -tls-san"},
		{Server, "cluster-innit: true", "not defined: -cluster-innit"},
		{Server, "cluster-init: maybe", "invalid value for flag -cluster-init"},
		{Server, "node-name: [a, b]", "not a list"},
		{Server, "node-name: {a: b}", "not a plain value"},
		{Agent, "kubelet-arg: [max-bods=1]", "unknown flag: --max-bods"},
		{Agent, "node-label: [node-role.kubernetes.io/worker=true]", "unknown 'kubernetes.io'"},
		{Agent, "node-taint: [a=b:Never]", "invalid taint"},
		{Server, "disable: [flannel]", "no component"},
		{Server, "cluster-cidr: 10.0.0.0", "invalid cluster-cidr"},
		{Server, "disable-etcd: true", "--server is required"},
		{Server, "disable-etcd: true\ndisable-apiserver: true", "cannot use --disable-etcd with"},
	} {
		_, err := read(test.role, test.text)
		assert.ErrorContains(t, err, test.cause, test.text)
	}
}

func TestServersMustShareCriticalValues(t *testing.T) {
	critical := func(text string) Critical {
		config, err := read(Server, text)
		require.NoError(t, err)
		return config.Critical()
	}
	assert.NoError(t, critical("").Admits(critical("cluster-cidr: 10.42.0.0/16\ndisable: [traefik]")))
	assert.ErrorContains(t, critical("").Admits(critical("disable: [servicelb]")), "disable-servicelb")
	assert.ErrorContains(t, critical("secrets-encryption: true").Admits(critical("")), "secrets-encryption")
}

func TestTokensComeFromTheirFileAndStayOutOfTheAnnotation(t *testing.T) {
	config, err := read(Agent, "token: hidden\ntoken-file: /token")
	require.NoError(t, err)
	assert.JSONEq(t, `["agent", "--token", "********", "--token-file", "/token"]`, config.NodeArgs())

	_, err = config.Secret(fstest.MapFS{}, "token")
	assert.ErrorIs(t, err, fs.ErrNotExist)
	token, err := config.Secret(fstest.MapFS{"token": {Data: []byte("word\n")}}, "token")
	require.NoError(t, err)
	assert.Equal(t, "word", token)
}
