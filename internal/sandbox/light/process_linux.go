package light

import "syscall"

// dieWithParent leaves no program behind a sandbox that was killed.
func dieWithParent() *syscall.SysProcAttr { return &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL} }
