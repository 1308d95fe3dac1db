package cli

import (
	"cmp"
	"fmt"
	"maps"

	"github.com/lotse-k8s/lotse/env"
)

// inherited names the variables of [env.Settings.ForAgent].
var inherited = []string{"HCLOUD_ENDPOINT", "LOTSE_K3S_CHANNEL_URL", "LOTSE_K3S_DOWNLOAD_URL", "LOTSE_CA"}

// keepSettings gives a restored cluster the settings that it had, but for those that the operator has set.
func (a *app) keepSettings(f *founding, kept map[string]string) error {
	// Only these count here: another could name a file or a proxy on the operator's machine.
	fallback := map[string]string{}
	for _, name := range inherited {
		fallback[name] = kept[name]
	}
	settings, err := env.Read(func(name string) string { return cmp.Or(a.Getenv(name), fallback[name]) })
	if err != nil {
		return fmt.Errorf("the cluster's own settings: %w; set another value in your environment", err)
	}
	f.settings = map[string]string{}
	maps.Copy(f.settings, kept)
	maps.Copy(f.settings, settings.ForAgent())
	for _, name := range inherited {
		if kept[name] != "" && f.settings[name] != kept[name] {
			a.progress("Your %s takes the place of the cluster's.", name)
		}
	}
	// The first server needs the mirror and the certificates too. Where this machine sends the token is not for a snapshot to say.
	settings.Endpoint = f.config.Settings.Endpoint
	f.config.Settings = settings
	return nil
}
