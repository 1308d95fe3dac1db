package plan

import (
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/lotse-k8s/lotse/label"
	"github.com/lotse-k8s/lotse/model"
	"github.com/lotse-k8s/lotse/model/backup"
	"github.com/lotse-k8s/lotse/model/cloud"
	"github.com/lotse-k8s/lotse/model/event"
	"github.com/lotse-k8s/lotse/model/internal/is"
	"github.com/lotse-k8s/lotse/model/internal/pass"
	"github.com/lotse-k8s/lotse/model/internal/rank"
	"github.com/lotse-k8s/lotse/model/internal/retry"
	"github.com/lotse-k8s/lotse/model/wait"
)

// backupMemory is what one pass leaves to the next about the snapshots.
type backupMemory struct {
	bucket backup.Memory
	copies backup.CopyMemory
}

// backUp goes on while the cluster is paused, since it changes nothing there. After a
// restore it waits for the hold, or it could push out the snapshot that a person turns to next.
// A leader that cannot read Hetzner cannot see the hold, so it takes snapshots and prunes none.
func backUp(ctx context.Context, p *pass.State, act Actions, memory *backupMemory) {
	if p.Founding() {
		return
	}
	status := &p.Status.Backup
	status.Copies = slices.DeleteFunc(slices.Clone(status.Copies), func(name string) bool { return !hasDisk(p.ByName[name]) })
	if !p.RestoreHeld() {
		sources := snapshotSources(p)
		copyToNodes(ctx, p, backup.Copying{CopyMemory: &memory.copies, Act: act, Cluster: p.Cluster, Now: p.Now, Sources: sources})
		round := backup.Round{Memory: &memory.bucket, Act: act, Cluster: p.Cluster, Now: p.Now, KeepsAll: p.Network() == nil}
		if len(sources) > 0 {
			round.Source = &sources[0]
		}
		round.Run(ctx)
		if signpost, known := round.Signpost(); known {
			putUpSignpost(ctx, act, p, signpost)
		}
	}
	keepLastCopy(p)
	reportBackups(p, memory)
}

func hasDisk(n *pass.Node) bool { return n != nil && n.Exists() && !n.Gone && !n.Released }

// answers goes by the Node alone for a leader that has never had a list of the servers.
func answers(p *pass.State, n *pass.Node) bool {
	return n.Self || n.InService() && (p.Votes(n) || n.Healthy() && !n.Disowned || p.Memory.Listed.IsZero() && n.Ready())
}

func snapshotSources(p *pass.State) (sources []model.Host) {
	members := p.Nodes.Where(is.Etcd, func(n *pass.Node) bool { return answers(p, n) })
	slices.SortStableFunc(members, func(a, b *pass.Node) int { return rank.TrueFirst(a.Self, b.Self) })
	for _, n := range members {
		sources = append(sources, n.Host())
	}
	return sources
}

func copyToNodes(ctx context.Context, p *pass.State, copying backup.Copying) {
	// A restore takes the k3s release from the status in the snapshot.
	if network := p.Network(); p.Status.Versions.Current == "" || network != nil && network.Labels[label.Deleting] != "" {
		return
	}
	copying.Keepers = make([]backup.Keeper, 0, len(p.Nodes))
	for _, n := range p.Nodes {
		// With no cluster to ask, nothing tells a restore of a driver's machines.
		if n.Staying() && !n.OnMachine() && answers(p, n) {
			lasting := n.In(model.Active) && !n.Set.Autoscaled()
			copying.Keepers = append(copying.Keepers, backup.Keeper{Host: n.Host(), Location: n.Location, Worker: n.IsWorker(), Lasting: lasting})
		}
		if n.Planned || n.Going() && n.Name == p.Status.EtcdTurn {
			copying.Changes = append(copying.Changes, n.Name)
		}
	}
	waiting := p.Nodes.Where(func(n *pass.Node) bool { return n.Planned && copying.Covers(n.Name) != nil })
	copying.Run(ctx)
	for _, n := range waiting {
		if n.Unsaved = copying.Covers(n.Name); n.Unsaved == nil {
			p.Event(event.SnapshotCopied, "a snapshot of etcd is on %s before %s changes the control plane", strings.Join(p.Status.Backup.Copies, ", "), n.Name)
		}
	}
}

