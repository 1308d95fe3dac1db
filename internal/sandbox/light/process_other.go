//go:build !linux

package light

import "syscall"

func dieWithParent() *syscall.SysProcAttr { return nil }
