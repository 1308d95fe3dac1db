package hosts

import (
	"embed"
	"encoding/json"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"

	"github.com/lotse-k8s/lotse/internal/sandbox/machine"
)

// image holds what turns Debian's packages into a cloud image.
//
//go:embed image
var image embed.FS

// maskedUnits would waste time, reach for the shared kernel, or run a second containerd.
var maskedUnits = []string{
	"apt-daily.timer", "apt-daily-upgrade.timer", "dpkg-db-backup.timer",
	"e2scrub_all.timer", "e2scrub_reap.service", "fstrim.timer",
	"console-getty.service", "containerd.service",
	"systemd-sysctl.service", "systemd-binfmt.service", "systemd-pstore.service",
	"systemd-networkd-wait-online.service",
}

// writeImageLayer writes the layer that lies between Debian's packages and a host's own files.
func writeImageLayer(dir string) error {
	files, err := fs.Sub(image, "image")
	if err != nil {
		return err
	}
	if err := os.RemoveAll(dir); err != nil {
		return err
	}
	if err := os.CopyFS(dir, files); err != nil {
		return err
	}
	units := filepath.Join(dir, "etc/systemd/system")
	for _, unit := range maskedUnits {
		if err := os.Symlink("/dev/null", filepath.Join(units, unit)); err != nil {
			return err
		}
	}
	return nil
}

// writeDisk leaves what the cloud tells a machine where cloud-init's NoCloud source finds it.
func writeDisk(disk string, m machine.Machine) error {
	metadata, err := json.Marshal(struct {
		InstanceID string   `json:"instance-id"`
		Hostname   string   `json:"local-hostname"`
		PublicKeys []string `json:"public-keys,omitempty"`
	}{strconv.FormatInt(m.ID, 10), m.Name, m.AuthorizedKeys})
	if err != nil {
		return err
	}
	vendorData := "#cloud-config\nmanage_etc_hosts: true\n"
	if len(m.AuthorizedKeys) == 0 {
		vendorData += "bootcmd: [chage --lastday 0 root]\n" // Hetzner expires root's password
	}
	seed := filepath.Join(disk, "upper/var/lib/cloud/seed/nocloud")
	if err := os.MkdirAll(seed, 0o755); err != nil {
		return err
	}
	for name, content := range map[string]string{"meta-data": string(metadata), "user-data": m.UserData, "vendor-data": vendorData} {
		if err := os.WriteFile(filepath.Join(seed, name), []byte(content), 0o600); err != nil {
			return err
		}
	}
	return nil
}
