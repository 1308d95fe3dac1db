//go:build !linux

package sandbox

import "os/exec"

func detach(command *exec.Cmd) { command.Err = errNotLinux }
