package model

import "maps"

// These aliases carry the API server's rules for the values in a spec; to Go they
// are the plain types. The rules repeat [Cluster.Validate]. They are CEL rather
// than patterns because only CEL can name the fix, and the lengths are there so
// that the API server can bound their cost. Where a struct's rule starts with
// !has(…), that is for its default {}, which is checked before it is filled in.

// A name of lower-case letters, digits and inner dashes.
// +kubebuilder:validation:MaxLength=253
// +kubebuilder:validation:XValidation:rule=`self.matches('^[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?$')`,message="is not a name; use up to 63 lower-case letters, digits and inner dashes"
type plainName = string

// The name of a Secret in kube-system.
// +kubebuilder:validation:MaxLength=253
// +kubebuilder:validation:XValidation:rule=`self.matches('^([a-z0-9]([-.a-z0-9]*[a-z0-9])?)?$')`,message="must be the name of a Secret in kube-system, without the namespace"
type secretName = string

// A system image's name or a snapshot's id.
// +kubebuilder:validation:MaxLength=253
// +kubebuilder:validation:XValidation:rule=`!format.labelValue().validate(self).hasValue()`,message="must be an image's name, such as ubuntu-24.04, or a snapshot's id"
type imageName = string

// A range of addresses, such as 10.0.0.0/16.
// +kubebuilder:validation:MaxLength=64
// +kubebuilder:validation:XValidation:rule=`isCIDR(self)`,message="must be a range such as 10.0.0.0/16; for one address add /32, or /128 in IPv6"
// +kubebuilder:validation:XValidation:rule=`!isCIDR(self) || cidr(self) == cidr(self).masked()`,message="has host bits set; write the range's first address, or /32 for one address"
type addressRange = string

// A public key, or the name of a key in the Hetzner project.
// +kubebuilder:validation:MaxLength=4096
// +kubebuilder:validation:XValidation:rule=`!self.matches(r'^$|^(~|\.{1,2})?/|PRIVATE KEY|[\r\n]')`,message="must be the one line of a public key, or a key's name in the Hetzner project; not a path or a private key"
type sshKeyText = string

// A number of nodes.
// +kubebuilder:validation:XValidation:rule=`self >= 0`,message="must be from 0 to 1000"
type nodeTally = int32

// The value of a label or taint.
// +kubebuilder:validation:MaxLength=63
// +kubebuilder:validation:XValidation:rule=`!format.labelValue().validate(self).hasValue()`,message="is not a value; use up to 63 letters, digits and inner -_."
type labelText = string

// The value of an annotation.
// +kubebuilder:validation:MaxLength=2048
type annotationText = string

// A system package.
// +kubebuilder:validation:MaxLength=128
// +kubebuilder:validation:XValidation:rule=`self.matches('^[a-zA-Z0-9][-a-zA-Z0-9+._:=~]*$')`,message="must be one package, such as nfs-common"
type packageName = string

// A shell command.
// +kubebuilder:validation:MaxLength=8192
type shellCommand = string

// A kubelet flag, as name=value.
// +kubebuilder:validation:MaxLength=1024
// +kubebuilder:validation:XValidation:rule=`self.matches(r'^[a-z][-a-z0-9]*\+?=[^\r\n]*$')`,message="must be name=value with no dashes in front, such as max-pods=200"
// +kubebuilder:validation:XValidation:rule=`!(self.find('^[-a-z]+') in ['cloud-provider', 'provider-id', 'node-ip', 'hostname-override', 'register-node', 'register-with-taints', 'node-labels', 'kubeconfig', 'bootstrap-kubeconfig', 'container-runtime-endpoint', 'client-ca-file', 'tls-cert-file', 'tls-private-key-file'])`,message="is reserved, since a node needs Lotse's own value to join; remove it"
type kubeletFlag = string

// MirrorURLs are the mirrors of one registry.
// +kubebuilder:validation:MaxItems=8
// +kubebuilder:validation:items:MaxLength=256
// +kubebuilder:validation:XValidation:rule=`self.all(url, url.matches(r'^https?://[^\s@?#/]+(/[^\s@?#]*)?$'))`,message="must be an http or https URL with no password or query, since any pod can read user data"
type MirrorURLs []string

// NodeLabels are the labels of a set's Nodes.
// +kubebuilder:validation:MaxProperties=64
// +kubebuilder:validation:XValidation:rule=`self.all(key, !format.qualifiedName().validate(key).hasValue())`,message="one is not a key; use up to 63 letters, digits and inner -_. after an optional prefix such as example.com/"
// +kubebuilder:validation:XValidation:rule=`self.all(key, !key.matches(r'^(lotse\.dev/|(csi|instance)\.hetzner\.cloud/|node-role\.kubernetes\.io/(control-plane|etcd)$|kubernetes\.io/(hostname|os|arch)$|node\.kubernetes\.io/instance-type$|topology\.kubernetes\.io/(region|zone)$)'))`,message="one is reserved, since the cluster sets it itself; choose another key"
type NodeLabels map[string]labelText

// DeepCopy is written by hand, because controller-gen cannot copy a map of an alias.
func (l NodeLabels) DeepCopy() NodeLabels { return maps.Clone(l) }

// NodeAnnotations are the annotations of a set's Nodes.
// +kubebuilder:validation:MaxProperties=64
// +kubebuilder:validation:XValidation:rule=`self.all(key, !format.qualifiedName().validate(key).hasValue())`,message="one is not a key; use up to 63 letters, digits and inner -_. after an optional prefix such as example.com/"
// +kubebuilder:validation:XValidation:rule=`self.all(key, !key.matches(r'^(lotse\.dev/(phase|public-ip|managed|replace)$|(k3s\.io|etcd\.k3s\.cattle\.io|flannel\.alpha\.coreos\.com)/)'))`,message="one is reserved, since the cluster sets it itself; choose another key"
type NodeAnnotations map[string]annotationText

// DeepCopy is written by hand, because controller-gen cannot copy a map of an alias.
func (a NodeAnnotations) DeepCopy() NodeAnnotations { return maps.Clone(a) }
