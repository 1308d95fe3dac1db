package actions

import (
	"context"
	"errors"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lotse-k8s/lotse/model"
	"github.com/lotse-k8s/lotse/model/notify"
)

func TestAPlanTellsOfSecretsThatWouldNotWork(t *testing.T) {
	secrets := map[string]map[string][]byte{"empty": {}, "good": {
		notify.WebhookKey: []byte("http://127.0.0.1:1/hook"),
		"etcd-s3-bucket":  []byte("b"), "etcd-s3-access-key": []byte("a"), "etcd-s3-secret-key": []byte("s"), "etcd-s3-endpoint": []byte("127.0.0.1:1"),
	}}
	config := Config{ReadSecret: func(_ context.Context, name string) (map[string][]byte, error) {
		if secrets[name] == nil {
			return nil, errors.New(name + " is not found")
		}
		return secrets[name], nil
	}}
	act := &Actions{SSH: &SSH{config: config}, Notifier: &Notifier{readSecret: config.ReadSecret}}
	for name, faults := range map[string]int{"": 0, "good": 0, "empty": 2, "missing": 2} {
		spec := &model.ClusterSpec{}
		spec.Backup.S3SecretName, spec.Notify.SecretName = name, name
		notes := act.CheckSecrets(t.Context(), spec)
		require.Len(t, notes, faults, name)
		for _, note := range notes {
			assert.Contains(t, note, name)
		}
	}
}
