package world

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/lotse-k8s/lotse/model"
	"github.com/lotse-k8s/lotse/model/backup"
	"github.com/lotse-k8s/lotse/model/cloud"
	"github.com/lotse-k8s/lotse/model/forecast"
	"github.com/lotse-k8s/lotse/model/kube"
	"github.com/lotse-k8s/lotse/model/project"
)

// `lotse restore` with no source named.

var _ = add(subject{
	commands: map[string]command{
		"lose-quorum": worded((*World).loseQuorum), // destroy, or off: members until too few are left
		"rescue":      plain((*World).rescue),
		"foretell":    plain((*World).foretellRestore), // what a restore of the backup shows before it asks
	},
	tick: (*World).tickMemberData,
})

// resetTime is how long k3s takes to make a survivor the only member.
const resetTime = 5 * time.Second

var errUnopened = errors.New("it does not open")

// tickMemberData leaves each member that is out of touch with what it last heard.
func (w *World) tickMemberData() {
	up := w.apiUp()
	for _, m := range w.members {
		switch s := m.server; {
		case up && w.votes(s):
			s.data = nil
		case s.data == nil:
			s.data = w.snapshot()
		}
	}
}

func (w *World) loseQuorum(how string) {
	r := stateOf[restores](w)
	if r.backup == nil || !w.apiUp() {
		return
	}
	w.tickMemberData()
	for _, m := range slices.Clone(w.members) {
		if s := m.server; w.apiUp() && w.votes(s) && how == "off" {
			s.State = cloud.ServerOff
		} else if w.apiUp() && w.votes(s) {
			w.dropServer(s)
		}
	}
	r.needed = true
}

func (s *snapshot) contents() *backup.Contents {
	contents := &backup.Contents{Revision: int64(s.revision), Written: s.taken, Cluster: s.cluster.DeepCopy()}
	contents.Kube.Nodes, contents.Kube.Volumes = map[string]*kube.Node{}, s.volumes
	for name, node := range s.nodes {
		contents.Kube.Nodes[name] = kube.NodeFrom(node)
	}
	return contents
}

// survey returns the sources that can be seen, and what each would give. A missing one does not open.
func (w *World) survey(owned *project.Owned) (found []*project.Source, holds map[*project.Source]*snapshot) {
	w.tickMemberData()
	found, holds = owned.Members(), map[*project.Source]*snapshot{}
	for _, member := range found {
		switch s := w.serverByID(member.Server.ID); {
		case member.Err != nil:
		case !w.reachable(s):
			member.Err = errTimeout
		case s.order.Roles.APIServer && w.serving(s) && w.apiUp():
			member.Standing = project.Serving
		case s.data == nil:
			member.Standing = project.Empty
		case s.removed:
			member.Standing, holds[member] = project.Removed, s.data
		default:
			member.Standing, holds[member] = project.Stranded, s.data
		}
	}
	for _, listed := range owned.Servers {
		if s := w.serverByID(listed.ID); w.reachable(s) {
			names, contents := slices.Clone(s.planted), map[string]*snapshot{}
			for _, k := range s.copies {
				names, contents[k.Name] = append(names, k.Name), k.content
			}
			for _, source := range project.CopiesOn(listed, names) {
				found, holds[source] = append(found, source), contents[source.Name]
			}
		}
	}
	if owned.Signpost() != nil && !faultsOf[bucketFaults](w).down {
		for _, file := range stateOf[bucket](w).files {
			source := &project.Source{Kind: project.FromBucket, Snapshot: file.Snapshot}
			found, holds[source] = append(found, source), file.content
		}
	}
	return found, holds
}

func (w *World) openBest(owned *project.Owned, found []*project.Source, holds map[*project.Source]*snapshot) *project.Source {
	for {
		switch source := owned.Best(found, w.now); {
		case source == nil || source.Contents != nil:
			return source
		case holds[source] == nil:
			source.Err = errUnopened
		default:
			source.Contents = holds[source].contents()
		}
	}
}

func (w *World) rescue() {
	for woken := false; ; woken = true {
		cli := w.newAgent("")
		inventory, err := cli.readInventory()
		if err != nil || w.apiUp() || w.stale() || w.faults.unlisted != nil {
			return
		}
		owned := inventory.OwnedBy(clusterID, w.cluster.Name)
		found, holds := w.survey(owned)
		best := w.openBest(owned, found, holds)
		if asleep := project.Asleep(found, best); len(asleep) > 0 && !woken {
			for _, s := range asleep {
				_ = cli.SetPower(context.Background(), s.ID, model.PowerOn) // It only warns.
			}
			w.Run(2 * startTime)
			stateOf[restores](w).needed = !w.apiUp()
			continue
		}
		if best != nil {
			w.checkNewest(owned, holds, holds[best])
			w.rescueFrom(owned, best, found, holds[best])
		}
		return
	}
}

