package agent

import (
	"context"
	"crypto/sha256"
	"fmt"
	"sync/atomic"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	coreapply "k8s.io/client-go/applyconfigurations/core/v1"
	coreclient "k8s.io/client-go/kubernetes/typed/core/v1"

	"github.com/lotse-k8s/lotse/env"
	"github.com/lotse-k8s/lotse/manifests"
	"github.com/lotse-k8s/lotse/model/plan"
)

const (
	// tokenConfigMap holds the digest of the token that its readers were last started with.
	tokenConfigMap = "lotse-token"
	digestKey      = "digest"
)

// token follows the Hetzner token through a change: it is read from its Secret, then
// taken into use between two passes, and given to others once Hetzner has accepted it.
type token struct {
	read, inUse, accepted atomic.Pointer[env.Secret]
	// network is the id that was last seen beside it.
	network atomic.Value
}

func (t *token) get() env.Secret { return *t.inUse.Load() }

// takeUp starts to use the token that was last read, and reports whether it is another one.
func (t *token) takeUp() bool {
	read := t.read.Load()
	return t.inUse.Swap(read) != read
}

// judge notes that Hetzner has answered a pass.
func (t *token) judge(pass *plan.Pass) {
	if !pass.Blind() {
		t.accepted.Store(t.inUse.Load())
	}
}

// refresh keeps the token that it has if the Secret holds none.
func (t *token) refresh(ctx context.Context, core coreclient.SecretsGetter) error {
	ctx, cancel := context.WithTimeout(ctx, requestLimit)
	defer cancel()
	secret, err := core.Secrets(manifests.Namespace).Get(ctx, manifests.TokenSecret, metav1.GetOptions{})
	if err != nil {
		return err
	}
	if network := secret.Data[manifests.NetworkKey]; len(network) > 0 {
		t.network.Store(string(network))
	}
	source := fmt.Sprintf("the key %q of the Secret %s/%s", manifests.TokenKey, secret.Namespace, secret.Name)
	parsed, err := env.ParseToken(source, string(secret.Data[manifests.TokenKey]))
	if old := t.read.Load(); err == nil && (old == nil || old.Reveal() != parsed.Reveal()) {
		t.read.Store(&parsed)
	}
	return err
}

// digestOf tells tokens apart without giving one away.
func digestOf(token *env.Secret) string {
	sum := sha256.Sum256([]byte(token.Reveal()))
	return fmt.Sprintf("%x", sum[:8])
}

func (u *upkeep) readToken(ctx context.Context) error {
	if err := u.token.refresh(ctx, u.core); err != nil {
		return fmt.Errorf("keeping the Hetzner token that was read before: %w", err)
	}
	if u.token.read.Load() != u.token.inUse.Load() {
		u.wake()
	}
	return nil
}

// spreadToken restarts the pods that read the token only at their start. A token
// that Hetzner refuses is not spread: they may still have one that works.
func (u *upkeep) spreadToken(ctx context.Context) error {
	token := u.token.accepted.Load()
	if token == u.spread || token != u.token.read.Load() {
		return nil
	}
	digest := digestOf(token)
	configMaps := u.core.ConfigMaps(manifests.Namespace)
	switch noted, err := configMaps.Get(ctx, tokenConfigMap, metav1.GetOptions{}); {
	case apierrors.IsNotFound(err): // a new cluster, whose pods start with this token
	case err != nil:
		return err
	case noted.Data[digestKey] != digest:
		if err := u.restartTokenReaders(ctx, digest); err != nil {
			u.events.aboutCluster(u.record.last(), reasonTokenAwaited, "keep the old Hetzner token for now: "+err.Error())
			return err
		}
		u.events.aboutCluster(u.record.last(), reasonTokenChanged, u.changed.news())
	}
	note := coreapply.ConfigMap(tokenConfigMap, manifests.Namespace).WithData(map[string]string{digestKey: digest})
	if _, err := configMaps.Apply(ctx, note, metav1.ApplyOptions{FieldManager: manifests.Agent, Force: true}); err != nil {
		return err
	}
	u.spread = token
	return nil
}
