package k3s

import (
	"errors"
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"strconv"
)

func (c Config) checkServer() error {
	if c.Role != Server {
		return nil
	}
	for _, component := range c.List("disable") {
		if !slices.Contains([]string{"coredns", "servicelb", "traefik", "local-storage", "metrics-server", "runtimes"}, component) {
			return fmt.Errorf("disable: k3s packages no component %q", component)
		}
	}
	for _, key := range []string{"cluster-cidr", "service-cidr"} {
		if _, err := netip.ParsePrefix(c.Value(key)); err != nil {
			return fmt.Errorf("invalid %s: %w", key, err)
		}
	}
	switch {
	case !slices.Contains([]string{"vxlan", "host-gw", "wireguard-native", "none"}, c.Value("flannel-backend")):
		return fmt.Errorf("cannot configure unknown flannel backend %q", c.Value("flannel-backend"))
	case !c.RunsEtcd() && !c.RunsAPIServer():
		return errors.New("invalid flag use; cannot use --disable-etcd with --disable-apiserver")
	case !c.RunsEtcd() && c.Value("server") == "":
		return errors.New("invalid flag use; --server is required with --disable-etcd")
	}
	return nil
}

// Critical holds the values that all servers of a cluster must share.
type Critical map[string]string

// Critical returns this server's share of them.
func (c Config) Critical() Critical {
	values := Critical{"disable-servicelb": strconv.FormatBool(c.Disables("servicelb"))}
	for _, key := range []string{
		"cluster-cidr", "service-cidr", "cluster-dns", "cluster-domain",
		"egress-selector-mode", "flannel-backend", "secrets-encryption-provider",
	} {
		values[key] = c.Value(key)
	}
	for _, key := range []string{
		"embedded-registry", "supervisor-metrics", "flannel-external-ip", "flannel-ipv6-masq", "secrets-encryption",
		"disable-cloud-controller", "disable-helm-controller", "disable-network-policy",
	} {
		values[key] = strconv.FormatBool(c.Bool(key))
	}
	return values
}

// Admits explains why a joining server's values do not fit the cluster's, or returns nil.
func (cluster Critical) Admits(joiner Critical) error {
	for _, key := range slices.Sorted(maps.Keys(cluster)) {
		if cluster[key] != joiner[key] {
			return fmt.Errorf("critical configuration value mismatch between servers: %s is %q here and %q in the cluster",
				key, joiner[key], cluster[key])
		}
	}
	return nil
}

// SANs returns the names and addresses that a server's certificate covers.
func (c Config) SANs(hostname string) []string {
	sans := []string{
		hostname, "localhost", "127.0.0.1", "::1",
		"kubernetes", "kubernetes.default", "kubernetes.default.svc", "kubernetes.default.svc." + c.Value("cluster-domain"),
	}
	if services, err := netip.ParsePrefix(c.Value("service-cidr")); err == nil {
		sans = append(sans, services.Masked().Addr().Next().String())
	}
	return slices.Concat(sans, c.List("node-name"), c.List("node-ip"), c.List("node-external-ip"), c.List("advertise-address"), c.List("tls-san"))
}
