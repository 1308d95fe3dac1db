//go:build !linux

package hosts

import (
	"errors"
	"os/exec"
	"syscall"
)

// Prepare refuses other systems, so these only have to compile.

func newNetns() (netns, error)                              { return netns{}, errors.ErrUnsupported }
func (netns) do(func() error) error                         { return errors.ErrUnsupported }
func runIsolated(*exec.Cmd) error                           { return errors.ErrUnsupported }
func acceptAnyAddress(_, _ string, _ syscall.RawConn) error { return errors.ErrUnsupported }
func ownSession() *syscall.SysProcAttr                      { return nil }
