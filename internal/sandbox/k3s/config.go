// Package k3s holds the parts of k3s that the sandbox plays on both light
// servers and real hosts: its configuration, tokens, certificates and the
// supervisor on port 6443.
package k3s

import (
	_ "embed"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"go.yaml.in/yaml/v3"
)

// Role is the subcommand that k3s runs as.
type Role string

// The roles.
const (
	Server Role = "server"
	Agent  Role = "agent"
)

const configPath = "etc/rancher/k3s/config.yaml"

//go:embed flags.json
var flagsJSON []byte

// flagTypes gives the type of each key that a role accepts.
var flagTypes = sync.OnceValue(func() map[Role]map[string]string {
	var types struct{ Server, Agent map[string]string }
	if err := json.Unmarshal(flagsJSON, &types); err != nil {
		panic(err)
	}
	return map[Role]map[string]string{Server: types.Server, Agent: types.Agent}
})

// Config is a node's configuration file merged with its drop-ins.
type Config struct {
	Role   Role
	values map[string][]string
}

// ReadConfig reads and checks the configuration under a machine's root folder.
// It is stricter than k3s, whose servers only warn of an unknown key.
func ReadConfig(root fs.FS, role Role) (Config, error) {
	c := Config{Role: role, values: map[string][]string{}}
	for _, name := range configFiles(root) {
		data, err := fs.ReadFile(root, name)
		if errors.Is(err, fs.ErrNotExist) {
			continue
		}
		if err == nil {
			err = c.merge(data)
		}
		if err != nil {
			return Config{}, fmt.Errorf("/%s: %w", name, err)
		}
	}
	return c, c.check()
}

func configFiles(root fs.FS) []string {
	files := []string{configPath}
	entries, _ := fs.ReadDir(root, configPath+".d") // the folder is optional
	for _, entry := range entries {
		if ext := path.Ext(entry.Name()); !entry.IsDir() && (ext == ".yaml" || ext == ".yml") {
			files = append(files, path.Join(configPath+".d", entry.Name()))
		}
	}
	return files
}

// merge lays one file over the earlier ones: a key replaces, and "key+" appends.
func (c Config) merge(data []byte) error {
	var file map[string]any
	if err := yaml.Unmarshal(data, &file); err != nil {
		return err
	}
	for _, written := range slices.Sorted(maps.Keys(file)) {
		key, appends := strings.CutSuffix(written, "+")
		kind, known := flagTypes()[c.Role][key]
		if !known {
			return fmt.Errorf("flag provided but not defined: -%s", key)
		}
		values, err := flagValues(kind, file[written])
		if err != nil {
			return fmt.Errorf("invalid value for flag -%s: %w", key, err)
		}
		if appends {
			values = append(c.values[key], values...)
		}
		c.values[key] = values
	}
	return nil
}

func flagValues(kind string, value any) ([]string, error) {
	items, isList := value.([]any)
	if !isList {
		items = []any{value}
	} else if kind != "list" {
		return nil, fmt.Errorf("want one %s, not a list", kind)
	}
	values := make([]string, len(items))
	for i, item := range items {
		switch item.(type) {
		case string, bool, int, float64:
			values[i] = fmt.Sprint(item)
		default:
			return nil, fmt.Errorf("%v is not a plain value", item)
		}
		if err := checkType(kind, values[i]); err != nil {
			return nil, err
		}
	}
	return values, nil
}

func checkType(kind, value string) (err error) {
	switch kind {
	case "bool":
		_, err = strconv.ParseBool(value)
	case "int":
		_, err = strconv.Atoi(value)
	case "duration":
		_, err = time.ParseDuration(value)
	}
	return err
}

func (c Config) check() error {
	_, labels := c.NodeLabels()
	_, taints := c.NodeTaints()
	return errors.Join(labels, taints, c.checkKubeletArgs(), c.checkServer())
}

// Value returns a key's last value, or else k3s's default for it.
func (c Config) Value(key string) string {
	if values := c.values[key]; len(values) > 0 {
		return values[len(values)-1]
	}
	return defaults[key]
}

var defaults = map[string]string{
	"cluster-cidr":                "10.42.0.0/16",
	"service-cidr":                "10.43.0.0/16",
	"cluster-domain":              "cluster.local",
	"egress-selector-mode":        "agent",
	"flannel-backend":             "vxlan",
	"secrets-encryption-provider": "aescbc",
}

// Bool tells whether a switch is on.
func (c Config) Bool(key string) bool {
	on, _ := strconv.ParseBool(c.Value(key)) // checked when read; unset means off
	return on
}

// List returns all values of a key, split at commas.
func (c Config) List(key string) []string {
	var items []string
	for _, value := range c.values[key] {
		items = append(items, strings.Split(value, ",")...)
	}
	return items
}

// Args returns the values of a key such as kubelet-arg as "--name=value" flags.
func (c Config) Args(key string) []string {
	var args []string
	for _, value := range c.values[key] {
		args = append(args, "--"+strings.TrimLeft(value, "-"))
	}
	return args
}

// Disables tells whether a packaged component, such as servicelb, is disabled.
func (c Config) Disables(component string) bool {
	return slices.Contains(c.List("disable"), component)
}

// RunsEtcd tells whether the node is to be an etcd member.
func (c Config) RunsEtcd() bool { return c.Role == Server && !c.Bool("disable-etcd") }

// RunsAPIServer tells whether the node serves the Kubernetes API.
func (c Config) RunsAPIServer() bool { return c.Role == Server && !c.Bool("disable-apiserver") }

// Secret returns the value of token or agent-token, read from its file if
// one is named. The error wraps fs.ErrNotExist while that file is missing.
func (c Config) Secret(root fs.FS, key string) (string, error) {
	file := c.Value(key + "-file")
	if file == "" {
		return c.Value(key), nil
	}
	data, err := fs.ReadFile(root, strings.TrimPrefix(file, "/"))
	if err != nil {
		return "", fmt.Errorf("%s-file: %w", key, err)
	}
	return strings.TrimSpace(string(data)), nil
}
