package cloud

import (
	"github.com/hetznercloud/hcloud-go/v2/hcloud/schema"
	"golang.org/x/crypto/ssh"
)

type sshKey struct {
	resource
	publicKey, fingerprint string
}

func (c *Cloud) routeSSHKeys(r router) {
	routeTable(r, &c.sshKeys)
	r.created("POST /ssh_keys", c.createSSHKey)
	r.empty("DELETE /ssh_keys/{id}", c.sshKeys.one(func(key *sshKey, _ call) (envelope, error) {
		c.sshKeys.remove(key)
		return nil, nil
	}))
}

func (k *sshKey) accepts(r call) bool { return r.allows("fingerprint", k.fingerprint) }

func (c *Cloud) createSSHKey(r call) (envelope, error) {
	var order schema.SSHKeyCreateRequest
	if err := r.decode(&order); err != nil {
		return nil, err
	}
	parsed, _, _, _, err := ssh.ParseAuthorizedKey([]byte(order.PublicKey))
	if err != nil {
		return nil, invalid("public_key", "is not a public key in OpenSSH's format")
	}
	key := &sshKey{publicKey: order.PublicKey, fingerprint: ssh.FingerprintLegacyMD5(parsed)}
	if key.resource, err = c.sshKeys.draft(order.Name, order.Labels); err != nil {
		return nil, err
	}
	if _, taken := c.sshKeys.find(func(other *sshKey) bool { return other.fingerprint == key.fingerprint }); taken {
		return nil, notUnique("public_key")
	}
	c.sshKeys.add(key, c.nextID())
	return c.sshKeys.show(key, r)
}

func viewSSHKey(k *sshKey) any {
	return schema.SSHKey{ID: k.id, Name: k.name, Labels: k.labels, Created: k.created, PublicKey: k.publicKey, Fingerprint: k.fingerprint}
}
