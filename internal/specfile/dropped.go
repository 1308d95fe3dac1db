package specfile

import (
	"regexp"

	"go.yaml.in/yaml/v3"
)

// whyDropped explains the keys of other tools that a Cluster has no place for. The first match counts.
var whyDropped = []struct {
	key *regexp.Regexp
	why string
}{
	{regexp.MustCompile(`^spec\.versions\.hetzanetes$`), "the agent is the release of lotse that you run"},
	{regexp.MustCompile(`^hetzner_token$`), "set HCLOUD_TOKEN instead"},
	{regexp.MustCompile(`^kubeconfig_path$`), "`lotse create` merges a context into $KUBECONFIG"},
	{regexp.MustCompile(`^networking\.ssh\..*key_path$`), "Lotse has its own key; put your public key in access.sshKeys"},
	{regexp.MustCompile(`^networking\.ssh\.port$`), "SSH is on port 22"},
	{regexp.MustCompile(`^networking\.cni\.`), "Lotse runs k3s's flannel"},
	{regexp.MustCompile(`custom_firewall_rules$`), "Lotse's firewall has no rules of yours, and limits no outbound traffic; add a firewall of your own"},
	{regexp.MustCompile(`^networking\.node_port`), "node ports are closed to the internet; use a LoadBalancer Service"},
	{regexp.MustCompile(`^datastore\.etcd\.`), "set up snapshots with spec.backup and a Secret"},
	{regexp.MustCompile(`^datastore\.`), "the state is in k3s's own etcd"},
	{regexp.MustCompile(`cluster_autoscaler`), "autoscaling is built in"},
	{regexp.MustCompile(`^(addons|manifests)\.`), "Lotse installs Hetzner's controller manager and CSI driver; install the rest yourself"},
}

// dropUnknown reports a key that has no field, or each key below it. It never quotes a value, which may be a secret.
func (d *decoder) dropUnknown(e entry, path string) {
	if value := resolve(e.value); value.Kind == yaml.MappingNode && len(value.Content) > 0 {
		for _, inner := range d.entries(value, path) {
			d.dropUnknown(inner, join(path, inner.key))
		}
		return
	}
	for _, known := range whyDropped {
		if known.key.MatchString(path) {
			d.note(e.line, path, "dropped; %s", known.why)
			return
		}
	}
	d.note(e.line, path, "dropped; Lotse has no such setting")
}

// drop reports a known key as left out, if the file has it.
func (d *decoder) drop(path, why string) {
	if line := d.lines[path]; line > 0 {
		d.note(line, path, "dropped; %s", why)
	}
}
