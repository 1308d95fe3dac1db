package light

import (
	"cmp"
	"errors"
	"os/exec"
)

var errExited = errors.New("exit status 0")

// runLogged runs a program that is meant to go on, so any end is an error. It appends the output to a file.
func runLogged(command *exec.Cmd, path string) error {
	log, err := openLog(path)
	if err != nil {
		return err
	}
	defer log.Close()
	command.Stdout, command.Stderr, command.SysProcAttr = log, log, dieWithParent()
	return cmp.Or(command.Run(), errExited)
}
