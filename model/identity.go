package model

import (
	"maps"
	"net"
	"strings"

	"github.com/lotse-k8s/lotse/label"
	"github.com/lotse-k8s/lotse/model/cloud"
)

// Identity is what never changes about a cluster. It is kept in a Secret, apart
// from the resource, so that a Cluster which was deleted and applied again can be checked.
type Identity struct {
	// ID is derived from the recovery key, and labels all that the cluster owns.
	ID      string
	Name    string
	Network NetworkSpec
	// LoginKey is the public half of the derived SSH key, in authorized_keys form.
	LoginKey string
}

// What our resources are for, as the value of [label.Purpose].
const (
	PurposeNodes  = "nodes"
	PurposeAPI    = "api"
	PurposeRescue = "rescue"
	PurposeRules  = "rules"
	PurposeLogin  = "login"
	PurposeAccess = "access"
	PurposeEgress = "egress"
	// PurposeRelay is of the server through which a restore reaches private nodes, if no other is left.
	PurposeRelay = "relay"
	// PurposeService is of a load balancer that Hetzner's controller has made for one of the cluster's Services.
	PurposeService = "service"
	// PurposeIngress is of the load balancer that we buy for Traefik's Service.
	PurposeIngress = "ingress"
)

// LabelsFor returns the labels of something that we buy.
func (id Identity) LabelsFor(more map[string]string) map[string]string {
	labels := map[string]string{label.ClusterID: id.ID, label.Cluster: id.Name}
	maps.Copy(labels, more)
	return labels
}

// Resource returns the name and labels of something that we buy for a purpose.
func (id Identity) Resource(name, purpose string) cloud.Resource {
	return cloud.Resource{Name: name, Labels: map[string]string{label.ClusterID: id.ID, label.Cluster: id.Name, label.Purpose: purpose}}
}

// APIAddress returns the name and labels of the API's floating address.
func (id Identity) APIAddress() cloud.Resource {
	return id.Resource(id.Name+"-"+PurposeAPI, PurposeAPI)
}

// IsAPIAddress tells one of our floating addresses from the other, by its label or else by its name.
func IsAPIAddress(address cloud.FloatingIP) bool {
	purpose := address.Labels[label.Purpose]
	return purpose == PurposeAPI || purpose != PurposeEgress && strings.HasSuffix(address.Name, "-"+PurposeAPI)
}

// EgressAddress returns the name and labels of the floating address.
func (id Identity) EgressAddress() cloud.Resource {
	return id.Resource(id.Name+"-"+PurposeEgress, PurposeEgress)
}

// APIBalancerNames returns the names that a cluster's API load balancer can have, and that no Service may ask for.
func APIBalancerNames(cluster string) []string {
	return []string{cluster + "-api", cluster + "-kubernetes-api"}
}

// APIURL is where the API server at an address is reached.
func APIURL(address string) string { return "https://" + net.JoinHostPort(address, APIPort) }

// NumberIn returns the digits that end a node's name.
func NumberIn(name string) string { return name[len(strings.TrimRight(name, "0123456789")):] }

// APIPort is where k3s serves the Kubernetes API.
const APIPort = "6443"
