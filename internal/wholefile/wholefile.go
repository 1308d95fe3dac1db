// Package wholefile writes a file whole or not at all. The file, and any folder that it needs, is for its owner alone.
package wholefile

import (
	"errors"
	"os"
	"path/filepath"
)

// Create fails with fs.ErrExist if the file exists.
func Create(path string, content []byte) error { return write(path, content, os.Link) }

// Replace takes the place of the file, if there is one.
func Replace(path string, content []byte) error { return write(path, content, os.Rename) }

func write(path string, content []byte, publish func(draft, path string) error) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	draft, err := os.CreateTemp(filepath.Dir(path), ".lotse-*")
	if err != nil {
		return err
	}
	defer os.Remove(draft.Name())
	_, err = draft.Write(content)
	if err := errors.Join(err, draft.Sync(), draft.Close()); err != nil {
		return err
	}
	return publish(draft.Name(), path)
}
