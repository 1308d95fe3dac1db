package actions

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/lotse-k8s/lotse/internal/snapshots"
	"github.com/lotse-k8s/lotse/model/backup"
)

// backupLimit ends a transfer that has stalled, so that the next can start.
const backupLimit = 30 * time.Minute

var _ backup.Store = (*SSH)(nil)

// ReadBucket lists this cluster's snapshots.
func (s *SSH) ReadBucket(ctx context.Context, secretName string) (backup.Bucket, error) {
	return poll(ctx, s.jobs, "read bucket", secretName, func(ctx context.Context) (bucket backup.Bucket, err error) {
		err = s.withStore(ctx, secretName, func(ctx context.Context, store *snapshots.Store) error {
			if bucket.Signpost, err = store.Signpost(); err != nil {
				return err
			}
			bucket.Address = store.String()
			bucket.Snapshots, err = store.List(ctx)
			return err
		})
		return bucket, err
	})
}

// StoreSnapshot seals a new snapshot on its way from a server into the bucket. Nothing touches the agent's disk.
func (s *SSH) StoreSnapshot(ctx context.Context, order *backup.SnapshotOrder) error {
	return pollErr(ctx, s.jobs, "store snapshot", order.Name, func(ctx context.Context) error {
		return s.withStore(ctx, order.SecretName, func(ctx context.Context, store *snapshots.Store) error {
			return pipe(
				func(w io.Writer) error { return s.Snapshot(ctx, order.Host, w) },
				func(r io.Reader) error { return store.Put(ctx, order.Name, r) })
		})
	})
}

// DeleteSnapshot deletes a snapshot from the bucket.
func (s *SSH) DeleteSnapshot(ctx context.Context, secretName, name string) error {
	return pollErr(ctx, s.jobs, "delete snapshot", [2]string{secretName, name}, func(ctx context.Context) error {
		return s.withStore(ctx, secretName, func(ctx context.Context, store *snapshots.Store) error { return store.Remove(ctx, name) })
	})
}

// withStore reads the Secret at each use, so that new credentials need no restart.
func (s *SSH) withStore(ctx context.Context, secretName string, work func(context.Context, *snapshots.Store) error) error {
	if s.config.ReadSecret == nil {
		return errors.New("only the agent keeps snapshots in the bucket")
	}
	ctx, cancel := context.WithTimeout(ctx, backupLimit)
	defer cancel()
	location, err := s.bucketIn(ctx, secretName)
	if err != nil {
		return err
	}
	store, err := snapshots.Open(location, s.config.Key, s.config.Settings)
	if err != nil {
		return fmt.Errorf("the Secret %s: %w", secretName, err)
	}
	defer store.Close()
	return work(ctx, store)
}

func (s *SSH) bucketIn(ctx context.Context, secretName string) (location snapshots.Location, err error) {
	data, err := s.config.ReadSecret(ctx, secretName)
	if err != nil {
		return location, fmt.Errorf("read the Secret that spec.backup.s3SecretName names: %w", err)
	}
	if location, err = snapshots.FromSecret(data); err != nil {
		return location, fmt.Errorf("the Secret %s: %w", secretName, err)
	}
	return location, nil
}
