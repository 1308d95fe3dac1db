package model

import (
	"cmp"
	"maps"
	"strings"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/lotse-k8s/lotse/label"
	"github.com/lotse-k8s/lotse/model/internal/release"
	"github.com/lotse-k8s/lotse/model/kube"
)

// Three witnesses tell what a node is: its record, its server's labels and its Node. A person can change any of them.

// TakeDetails copies into the status what the server and the Node say. What they leave out stays.
func (n *Observed) TakeDetails() {
	if n.Kube != nil && n.Nonce == "" { // A slip in the Console is likelier than one in this annotation.
		n.takeLabels(n.Kube.ServerLabels())
	}
	n.takeRoles()
	if s := n.Server; s != nil {
		n.ServerType = cmp.Or(s.ServerType, n.ServerType)
		n.Location = cmp.Or(s.Location, n.Location)
		n.PublicIP = cmp.Or(s.PublicIP, n.PublicIP)
		if n.Kube == nil || n.ClusterIP == "" { // A network that is attached later may be listed first.
			n.ClusterIP = cmp.Or(s.PrivateIP, n.ClusterIP)
		}
		n.takeLabels(s.Labels)
		if !s.Created.IsZero() && s.Created.Unix() != n.Created.Unix() {
			n.Created = Stamp(s.Created)
		}
	}
	// Someone may have upgraded k3s in place.
	if n.Kube != nil && n.Kube.Version != n.Version {
		if _, ok := release.Parse(n.Kube.Version); ok {
			n.Version = n.Kube.Version
		}
	}
}

// takeLabels fills in what the record lacks. What it has is not unsaid by a label.
func (n *Observed) takeLabels(told map[string]string) {
	fill := func(field *string, key string) {
		if *field == "" {
			*field = told[key]
		}
	}
	fill(&n.BaseImage, label.BaseImage)
	fill(&n.BootHash, label.BootHash)
	fill(&n.Nonce, label.Nonce)
	fill(&n.APIAddress, label.APIAddress)
	if n.Version == "" {
		n.Version = strings.ReplaceAll(told[label.Version], "_", "+")
	}
}

// witnessed returns the roles that the server's labels, the Node and the set each speak of.
func (n *Observed) witnessed() (byServer, byNode, bySet Roles) {
	if n.Server != nil {
		byServer = RolesOf(n.Server.Labels)
	}
	if n.Kube != nil {
		byNode = rolesOfNode(n.Kube)
	}
	if n.SetSpec != nil {
		bySet = n.SetSpec.Roles()
	}
	return byServer, byNode, bySet
}

// takeRoles never takes a role away. It adds one that two witnesses agree on, or the only one that there is.
func (n *Observed) takeRoles() {
	server, node, set := n.witnessed()
	alone := n.IsNew && (n.Server == nil || n.Kube == nil)
	believed := func(server, node, set bool) bool { return server && node || (server || node) && (set || alone) }
	n.APIServer = n.APIServer || believed(server.APIServer, node.APIServer, set.APIServer)
	// k3s's own word outranks the labels.
	if n.Kube != nil && (n.Kube.Voter || n.Kube.Finalized && n.Kube.Ready) {
		n.Etcd = n.Etcd || n.Kube.Voter
	} else {
		n.Etcd = n.Etcd || believed(server.Etcd, node.Etcd, set.Etcd)
	}
}

// MayBeMember is true on the word of any witness. Only etcd's own list clears such a node.
func (n *Observed) MayBeMember() bool {
	server, node, set := n.witnessed()
	return n.Etcd || server.Etcd || node.Etcd || set.Etcd
}

// RolesOf reads a server's labels.
func RolesOf(labels map[string]string) Roles {
	return Roles{APIServer: labels[label.APIServer] == "true", Etcd: labels[label.Etcd] == "true"}
}

func rolesOfNode(n *kube.Node) Roles {
	return Roles{APIServer: n.Labels[label.ControlPlane] == "true", Etcd: n.Labels[label.EtcdRole] == "true"}
}

// OwnLabels returns the labels that only the order could tell.
func (n *Observed) OwnLabels() labels.Set {
	own := labels.Set{label.NodeSet: n.SetName, label.BaseImage: n.BaseImage, label.BootHash: n.BootHash, label.Nonce: n.Nonce, label.APIAddress: n.APIAddress}
	maps.DeleteFunc(own, func(_, value string) bool { return value == "" })
	return own
}
