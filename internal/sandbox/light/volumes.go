package light

import (
	"context"
	"errors"
	"os"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/lotse-k8s/lotse/internal/sandbox/control"
)

func (c *container) mountVolumes(ctx context.Context, s *setting) error {
	for _, mount := range c.spec.VolumeMounts {
		volume := c.pod.Spec.Volumes[slices.IndexFunc(c.pod.Spec.Volumes, func(v corev1.Volume) bool { return v.Name == mount.Name })]
		dir := c.dir() + "/" + volume.Name
		s.mounts[mount.MountPath] = c.host.disk.path(dir)
		if err := os.MkdirAll(c.host.disk.path(dir), 0o700); err != nil {
			return err
		}
		if volume.Secret == nil {
			continue
		}
		if err := c.project(ctx, volume.Secret, dir); err != nil {
			return err
		}
		go func() {
			for control.Sleep(ctx, retryDelay) {
				_ = c.project(ctx, volume.Secret, dir) // the old files stay
			}
		}()
	}
	return nil
}

func (c *container) project(ctx context.Context, source *corev1.SecretVolumeSource, dir string) error {
	data, err := c.secret(ctx, source.SecretName, source.Optional)
	for key, value := range data {
		name := key
		if i := slices.IndexFunc(source.Items, func(item corev1.KeyToPath) bool { return item.Key == key }); i >= 0 {
			name = source.Items[i].Path
		} else if len(source.Items) > 0 {
			continue
		}
		if file := dir + "/" + name; !c.host.disk.has(file) || c.host.disk.read(file) != value {
			err = errors.Join(err, c.host.disk.write(file, value))
		}
	}
	return err
}
