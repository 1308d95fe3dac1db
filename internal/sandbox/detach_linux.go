package sandbox

import (
	"os/exec"
	"syscall"
)

// detach keeps the terminal's signals from a command.
func detach(command *exec.Cmd) { command.SysProcAttr = &syscall.SysProcAttr{Setsid: true} }
