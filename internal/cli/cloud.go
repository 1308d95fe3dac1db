package cli

import (
	"github.com/lotse-k8s/lotse/actions"
	"github.com/lotse-k8s/lotse/env"
	"github.com/lotse-k8s/lotse/internal/keys"
)

// actionsConfig holds the settings, the Hetzner token and a key, which may be zero.
func (a *app) actionsConfig(key keys.Recovery) (actions.Config, error) {
	settings, err := a.settings()
	if err != nil {
		return actions.Config{}, err
	}
	token, err := settings.Token()
	return actions.Config{Settings: settings, Token: func() env.Secret { return token }, Key: key, Attended: true}, badUsage(err)
}
