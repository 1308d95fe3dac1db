package k3s

import (
	_ "embed"
	"fmt"
	"slices"
	"strings"
)

// kubeletFlags names the flags of kubelet v1.34, one a line.
//
//go:embed kubelet-flags.txt
var kubeletFlags string

func (c Config) checkKubeletArgs() error {
	for _, arg := range c.Args("kubelet-arg") {
		flag, _, _ := strings.Cut(arg, "=")
		if !slices.Contains(strings.Fields(kubeletFlags), strings.TrimPrefix(flag, "--")) {
			return fmt.Errorf("failed to parse kubelet flag: unknown flag: %s", flag)
		}
	}
	return nil
}
