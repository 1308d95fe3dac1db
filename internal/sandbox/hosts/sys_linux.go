package hosts

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"syscall"

	"golang.org/x/sys/unix"
)

const threadNetns = "/proc/thread-self/ns/net"

func newNetns() (ns netns, err error) {
	err = visit(func() error { return unix.Unshare(unix.CLONE_NEWNET) }, func() (err error) {
		ns.File, err = os.Open(threadNetns)
		return err
	})
	return ns, err
}

// do calls f inside the namespace. The sockets and processes that f itself makes stay there.
func (ns netns) do(f func() error) error {
	return visit(func() error { return setns(ns.File) }, f)
}

// visit moves the calling thread to another network namespace for as long as f takes.
func visit(enter, f func() error) error {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	home, err := os.Open(threadNetns)
	if err != nil {
		return err
	}
	defer home.Close()
	if err := enter(); err != nil {
		return fmt.Errorf("enter a network namespace: %w", err)
	}
	err = f()
	if stuck := setns(home); stuck != nil {
		runtime.LockOSThread() // a second lock keeps other goroutines off this thread for good
		return errors.Join(err, fmt.Errorf("leave a network namespace: %w", stuck))
	}
	return err
}

func setns(file *os.File) error {
	raw, err := file.SyscallConn()
	if err != nil {
		return err
	}
	return withDescriptor(raw, func(fd int) error { return unix.Setns(fd, unix.CLONE_NEWNET) })
}

// runIsolated runs cmd as the first process of new mount and PID namespaces.
// All that it starts dies with it, and it dies with this process.
func runIsolated(cmd *exec.Cmd) error {
	runtime.LockOSThread() // the parent whose death counts is the thread
	defer runtime.UnlockOSThread()
	cmd.SysProcAttr = &syscall.SysProcAttr{
		Cloneflags:   syscall.CLONE_NEWPID,
		Unshareflags: syscall.CLONE_NEWNS,
		Pdeathsig:    syscall.SIGKILL,
		Setsid:       true,
	}
	return cmd.Run()
}

// acceptAnyAddress lets a socket answer for addresses that are not its own.
func acceptAnyAddress(_, _ string, raw syscall.RawConn) error {
	return withDescriptor(raw, func(fd int) error { return unix.SetsockoptInt(fd, unix.SOL_IP, unix.IP_TRANSPARENT, 1) })
}

func withDescriptor(raw syscall.RawConn, f func(fd int) error) (err error) {
	if closed := raw.Control(func(fd uintptr) { err = f(int(fd)) }); closed != nil {
		return closed
	}
	return err
}

// ownSession keeps the terminal's signals from a process.
func ownSession() *syscall.SysProcAttr { return &syscall.SysProcAttr{Setsid: true} }
