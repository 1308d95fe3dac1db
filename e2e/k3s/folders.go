//go:build linux

package main

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/lotse-k8s/lotse/internal/sandbox/k3s"
)

// A folder is one that k3s watches. Each start of k3s takes all its files for new.
type folder struct {
	dir        string
	extensions []string
	seen       map[string]time.Time
}

func watchFolder(dir string, extensions ...string) folder {
	return folder{dir: dir, extensions: extensions, seen: map[string]time.Time{}}
}

// changed lists, in path order, the files that are new or were written since the last call.
func (f folder) changed() (paths []string) {
	_ = fs.WalkDir(os.DirFS(f.dir), ".", func(name string, entry fs.DirEntry, err error) error { // the folder is optional
		if err != nil || entry.IsDir() || !slices.ContainsFunc(f.extensions, func(e string) bool { return strings.HasSuffix(name, e) }) {
			return err
		}
		if info, err := entry.Info(); err == nil && !info.ModTime().Equal(f.seen[name]) {
			f.seen[name] = info.ModTime()
			paths = append(paths, f.dir+"/"+name)
		}
		return nil
	})
	return paths
}

// applyManifests applies the manifests folder over whatever was edited. One broken file makes it apply all again.
func (s *server) applyManifests(ctx context.Context) {
	manifests := watchFolder(serverDir+"/manifests", ".yaml", ".yml", ".json")
	every(ctx, 15*time.Second, "apply the manifests", func() (failures error) {
		for _, path := range manifests.changed() {
			if exists(path + ".skip") {
				continue
			}
			manifest, err := os.ReadFile(path)
			if err = errors.Join(err, k3s.Apply(ctx, s.admin, "deploy@"+s.name, manifest)); err != nil {
				failures = errors.Join(failures, fmt.Errorf("%s: %w", path, err))
			}
		}
		if failures != nil {
			clear(manifests.seen)
		}
		return failures
	})
}
