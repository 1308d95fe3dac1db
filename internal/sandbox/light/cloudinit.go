package light

import (
	"crypto/ed25519"
	"encoding/pem"
	"errors"
	"fmt"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
	"golang.org/x/crypto/ssh"
)

const (
	firstBootFile = "/var/lib/cloud/instance/boot-finished"
	bootUnit      = "lotse-boot.service"
	enabledFile   = "/etc/systemd/system/multi-user.target.wants/" + bootUnit
)

// cloudConfig is the part of cloud-init's format that light servers heed.
type cloudConfig struct {
	HostKeys struct {
		Private string `yaml:"ed25519_private"`
	} `yaml:"ssh_keys"`
	Logins []string `yaml:"ssh_authorized_keys"`
	Files  []struct {
		Path, Content, Encoding string
	} `yaml:"write_files"`
	Commands []yaml.Node `yaml:"runcmd"`
}

// cloudInit applies the user data on the first boot, and tells whether the boot unit is enabled.
func (h *host) cloudInit() bool {
	if !h.disk.has(firstBootFile) {
		if err := errors.Join(h.disk.write(firstBootFile, ""), h.applyUserData(), h.ensureHostKey()); err != nil {
			h.backend.env.Log.Warn("cloud-init failed", "server", h.machine.Name, "error", err)
		}
	}
	return h.disk.has(enabledFile)
}

func (h *host) applyUserData() error {
	config, err := parseUserData(h.machine.UserData)
	errs := []error{err, h.disk.write(loginsFile, strings.Join(slices.Concat(h.machine.AuthorizedKeys, config.Logins), "\n"))}
	if config.HostKeys.Private != "" {
		errs = append(errs, h.disk.write(hostKeyFile, config.HostKeys.Private))
	}
	for _, file := range config.Files {
		if file.Encoding != "" {
			return fmt.Errorf("%s: light servers read no encoded files", file.Path)
		}
		errs = append(errs, h.disk.write(file.Path, file.Content))
	}
	if config.enables(bootUnit) && h.disk.has("/etc/systemd/system/"+bootUnit) {
		errs = append(errs, h.disk.write(enabledFile, ""))
	}
	return errors.Join(errs...)
}

// parseUserData ignores all that does not begin with the header, as cloud-init does.
func parseUserData(text string) (config cloudConfig, err error) {
	if strings.HasPrefix(text, "#cloud-config") {
		if err = yaml.Unmarshal([]byte(text), &config); err != nil {
			return cloudConfig{}, err
		}
	}
	return config, nil
}

func (c cloudConfig) enables(unit string) bool {
	return slices.ContainsFunc(c.Commands, func(command yaml.Node) bool {
		words := strings.Fields(command.Value)
		for _, word := range command.Content {
			words = append(words, word.Value)
		}
		return slices.Contains(words, "enable") && slices.Contains(words, unit)
	})
}

func (h *host) ensureHostKey() error {
	if h.disk.has(hostKeyFile) {
		return nil
	}
	_, key, err := ed25519.GenerateKey(nil)
	if err != nil {
		return err
	}
	block, err := ssh.MarshalPrivateKey(key, "")
	if err != nil {
		return err
	}
	return h.disk.write(hostKeyFile, string(pem.EncodeToMemory(block)))
}
