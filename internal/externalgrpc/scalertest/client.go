// Package scalertest plays cluster-autoscaler's side of externalgrpc in tests. It calls through
// grpc-go, and spells out the field numbers, so that it shares no definition with the server.
package scalertest

import (
	"context"
	"crypto/tls"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/types/known/emptypb"
	corev1 "k8s.io/api/core/v1"
)

// The states of an instance.
const (
	Running  = 1
	Creating = 2
	Deleting = 3
)

// Group is a node group.
type Group struct {
	ID       string
	Min, Max int
}

// Instance is a server of a group, with the error that its creation met.
type Instance struct {
	ID            string
	State, Class  int
	Code, Message string
}

// Client makes the calls. Those that only read fail the test on an error.
type Client struct {
	t    testing.TB
	conn *grpc.ClientConn
}

// Dial connects in plain text if config is nil.
func Dial(t testing.TB, address string, config *tls.Config) *Client {
	transport := insecure.NewCredentials()
	if config != nil {
		transport = credentials.NewTLS(config)
	}
	conn, err := grpc.NewClient("passthrough:///"+address, grpc.WithTransportCredentials(transport), grpc.WithNoProxy())
	require.NoError(t, err)
	t.Cleanup(func() { conn.Close() })
	return &Client{t, conn}
}

// Call makes a call without arguments.
func (c *Client) Call(name string) error { return c.change(name, nil) }

// Groups calls NodeGroups.
func (c *Client) Groups() (groups []Group) {
	for _, group := range c.read("NodeGroups", nil).all(1) {
		groups = append(groups, Group{string(group.one(1)), group.number(2), group.number(3)})
	}
	return groups
}

// GroupFor calls NodeGroupForNode.
func (c *Client) GroupFor(providerID string) string {
	return string(c.read("NodeGroupForNode", message{}.withNode(providerID)).one(1).one(1))
}

// Target calls NodeGroupTargetSize.
func (c *Client) Target(group string) int {
	return c.read("NodeGroupTargetSize", message{}.with(1, group)).number(1)
}

// Instances calls NodeGroupNodes.
func (c *Client) Instances(group string) (instances []Instance) {
	for _, instance := range c.read("NodeGroupNodes", message{}.with(1, group)).all(1) {
		status := instance.one(2)
		failure := status.one(2)
		instances = append(instances, Instance{
			ID: string(instance.one(1)), State: status.number(1),
			Code: string(failure.one(1)), Message: string(failure.one(2)), Class: failure.number(3),
		})
	}
	return instances
}

// Template calls NodeGroupTemplateNodeInfo.
func (c *Client) Template(group string) *corev1.Node {
	response, node := c.read("NodeGroupTemplateNodeInfo", message{}.with(1, group)), &corev1.Node{}
	require.Equal(c.t, response.one(2), response.one(1), "older clients read the first field")
	require.NoError(c.t, node.Unmarshal(response.one(2)))
	return node
}

// Increase calls NodeGroupIncreaseSize.
func (c *Client) Increase(group string, delta int) error {
	return c.change("NodeGroupIncreaseSize", resize(group, delta))
}

// Decrease calls NodeGroupDecreaseTargetSize, whose delta is negative.
func (c *Client) Decrease(group string, delta int) error {
	return c.change("NodeGroupDecreaseTargetSize", resize(group, delta))
}

// Delete calls NodeGroupDeleteNodes.
func (c *Client) Delete(group string, providerIDs ...string) error {
	request := message{}.with(2, group)
	for _, id := range providerIDs {
		request = request.withNode(id)
	}
	return c.change("NodeGroupDeleteNodes", request)
}

func (c *Client) read(name string, request message) message {
	response, err := c.invoke(name, request)
	require.NoError(c.t, err, name)
	return response
}

func (c *Client) change(name string, request message) error {
	_, err := c.invoke(name, request)
	return err
}

// invoke carries each message as the unknown fields of an empty one.
func (c *Client) invoke(name string, request message) (message, error) {
	ctx, cancel := context.WithTimeout(c.t.Context(), time.Minute)
	defer cancel()
	in, out := &emptypb.Empty{}, &emptypb.Empty{}
	in.ProtoReflect().SetUnknown([]byte(request))
	err := c.conn.Invoke(ctx, "/clusterautoscaler.cloudprovider.v1.externalgrpc.CloudProvider/"+name, in, out)
	return message(out.ProtoReflect().GetUnknown()), err
}

// message is an encoded protobuf message.
type message []byte

func resize(group string, delta int) message {
	return message(protowire.AppendVarint(protowire.AppendTag(nil, 1, protowire.VarintType), uint64(delta))).with(2, group)
}

func (m message) with(field protowire.Number, value string) message {
	return protowire.AppendString(protowire.AppendTag(m, field, protowire.BytesType), value)
}

// withNode names a node as cluster-autoscaler does one that has not registered: by its id, twice.
func (m message) withNode(id string) message {
	return m.with(1, string(message{}.with(1, id).with(2, id)))
}

// all returns the values of a field, without their tags and lengths.
func (m message) all(field protowire.Number) (values []message) {
	for len(m) > 0 {
		number, kind, tag := protowire.ConsumeTag(m)
		value := m[tag : tag+protowire.ConsumeFieldValue(number, kind, m[tag:])]
		m = m[tag+len(value):]
		if kind == protowire.BytesType {
			value, _ = protowire.ConsumeBytes(value)
		}
		if number == field {
			values = append(values, value)
		}
	}
	return values
}

func (m message) one(field protowire.Number) message { return append(m.all(field), nil)[0] }

func (m message) number(field protowire.Number) int {
	value, _ := protowire.ConsumeVarint(m.one(field))
	return int(value)
}
