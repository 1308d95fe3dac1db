package project

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lotse-k8s/lotse/label"
	"github.com/lotse-k8s/lotse/model"
	"github.com/lotse-k8s/lotse/model/backup"
	"github.com/lotse-k8s/lotse/model/cloud"
	"github.com/lotse-k8s/lotse/model/forecast"
)

func clusterInSnapshot() *model.Cluster {
	node := func(name, version string, phase model.Phase) *model.NodeStatus {
		return &model.NodeStatus{Name: name, Version: version, Roles: model.Roles{APIServer: true, Etcd: true}, Phases: []model.PhaseChange{{Phase: phase}}}
	}
	cluster := &model.Cluster{}
	cluster.Name, cluster.Spec.Versions.Kubernetes = "prod", "v1.36"
	cluster.Spec.NodeSets = []model.NodeSetSpec{{Name: "api", APIServer: true, ServerType: "cx23", Locations: []string{"fsn1"}, Replicas: new(int32(3))}}
	cluster.Status.Versions.Current = "v1.34.12+k3s1"
	cluster.Status.NodeSets = []*model.NodeSetStatus{{Name: "api", Nodes: []*model.NodeStatus{
		node("old", "v1.34.12+k3s1", model.Replace), node("new", "v1.35.9+k3s1", model.Active), node("failed", "v1.36.5+k3s1", model.Deleted),
	}}}
	return cluster
}

func serverWith(name string, state cloud.ServerState, architecture string, labels ...string) cloud.Server {
	server := cloud.Server{Name: name, State: state, Architecture: architecture, Labels: map[string]string{}}
	for _, key := range labels {
		server.Labels[key] = "true"
	}
	return server
}

func toRestore(inSnapshot, fromFile *model.Cluster) (*model.Cluster, error) {
	r, err := new(Owned).PlanRestore(&Source{Kind: FromFile, Contents: &backup.Contents{Cluster: inSnapshot}}, nil, fromFile, now)
	if err != nil {
		return nil, err
	}
	return r.Cluster, nil
}

func TestSnapshotFromMidUpgradeIsRestoredWithTheNewestReleaseThatServed(t *testing.T) {
	cluster, err := toRestore(clusterInSnapshot(), nil)
	require.NoError(t, err)
	assert.Equal(t, "v1.35.9+k3s1", cluster.Spec.Versions.Kubernetes)
	assert.Zero(t, cluster.Status)
}

func TestARestoredServerSharesImagesAsTheClusterWasFounded(t *testing.T) {
	file := clusterInSnapshot()
	file.Annotations = map[string]string{label.SnapshotVersion: "v1.34.4+k3s1"}
	for _, given := range [][2]*model.Cluster{{clusterInSnapshot(), nil}, {clusterInSnapshot(), file}, {nil, file}} {
		source := &Source{Kind: FromFile, Contents: &backup.Contents{Cluster: given[0], ImageSharing: model.SharingWorkers}}
		r, err := new(Owned).PlanRestore(source, nil, given[1], now)
		require.NoError(t, err)
		assert.True(t, r.Cluster.Spec.Network.SharesImages())
	}
}

func TestFileCanStandInForTheSnapshotsCluster(t *testing.T) {
	_, err := toRestore(nil, nil)
	assert.ErrorContains(t, err, "holds no Cluster")
	file := clusterInSnapshot()
	file.Spec.NodeSets[0].ServerType = "cx33"
	_, err = toRestore(nil, file)
	assert.ErrorContains(t, err, "does not tell its k3s release")

	file.Annotations = map[string]string{label.SnapshotVersion: "v1.34.4+k3s1"}
	for version, inSnapshot := range map[string]*model.Cluster{"v1.34.4+k3s1": nil, "v1.35.9+k3s1": clusterInSnapshot()} {
		cluster, err := toRestore(inSnapshot, file)
		require.NoError(t, err)
		assert.Equal(t, []string{version, "cx33"}, []string{cluster.Spec.Versions.Kubernetes, cluster.Spec.NodeSets[0].ServerType})
	}
	file.Spec.Network.PodRange = "10.50.0.0/16"
	_, err = toRestore(clusterInSnapshot(), file)
	assert.ErrorContains(t, err, "must keep the snapshot's name and network")
}

func TestSplitRolesAreJoinedForTheFirstServerAlone(t *testing.T) {
	split := clusterInSnapshot()
	etcd := split.Spec.NodeSets[0]
	etcd.Name, etcd.APIServer, etcd.Etcd = "etcd", false, new(true)
	split.Spec.NodeSets[0].Etcd, split.Spec.NodeSets[0].Replicas = new(false), new(int32(2))
	split.Spec.NodeSets = append(split.Spec.NodeSets, etcd)
	r, err := new(Owned).PlanRestore(&Source{Kind: FromFile, Contents: &backup.Contents{Cluster: split}}, nil, nil, now)
	require.NoError(t, err)
	assert.Equal(t, bothRoles, r.Cluster.Spec.NodeSets[0].Roles())
	assert.Equal(t, split.Spec, r.Restored.Spec)
}

