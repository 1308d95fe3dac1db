package specfile

import (
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/lotse-k8s/lotse/internal/spelling"
	"github.com/lotse-k8s/lotse/model"
)

// k3sConfig is the part of a hetzner-k3s v2 config that a Cluster has a place for.
type k3sConfig struct {
	k3sBoot
	FormatVersion    ignored       `json:"config_format_version"`
	Name             string        `json:"cluster_name"`
	Version          string        `json:"k3s_version"`
	Image            string        `json:"image"`
	AutoscalingImage string        `json:"autoscaling_image"`
	MasterWorkloads  bool          `json:"schedule_workloads_on_masters"`
	LoadBalancer     bool          `json:"create_load_balancer_for_the_kubernetes_api"`
	KubeletArgs      []string      `json:"kubelet_args"`
	Networking       k3sNetworking `json:"networking"`
	Masters          k3sPool       `json:"masters_pool"`
	Workers          []k3sPool     `json:"worker_node_pools"`
}

type k3sNetworking struct {
	SSH struct {
		KeyName string `json:"existing_ssh_key_name"`
	} `json:"ssh"`
	Allowed struct {
		SSH []string `json:"ssh"`
		API []string `json:"api"`
	} `json:"allowed_networks"`
	Public struct {
		IPv4 *bool `json:"ipv4"`
	} `json:"public_network"`
	Private struct {
		Enabled *bool  `json:"enabled"`
		Subnet  string `json:"subnet"`
	} `json:"private_network"`
	CNI struct {
		Encryption *bool `json:"encryption"`
	} `json:"cni"`
	PodRange     string `json:"cluster_cidr"`
	ServiceRange string `json:"service_cidr"`
}

const loadBalancerKey = "create_load_balancer_for_the_kubernetes_api"

func isHetznerK3s(root *yaml.Node) bool {
	return child(root, "apiVersion") == nil && (child(root, "cluster_name") != nil || child(root, "masters_pool") != nil)
}

func (d *decoder) hetznerK3s(root *yaml.Node) *model.Cluster {
	d.unknown = d.dropUnlessAccess
	var from k3sConfig
	d.decode(root, &from)
	for ours, theirs := range map[string]string{
		"metadata.name":             "cluster_name",
		"spec.nodeSets":             "masters_pool",
		"spec.access.sshFrom":       "networking.allowed_networks.ssh",
		"spec.access.apiFrom":       "networking.allowed_networks.api",
		"spec.network":              "networking",
		"spec.network.ipRange":      "networking.private_network.subnet",
		"spec.network.podRange":     "networking.cluster_cidr",
		"spec.network.serviceRange": "networking.service_cidr",
	} {
		d.lines[ours] = d.lines[theirs]
	}

	cluster := newCluster(from.Name)
	cluster.Spec = model.ClusterSpec{
		Versions: model.VersionsSpec{Kubernetes: from.Version, BaseImage: from.Image},
		Network:  d.k3sNetwork(&from.Networking),
		Access:   d.k3sAccess(&from),
		NodeSets: d.k3sPools(&from),
	}
	d.dropUnusableVersion(cluster)
	return cluster
}

// dropUnlessAccess refuses a key that was meant to keep people out: without it the cluster would be open.
func (d *decoder) dropUnlessAccess(e entry, path string, fields []string) {
	meant := spelling.Nearest(e.key, fields)
	switch {
	case slices.Contains([]string{"networking", "allowed_networks", "public_network", "ipv4"}, meant),
		strings.HasPrefix(path, "networking.allowed_networks.") && e.key != "custom_firewall_rules":
		d.refuseUnknown(e, path, fields)
	case strings.HasSuffix(e.key, "allowed_networks") || child(e.value, "allowed_networks") != nil:
		d.fail(e.line, path, "dropping this would let everyone in; move its ranges to networking.allowed_networks.ssh and .api, as in hetzner-k3s v2")
	default:
		d.dropUnknown(e, path)
	}
}

func (d *decoder) k3sNetwork(from *k3sNetworking) model.NetworkSpec {
	network := model.NetworkSpec{IPRange: from.Private.Subnet, PodRange: from.PodRange, ServiceRange: from.ServiceRange}
	if isFalse(from.Private.Enabled) {
		network.Mode = model.NetworkMesh
	} else if path := "networking.cni.encryption"; !isFalse(from.CNI.Encryption) {
		d.note(d.lines[path], path, "dropped, and on by default there; Lotse encrypts pod traffic only with network.mode: mesh")
	}
	return network
}

func isFalse(setting *bool) bool { return setting != nil && !*setting }

// k3sAccess spells out every field, because our defaults are wider than hetzner-k3s's.
func (d *decoder) k3sAccess(from *k3sConfig) model.AccessSpec {
	access := model.AccessSpec{
		LoadBalancer: new(from.LoadBalancer),
		SSHFrom:      d.k3sSources("networking.allowed_networks.ssh", from.Networking.Allowed.SSH),
		APIFrom:      d.k3sSources("networking.allowed_networks.api", from.Networking.Allowed.API),
	}
	if name := from.Networking.SSH.KeyName; name != "" {
		access.SSHKeys = []string{name}
	}
	if path := "networking.public_network.ipv4"; isFalse(from.Networking.Public.IPv4) {
		access.SSHFrom, access.APIFrom = []string{}, []string{}
		d.drop(path, "every node has a public address, so sshFrom and apiFrom now let nobody in; add your own range")
	}
	switch open := slices.Contains(access.APIFrom, "0.0.0.0/0"); {
	case from.LoadBalancer && !open:
		access.LoadBalancer = new(false)
		d.drop(loadBalancerKey, "a load balancer cannot have a firewall, so it would let everyone reach the API")
	case !from.LoadBalancer && open:
		d.note(d.lines[loadBalancerKey], "", "with no load balancer the API's address changes when its server is replaced; consider access.loadBalancer: true")
	}
	return access
}

func (d *decoder) k3sSources(path string, ranges []string) []string {
	if ranges != nil {
		return ranges
	}
	if line := d.lines[path]; line > 0 {
		d.fail(line, path, "%s", noRanges)
	}
	return []string{"0.0.0.0/0"}
}

// dropUnusableVersion is for the many configs that pin a release older than we run.
func (d *decoder) dropUnusableVersion(cluster *model.Cluster) {
	tidy(cluster)
	for _, fault := range faultsOf(validate(cluster)) {
		if fault.Field == "spec.versions.kubernetes" {
			cluster.Spec.Versions.Kubernetes = ""
			d.drop("k3s_version", fault.Problem+"; without it, the cluster starts on the stable release")
		}
	}
}