// keepLastCopy holds the nodes that would take the last snapshot with them. A dead one is held only
// from its deletion, which no repair needs unless the quota is full.
func keepLastCopy(p *pass.State) {
	status := p.Status.Backup
	kept := func(name string) bool { return p.ByName[name].Staying() }
	if status.Count > 0 || slices.ContainsFunc(status.Copies, kept) {
		return
	}
	lacksRoom := p.Nodes.Has(func(n *pass.Node) bool { return n.Waits == wait.Quota })
	for _, n := range p.Nodes.Where(is.Going) {
		// Any node may have an older one, if the newest has been lost or forgotten.
		holds := slices.Contains(status.Copies, n.Name) || len(status.Copies) == 0 && (n.HasServed() || p.PredatesRestore(n) || n.ServerSaysKept()) && !n.OnMachine()
		n.LastCopy = holds && n.Server != nil && (!n.Dead || !lacksRoom)
	}
}

func reportBackups(p *pass.State, memory *backupMemory) {
	status := p.Status.Backup
	if status.Failure != "" && p.Spec.Backup.S3SecretName != "" {
		p.Report(pass.ReasonBackupFailed, "spec.backup: %s; mend that, and `lotse backup` tries again at once", status.Failure)
	}
	if failure := memory.copies.Failing(status, p.Now); failure != "" {
		p.Report(pass.ReasonBackupFailed, "%s; look at that node with `lotse ssh`, or replace it", failure)
	}
	if overdue := backup.Overdue(p.Cluster, p.Now); overdue != "" {
		p.Report(pass.ReasonBackupStale, "%s, and a restore from it would lose all that was written since; `lotse backup` takes one, or says why not", overdue)
	}
	servers := p.Nodes.Where(is.Staying, func(n *pass.Node) bool { return n.CloudID != "" && !n.OnMachine() })
	ordering := p.Nodes.Has(func(n *pass.Node) bool { return n.In(model.Create) && n.Waits == "" })
	if len(servers) == 1 && servers[0].Self && !ordering && p.Spec.Backup.S3SecretName == "" && !p.RestoreHeld() {
		p.Report(pass.ReasonBackupOnOneServer, "no snapshot is kept off %s, so the cluster is lost with that server; add a node, or a bucket in spec.backup", servers[0].Name)
	}
}

// putUpSignpost keeps it on the login key, whose labels no command changes meanwhile. No labels take it down.
func putUpSignpost(ctx context.Context, act model.Actions, p *pass.State, signpost map[string]string) {
	if p.Frozen || p.Blind {
		return
	}
	keys := p.Memory.Resources.Value.SSHKeys
	i := slices.IndexFunc(keys, func(k cloud.SSHKey) bool { return p.Serves(k.Resource, model.PurposeLogin) })
	if i < 0 {
		return
	}
	labels := label.Edited(keys[i].Labels, nil, nil)
	maps.DeleteFunc(labels, func(key, _ string) bool { return strings.HasPrefix(key, label.Bucket) })
	if maps.Copy(labels, signpost); len(labels) == len(keys[i].Labels) && labels[label.Bucket] == keys[i].Labels[label.Bucket] {
		return
	}
	write := func() error {
		return act.UpdateResource(ctx, cloud.KindSSHKey, cloud.Resource{ID: keys[i].ID, Labels: labels})
	}
	always := func(err error) (retry.Policy, bool) { return retry.Request, err != nil }
	if err := p.Memory.Backoffs.Try(retry.Resource.Of("the signpost"), p.Now, write, always); err != nil {
		p.Report(pass.ReasonResourceFailed, "a restore will have to be told the bucket, since it cannot be noted on SSH key %s: %v", keys[i].Name, err)
		return
	}
	keys[i].Labels = labels
}
