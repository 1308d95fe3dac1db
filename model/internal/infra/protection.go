package infra

import (
	"context"

	"github.com/lotse-k8s/lotse/label"
	"github.com/lotse-k8s/lotse/model"
	"github.com/lotse-k8s/lotse/model/internal/pass"
)

// markProtection copies spec.deletionProtection to the network, where a delete finds it with the token alone.
func markProtection(ctx context.Context, act model.Actions, p *pass.State) error {
	if p.Founding() {
		return nil
	}
	_, err := markNetwork(ctx, act, p, label.Protected, p.Spec.DeletionProtection)
	return err
}

// protectsWhileFrozen keeps a pause or a bad spec from leaving the cluster open to a delete. During a restore or a delete the labels are that command's.
func protectsWhileFrozen(p *pass.State) bool {
	return p.Spec.DeletionProtection && p.Network() != nil && p.Network().Labels[label.Deleting] == "" && !p.RestoreHeld()
}

// markNetwork sets or removes a label, and reports whether that is done.
// It waits for a new reading: Hetzner replaces all labels, and commands add some to the network.
func markNetwork(ctx context.Context, act model.Actions, p *pass.State, key string, wanted bool) (done bool, err error) {
	network := p.Network()
	switch reading := &p.Memory.Resources; {
	case (network.Labels[key] != "") == wanted:
		return true, nil
	case reading.Err != nil:
		return false, nil //nolint:nilerr // The reading's failure is reported where it is read.
	case reading.OlderThan(model.FreshFor, p.Now):
		reading.Expire()
		p.WakeIn(0)
		return false, nil
	}
	var added map[string]string
	if wanted {
		added = map[string]string{key: "true"}
	}
	err = pass.LabelNetwork(ctx, act, p, added, []string{key})
	return err == nil, err
}
