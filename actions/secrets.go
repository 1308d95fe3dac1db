package actions

import (
	"context"
	"fmt"

	"github.com/lotse-k8s/lotse/model"
)

// CheckSecrets reads those of the backups and the alerts, which a forecast leaves out. It calls no bucket and no receiver.
func (a *Actions) CheckSecrets(ctx context.Context, spec *model.ClusterSpec) (notes []string) {
	if a.readSecret == nil { // A new cluster has none yet.
		return nil
	}
	if name := spec.Backup.S3SecretName; name != "" {
		if _, err := a.bucketIn(ctx, name); err != nil {
			notes = append(notes, fmt.Sprintf("no snapshot would go to the bucket: %v", err))
		}
	}
	if name := spec.Notify.SecretName; name != "" {
		if _, err := a.beat(ctx, name, false); err != nil {
			notes = append(notes, fmt.Sprintf("alerts would fail: %v", err))
		}
	}
	return notes
}
