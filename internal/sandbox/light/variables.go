package light

import (
	"context"
	"errors"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func (c *container) secret(ctx context.Context, name string, optional *bool) (map[string]string, error) {
	secret, err := c.cluster.kube.Core.Secrets(c.pod.Namespace).Get(ctx, name, metav1.GetOptions{})
	if err != nil {
		return nil, unlessOptional(err, optional)
	}
	data := map[string]string{}
	for key, value := range secret.Data {
		data[key] = string(value)
	}
	return data, nil
}

func (c *container) configMap(ctx context.Context, name string, optional *bool) (map[string]string, error) {
	configMap, err := c.cluster.kube.Core.ConfigMaps(c.pod.Namespace).Get(ctx, name, metav1.GetOptions{})
	if err != nil {
		return nil, unlessOptional(err, optional)
	}
	return configMap.Data, nil
}

func unlessOptional(err error, optional *bool) error {
	if apierrors.IsNotFound(err) && optional != nil && *optional {
		return nil
	}
	return err
}

func (c *container) readVariables(ctx context.Context, s *setting) (err error) {
	spec := c.spec
	for _, source := range spec.EnvFrom {
		var data map[string]string
		if ref := source.ConfigMapRef; ref != nil {
			data, err = c.configMap(ctx, ref.Name, ref.Optional)
		} else {
			data, err = c.secret(ctx, source.SecretRef.Name, source.SecretRef.Optional)
		}
		if err != nil {
			return err
		}
		for key, value := range data {
			s.variables[source.Prefix+key] = value
		}
	}
	for _, variable := range spec.Env {
		if variable.ValueFrom == nil {
			s.variables[variable.Name] = s.expand(variable.Value)
		} else if s.variables[variable.Name], err = c.valueFrom(ctx, variable.ValueFrom); err != nil {
			return fmt.Errorf("%s: %w", variable.Name, err)
		}
	}
	return nil
}

func (c *container) valueFrom(ctx context.Context, source *corev1.EnvVarSource) (string, error) {
	if ref := source.SecretKeyRef; ref != nil {
		data, err := c.secret(ctx, ref.Name, ref.Optional)
		return data[ref.Key], err
	}
	if ref := source.ConfigMapKeyRef; ref != nil {
		data, err := c.configMap(ctx, ref.Name, ref.Optional)
		return data[ref.Key], err
	}
	fields := map[string]string{
		"metadata.name": c.pod.Name, "metadata.namespace": c.pod.Namespace, "metadata.uid": string(c.pod.UID),
		"spec.nodeName": c.pod.Spec.NodeName, "status.hostIP": c.hostIP, "status.podIP": c.hostIP,
	}
	if ref := source.FieldRef; ref != nil && fields[ref.FieldPath] != "" {
		return fields[ref.FieldPath], nil
	}
	return "", errors.New("light servers do not play this source of a value")
}