func TestASpecThatLetsNobodyInCannotFound(t *testing.T) {
	closed := clusterInSnapshot()
	closed.Spec.Access.SSHFrom = []string{}
	_, err := toRestore(closed, nil)
	assert.ErrorContains(t, err, "sshFrom")
	assert.ErrorContains(t, err, "add -f FILE")
	allowed := &Owned{}
	allowed.Firewalls = []cloud.Firewall{allowed.Rescue([]string{"198.51.100.7/32"}, now)}
	_, err = allowed.PlanRestore(&Source{Kind: FromFile, Contents: &backup.Contents{Cluster: closed}}, nil, nil, now)
	assert.NoError(t, err)
	_, err = toRestore(closed, clusterInSnapshot())
	assert.NoError(t, err)
}

func TestWorkersRejoinAtTheMostLastingAddressInTheirReach(t *testing.T) {
	founder := serverWith("founder", cloud.ServerRunning, "x86", label.APIServer)
	founder.PublicIP, founder.PrivateIP, founder.Labels[label.APIAddress] = "203.0.113.1", "10.0.0.9", "203.0.113.9"
	owned := restoredOn("founder", now)
	owned.Servers = []cloud.Server{serverWith("old", cloud.ServerOff, "x86", label.APIServer), founder, {Name: "private", State: cloud.ServerRunning, PublicIP: "203.0.113.3", PrivateIP: "10.0.0.3"},
		{Name: "shy", State: cloud.ServerRunning, PrivateIP: "10.0.0.4"}, {Name: "mesh", State: cloud.ServerRunning}, {Name: "off", State: cloud.ServerOff}}
	endpoints := func() map[string]string {
		byName := map[string]string{}
		for _, rejoin := range owned.Rejoins() {
			byName[rejoin.Host.Name] = rejoin.Endpoint
		}
		return byName
	}
	assert.Equal(t, map[string]string{"private": "https://10.0.0.9:6443", "mesh": "https://203.0.113.1:6443", "shy": "https://10.0.0.9:6443"}, endpoints())
	owned.LoadBalancers = []cloud.LoadBalancer{{PublicIP: "203.0.113.9"}}
	assert.Equal(t, map[string]string{"private": "https://203.0.113.9:6443", "mesh": "https://203.0.113.9:6443", "shy": "https://10.0.0.9:6443"}, endpoints())
}

func TestNewImageMustReachEveryAPIServerPresentAndToCome(t *testing.T) {
	catalog := &cloud.Catalog{ServerTypes: map[string]cloud.ServerType{"cx23": {Architecture: "x86"}, "cax11": {Architecture: "arm"}}}
	spec := &clusterInSnapshot().Spec
	spec.NodeSets = append(spec.NodeSets, model.NodeSetSpec{Name: "web", ServerType: "cax11"})
	servers := []cloud.Server{serverWith("api", cloud.ServerRunning, "x86", label.APIServer), serverWith("web", cloud.ServerOff, "arm")}

	hosts, architecture, err := ImageTargets(spec, catalog, servers)
	require.NoError(t, err)
	assert.Equal(t, []model.Host{model.HostOf(servers[0])}, hosts)
	assert.Equal(t, "x86", architecture)

	_, _, err = ImageTargets(spec, catalog, append(servers, serverWith("api-2", cloud.ServerOff, "x86", label.APIServer)))
	assert.ErrorContains(t, err, "api-2 is off")
	_, _, err = ImageTargets(spec, catalog, nil)
	assert.ErrorContains(t, err, "no API server of this cluster")
	spec.NodeSets[0].FallbackServerTypes = []string{"cax11"}
	_, _, err = ImageTargets(spec, catalog, servers)
	assert.ErrorContains(t, err, "are arm and x86, and a built image serves one architecture: name a multi-architecture image in versions.agentImage")
}

func TestNoFileIsAdvisedForAWorkerThatIsAMinorAhead(t *testing.T) {
	ahead, level := forecast.Change{Node: "web-6", Version: "v1.36.5+k3s1"}, forecast.Change{Node: "web-7", Version: "v1.35.10+k3s1"}
	assert.NotContains(t, WhyHeld([]forecast.Change{ahead}, "v1.35.9+k3s1").Error(), "latest file")
	both := WhyHeld([]forecast.Change{ahead, level}, "v1.35.9+k3s1")
	assert.ErrorContains(t, both, "its spec would delete web-7. To keep")
	assert.ErrorContains(t, both, "deletes web-6 under any spec")
}
