// Package control is the little that the sandbox's played controllers need:
// a client, watched caches and a work queue.
package control

import (
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/dynamic"
	coordinationv1 "k8s.io/client-go/kubernetes/typed/coordination/v1"
	corev1 "k8s.io/client-go/kubernetes/typed/core/v1"
	storagev1 "k8s.io/client-go/kubernetes/typed/storage/v1"
	"k8s.io/client-go/rest"
)

// Client reaches the API groups that the controllers use, over one connection and with no rate limit.
type Client struct {
	Core         *corev1.CoreV1Client
	Coordination *coordinationv1.CoordinationV1Client
	Storage      *storagev1.StorageV1Client
	Dynamic      *dynamic.DynamicClient
}

// NewClient makes a Client.
func NewClient(config *rest.Config) (c Client, err error) {
	config = rest.CopyConfig(config)
	config.QPS, config.ContentType, config.WarningHandler = -1, runtime.ContentTypeProtobuf, rest.NoWarnings{}
	shared, err := rest.HTTPClientFor(config)
	if err != nil {
		return c, err
	}
	if c.Core, err = corev1.NewForConfigAndClient(config, shared); err != nil {
		return c, err
	}
	if c.Coordination, err = coordinationv1.NewForConfigAndClient(config, shared); err != nil {
		return c, err
	}
	if c.Storage, err = storagev1.NewForConfigAndClient(config, shared); err != nil {
		return c, err
	}
	c.Dynamic, err = dynamic.NewForConfigAndClient(config, shared)
	return c, err
}