func (w *World) foretellRestore() {
	cli, given := w.newAgent(""), stateOf[restores](w).backup
	inventory, err := cli.readInventory()
	if err != nil || given == nil {
		return
	}
	owned := inventory.OwnedBy(clusterID, w.cluster.Name)
	r, err := owned.PlanRestore(&project.Source{Kind: project.FromFile, Contents: given.contents()}, nil, nil, w.now)
	if err != nil {
		w.tell("refused", "%v", err)
		return
	}
	w.print("with k3s %s", r.Cluster.Spec.Versions.Kubernetes)
	if outlook, err := r.Forecast(context.Background(), unconnected{cli}, w.identity, w.now); err == nil {
		for _, change := range owned.Lost(outlook) {
			w.print("a resume would delete %s: %s", change.Node, change.Reason)
		}
	}
}

// checkNewest finds writes that could have been had, and are lost. What is from before an earlier restore was given up then.
func (w *World) checkNewest(owned *project.Owned, holds map[*project.Source]*snapshot, taken *snapshot) {
	for source, other := range holds {
		if other != nil && other.revision > taken.revision && other.taken.After(stateOf[restores](w).cameBack) && !other.taken.Before(owned.RestoredAt()) && other.taken.Sub(taken.taken) > w.unranked(source) {
			w.violate("a restore takes revision %d, and %d could have been had", taken.revision, other.revision)
		}
	}
}

// unranked is how much newer than another a snapshot may be while its name says otherwise: that has the time at which it was begun.
func (w *World) unranked(source *project.Source) time.Duration {
	if source.Kind == project.FromMember {
		return -1
	}
	return 2 * time.Minute
}

func (w *World) rescueFrom(owned *project.Owned, source *project.Source, found []*project.Source, given *snapshot) {
	r, err := owned.PlanRestore(source, found, nil, w.now)
	if err != nil {
		w.tell("refused", "%v", err)
		return
	}
	what := map[project.SourceKind]string{project.FromMember: "the data of ", project.FromNode: "a copy on ", project.FromBucket: "the bucket"}[source.Kind]
	w.tell("restore", "takes %s%s, %s old", what, source.Server.Name, w.now.Sub(source.Time()).Truncate(time.Second))
	if outlook, err := r.Forecast(context.Background(), unconnected{w.newAgent("")}, w.identity, w.now); err == nil {
		for _, change := range owned.Lost(outlook) {
			w.tell("restore", "foretells that a resume deletes %s", change.Node)
		}
	}
	if r.InPlace {
		w.revive(r, given)
	} else if w.restoreWith(w.founder(r.Cluster, *given), ""); r.Spare != nil && stateOf[restores](w).lackedRoom {
		cli := w.newAgent("")
		cli.snapshot, cli.spare, stateOf[restores](w).needed = given, w.serverByID(r.Spare.ID), true
		if w.repeat(cli, func() (bool, error) { return r.MakeRoom(context.Background(), cli) }) {
			w.restoreWith(w.founder(r.Cluster, *given), "")
		}
	}
	w.resumeIfHarmless()
}

func (w *World) repeat(cli *agent, step func() (bool, error)) bool {
	for end := w.now.Add(3 * time.Minute); w.now.Before(end) && !cli.crashed; w.Run(time.Second) {
		if done, err := step(); done || model.NeedsPerson(err) {
			return done
		}
	}
	return false
}

func (w *World) revive(r *project.Restoration, given *snapshot) {
	cli, s := w.newAgent(""), w.serverByID(r.Source.Server.ID)
	cli.snapshot, cli.survivor = given, s
	if !w.repeat(cli, func() (bool, error) { return r.ClearSurvivor(context.Background(), cli) }) || !w.reachable(s) {
		return
	}
	if w.tell("etcd", "%s becomes the only member", s.Name); !w.restoreHeld() || w.memberOf(s) == nil || w.memberOf(s).Learner {
		w.violate("%s is reset though it is no voter, or the agent would not wait", s.Name)
	}
	s.stopped, s.deaf, s.snapshot = true, false, s.data
	s.nextAt = later(s.nextAt, w.now.Add(resetTime+time.Second)) // Its job in place is stopped meanwhile.
	w.Run(resetTime)
	w.comeBack(s)
	w.addMember(s).Learner = false
	w.startK3s(s)
	w.rejoinWorkers(cli)
}

func (w *World) resumeIfHarmless() {
	if !w.restoreHeld() || !w.apiUp() {
		return
	}
	w.Run(registerTime + leaseTime)
	cli := w.newAgent("")
	inventory, err := cli.readInventory()
	outlook, planErr := forecast.Of(context.Background(), cli, forecast.Edit{Identity: w.identity, Cluster: w.cluster}, w.now)
	if err != nil || planErr != nil {
		return
	}
	if lost := inventory.OwnedBy(clusterID, w.cluster.Name).Lost(outlook); len(lost) > 0 {
		w.tell("restore", "holds for %s", fmt.Sprint(lost[0].Node, ": ", lost[0].Reason))
		return
	}
	w.tell("restore", "resumes")
	w.resume()
}
