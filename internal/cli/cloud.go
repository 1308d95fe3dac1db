package cli

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/lotse-k8s/lotse/actions"
	"github.com/lotse-k8s/lotse/env"
	"github.com/lotse-k8s/lotse/internal/keys"
	"github.com/lotse-k8s/lotse/model"
)

const tokenAdvice = "Make a Read & Write token in the Hetzner Console, under Security > API tokens, and set HCLOUD_TOKEN"

var errNoCluster = errors.New("the token's Hetzner project has no cluster")

// actionsConfig holds the settings, the Hetzner token and a key, which may be zero.
func (a *app) actionsConfig(key keys.Recovery) (actions.Config, error) {
	settings, err := a.settings()
	if err != nil {
		return actions.Config{}, err
	}
	token, err := settings.Token()
	return actions.Config{Settings: settings, Token: func() env.Secret { return token }, Key: key, Attended: true}, badUsage(err)
}

// project is a Hetzner project as the token alone shows it.
type project struct {
	*actions.Hetzner
	inventory *model.Inventory
}

// openProject reads the project, which also proves the token.
func (a *app) openProject(ctx context.Context) (*project, error) {
	config, err := a.actionsConfig(keys.Recovery{})
	if err != nil {
		return nil, err
	}
	p := &project{Hetzner: actions.NewHetzner(config)}
	p.inventory, err = p.ReadInventory(ctx, "")
	if errors.Is(err, model.ErrUnauthorized) {
		return nil, fmt.Errorf("%w\n%s", err, tokenAdvice)
	}
	return p, err
}

// estate finds a cluster by its name or its id.
func (p *project) estate(name string) (*model.Estate, error) {
	found := p.inventory.Named(name)
	switch len(found) {
	case 0:
		return nil, fmt.Errorf("%w named %q: `lotse list` shows what it has", errNoCluster, name)
	case 1:
		return found[0], nil
	}
	var ids []string
	for _, estate := range found {
		ids = append(ids, estate.ID)
	}
	return nil, usagef("several clusters are named %s: give the id of one in place of the name: %s", name, strings.Join(ids, ", "))
}

// findEstate returns what a cluster has at Hetzner. It needs only the token.
func (a *app) findEstate(ctx context.Context, name string) (*model.Estate, error) {
	p, err := a.openProject(ctx)
	if err != nil {
		return nil, err
	}
	return p.estate(name)
}

// sshTo reaches a cluster's servers with its recovery key. The caller closes it.
func (a *app) sshTo(ctx context.Context, estate *model.Estate) (*actions.SSH, error) {
	key, err := a.recoveryKey(ctx, estate.Name)
	if err != nil {
		return nil, err
	}
	config, err := a.actionsConfig(key)
	if err != nil {
		return nil, err
	}
	if key.ClusterID() != estate.ID {
		return nil, fmt.Errorf("the recovery key at hand is that of another cluster named %s: check HCLOUD_TOKEN, and %s",
			estate.Name, keys.Path(config.Settings.Home, estate.Name))
	}
	return actions.NewSSH(config), nil
}
