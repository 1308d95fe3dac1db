package model

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"
)

// releaseLimit is how long Kubernetes gets to detach a dead node's volumes, and k3s to let a Node go.
const releaseLimit = 2 * time.Minute

// deleteServer deletes the server, waits until a direct look finds none, and then deletes the Node.
func (p *Pass) deleteServer(ctx context.Context, act Actions, n *node) error {
	if n.blocked != "" {
		return n.waitFor("%s", n.blocked)
	}
	if err := p.confirmServer(ctx, act, n); err != nil {
		return err
	}
	if n.server == nil {
		return p.deleteNode(ctx, act, n)
	}
	if n.Released && (n.server.State == ServerDeleting || !p.askAgain(n, time.Minute)) {
		return nil
	}
	if n.Etcd && !p.founding() && !n.Released {
		// A server that was joining, or was removed, can have joined since.
		if p.members == nil {
			return n.waitFor("etcd's list of members")
		} else if p.members.of(n) != nil {
			return p.advance(n, Leaving, "it has joined etcd after all")
		}
	}
	err := act.DeleteServer(ctx, n.CloudID)
	if errors.Is(err, ErrNotFound) {
		p.lose(n, false)
		return p.deleteNode(ctx, act, n)
	} else if err != nil {
		return fmt.Errorf("delete its server: %w", err)
	}
	n.Released, n.notes.asked = true, p.now
	p.wakeIn(0)
	return n.waitFor("%s to delete its server", n.supplier())
}

// confirmServer makes sure that what is about to be deleted exists and is ours.
func (p *Pass) confirmServer(ctx context.Context, act Actions, n *node) error {
	switch {
	case n.gone || n.disowned:
		return nil
	case n.CloudID == "": // An order may have gone through unanswered.
		server, err := act.FindServer(ctx, n.Name)
		if err == nil && p.owns(server.Labels) {
			p.learn(n, server)
		} else if err != nil && !errors.Is(err, ErrNotFound) {
			return fmt.Errorf("look for its server: %w", err)
		}
		return nil
	case n.server == nil || !n.Released && p.now.Sub(p.memory.listed) > freshFor:
		return p.look(ctx, act, n)
	}
	return nil
}

func (p *Pass) deleteNode(ctx context.Context, act Actions, n *node) error {
	if n.Dead && n.gone && n.kube != nil && n.kube.Finalized {
		if err := releaseVolumes(ctx, act, n); err != nil {
			return err
		}
		pods := p.kube.Pods[n.Name]
		busy := slices.ContainsFunc(pods, (*Pod).movable) || len(p.attachedVolumes(n, pods)) > 0
		if busy && !p.reached(n.Current().Time.Add(releaseLimit)) {
			return p.lookAgainIn(time.Second, n, "Kubernetes to release its pods and volumes")
		}
	}
	asked := n.nodeDeleted() && !n.kube.Finalized
	if !asked && !p.founding() && !n.nameTaken && (n.CloudID != "" || n.Etcd) {
		if err := act.DeleteNode(ctx, n.Name); err != nil {
			return fmt.Errorf("delete its Node: %w", err)
		}
		if err := act.PatchNode(ctx, NodePatch{Name: n.Name, RemoveFinalizer: true}); err != nil {
			return fmt.Errorf("release its Node: %w", err)
		}
	}
	switch {
	case n.kube != nil && !p.reached(n.Current().Time.Add(releaseLimit)):
		return n.waitFor("k3s to let its Node go")
	case n.disowned:
		return p.advance(n, Deleted, "its Node is deleted; server %s is not ours and is left alone", n.CloudID)
	case n.CloudID == "":
		return p.advance(n, Deleted, "it had no server")
	}
	return p.advance(n, Deleted, "its server and its Node are gone")
}
