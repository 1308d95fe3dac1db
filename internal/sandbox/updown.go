package sandbox

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"syscall"
	"time"
)

const (
	pollInterval = 20 * time.Millisecond
	stopTimeout  = time.Minute
)

var (
	// transient is what goes with a sandbox.
	transient = []string{stateFile, caFile, kubeconfigFile, homeFolder, machinesFolder}
	// lasting stays until the next one starts: the logs, and the programs whose paths a shell remembers.
	lasting = []string{logFile, requestsFile, pathFolder}
)

// Up starts a sandbox in the background, by running this program as `sandbox serve`, and waits until it is ready.
func (d Dir) Up(ctx context.Context, options Options, progress io.Writer) (*Sandbox, error) {
	if err := d.checkFree(); err != nil {
		return nil, err
	}
	// Downloads and missing programs are better told here than in the log.
	if _, err := prepare(ctx, options, progress); err != nil {
		return nil, err
	}
	daemon, err := d.spawn(options)
	if err != nil {
		return nil, err
	}
	exited := make(chan error, 1)
	go func() { exited <- daemon.Wait() }()
	for {
		select {
		case err := <-exited:
			log, _ := os.ReadFile(d.Log()) // the exit status is told in any case
			return nil, fmt.Errorf("the sandbox did not start: %w\n%s", err, bytes.TrimSpace(log))
		case <-ctx.Done():
			_ = daemon.Process.Signal(syscall.SIGTERM) // it may have exited
			<-exited
			return nil, ctx.Err()
		case <-time.After(pollInterval):
		}
		if s, err := d.Find(); err == nil && s.PID == daemon.Process.Pid {
			return s, nil
		}
	}
}

// checkFree also refuses a folder in which the sandbox would remove somebody else's files.
func (d Dir) checkFree() error {
	if d.running() {
		return fmt.Errorf("a sandbox is already running in %s: stop it with `lotse sandbox down`, or set %s to another folder", d, DirVariable)
	}
	names := slices.Concat(transient, lasting)
	if i := slices.IndexFunc(names, d.has); i >= 0 && !d.has(lockFile) {
		return fmt.Errorf("%s is not a sandbox's: set %s to a new folder", d.path(names[i]), DirVariable)
	}
	return nil
}

func (d Dir) spawn(options Options) (*exec.Cmd, error) {
	program, err := os.Executable()
	if err != nil {
		return nil, err
	}
	input, err := json.Marshal(options)
	if err != nil {
		return nil, err
	}
	if err := os.MkdirAll(string(d), 0o700); err != nil {
		return nil, err
	}
	// The lock file marks the folder as a sandbox's, even if the start fails.
	if err := os.WriteFile(d.path(lockFile), nil, 0o600); err != nil {
		return nil, err
	}
	log, err := os.OpenFile(d.Log(), os.O_WRONLY|os.O_CREATE|os.O_TRUNC|os.O_APPEND, 0o600)
	if err != nil {
		return nil, err
	}
	defer log.Close()
	daemon := exec.Command(program, "sandbox", "serve")
	daemon.Env = append(os.Environ(), DirVariable+"="+string(d))
	daemon.Stdin, daemon.Stdout, daemon.Stderr = bytes.NewReader(input), log, log
	detach(daemon)
	return daemon, daemon.Start()
}

// Down stops the sandbox and removes its servers. It reports whether one was running.
func (d Dir) Down() (bool, error) {
	s, err := d.Find()
	switch {
	case errors.Is(err, ErrNotRunning) && d.running():
		return false, fmt.Errorf("the sandbox in %s is starting or stopping: try again in a moment", d)
	case errors.Is(err, ErrNotRunning) && d.has(lockFile):
		return false, d.remove(transient) // what a killed sandbox left
	case errors.Is(err, ErrNotRunning):
		return false, nil
	case err != nil:
		return false, err
	}
	process, err := os.FindProcess(s.PID)
	if err != nil {
		return true, err
	}
	for _, signal := range []os.Signal{syscall.SIGTERM, os.Kill} {
		if err := process.Signal(signal); err != nil && !errors.Is(err, os.ErrProcessDone) {
			return true, fmt.Errorf("stop the sandbox, process %d: %w", s.PID, err)
		}
		if awaitExit(s.PID) {
			return true, d.remove(transient)
		}
	}
	return true, fmt.Errorf("the sandbox, process %d, does not stop", s.PID)
}

func (d Dir) remove(names []string) error {
	var errs []error
	for _, name := range names {
		errs = append(errs, os.RemoveAll(d.path(name)))
	}
	return errors.Join(errs...)
}

func awaitExit(pid int) bool {
	for deadline := time.Now().Add(stopTimeout); alive(pid); time.Sleep(pollInterval) {
		if time.Now().After(deadline) {
			return false
		}
	}
	return true
}

// alive is false for a process that has ended, even if nobody has reaped it.
func alive(pid int) bool {
	stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	return err == nil && !bytes.HasPrefix(stat[bytes.LastIndexByte(stat, ')')+1:], []byte(" Z"))
}
