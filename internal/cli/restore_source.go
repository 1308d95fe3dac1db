package cli

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"path"
	"strings"

	"github.com/lotse-k8s/lotse/actions"
	"github.com/lotse-k8s/lotse/internal/backup"
	"github.com/lotse-k8s/lotse/internal/specfile"
	"github.com/lotse-k8s/lotse/label"
	"github.com/lotse-k8s/lotse/model"
)

// openSnapshot opens a file, or a temporary copy of what a bucket holds.
func (a *app) openSnapshot(ctx context.Context, source string, config actions.Config) (file *os.File, discard func(), err error) {
	if !strings.HasPrefix(source, "s3://") {
		file, err := os.Open(source)
		return file, func() { file.Close() }, badUsage(err)
	}
	if file, err = os.CreateTemp("", "lotse-snapshot-*"); err != nil {
		return nil, nil, err
	}
	discard = func() {
		file.Close()
		os.Remove(file.Name())
	}
	if err := a.fetchFromBucket(ctx, source, config, file); err != nil {
		discard()
		return nil, nil, err
	}
	return file, discard, nil
}

// fetchFromBucket writes the snapshot that the address names, or else the newest.
func (a *app) fetchFromBucket(ctx context.Context, address string, config actions.Config, w io.Writer) error {
	snapshot, named := model.ParseSnapshot(path.Base(address))
	if named {
		address = strings.TrimSuffix(address, snapshot.Name)
	}
	location, err := backup.FromURL(address, a.Getenv)
	if err != nil {
		return badUsage(err)
	}
	store, err := backup.Open(location, config.Key.ClusterID(), config.Settings)
	if err != nil {
		return badUsage(err)
	}
	defer store.Close()
	stored, err := store.List(ctx)
	switch {
	case err != nil:
		return err
	case len(stored) == 0:
		return usagef("%s has no snapshot. Its last part is the id that the recovery key gives: check the key and the folder", store)
	case !named:
		snapshot = stored[len(stored)-1]
	}
	a.progress("Downloading %s%s", store, snapshot.Name)
	if err := store.Get(ctx, snapshot.Name, w); err != nil {
		return fmt.Errorf("%w; the newest is %s", err, stored[len(stored)-1].Name)
	}
	return nil
}

// readSnapshot checks the snapshot against the key, and gives the founding its Cluster.
func (a *app) readSnapshot(f *founding, snapshot *os.File, specFile string) error {
	inSnapshot, err := backup.Inspect(snapshot.Name(), f.config.Key)
	if err != nil {
		return err
	}
	if specFile != "" {
		file, err := specfile.Read(specFile, a.Stdin)
		if err != nil {
			return err
		}
		f.override = file.Cluster
	}
	if f.cluster, err = model.ToRestore(inSnapshot, f.override); err != nil {
		return err
	}
	if f.override != nil {
		delete(f.override.Annotations, label.SnapshotVersion)
	}
	if f.override != nil && inSnapshot != nil {
		if f.config.SeedPatch, err = specPatch(f.override.Spec); err != nil {
			return err
		}
	}
	size, err := snapshot.Seek(0, io.SeekEnd)
	f.config.Snapshot = io.NewSectionReader(snapshot, 0, size)
	return err
}

// specPatch replaces a Cluster's whole spec, whoever set its fields.
func specPatch(spec model.ClusterSpec) ([]byte, error) {
	type edit struct {
		Op    string            `json:"op"`
		Path  string            `json:"path"`
		Value model.ClusterSpec `json:"value"`
	}
	return json.Marshal([]edit{{"add", "/spec", spec}})
}
