package world

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/lotse-k8s/lotse/label"
	"github.com/lotse-k8s/lotse/model"
	"github.com/lotse-k8s/lotse/model/system"
)

// What is on a server, and the jobs that change it in place. The rules are in systems_rules.go.

var _ = add(subject{
	commands: map[string]command{
		// A new release of Lotse changes a part. k3s does not start with a bad one.
		"new-part": worded((*World).changePart), // new-part restart, new-part reboot bad
		// The distribution publishes updates. A server does not come back from a bad kernel, and dies a minute after a sickening one.
		"publish":          worded((*World).publish), // publish libc, kernel, bad-kernel, sickening-libc or unwritable-libc
		"withdraw":         plain((*World).withdraw), // all that is bad is mended by a newer one
		"break-ssh":        strike(func(w *World, s *server) { faultsOf[systemFaults](w).deafSSH = s }),
		"refuse-jobs":      plain(func(w *World) { faultsOf[systemFaults](w).refusesJobs = true }),
		"refuse-downloads": plain(func(w *World) { faultsOf[systemFaults](w).refusesDownloads = true }),
		"hang-jobs":        plain(func(w *World) { faultsOf[systemFaults](w).hangsJobs = true }),
		"cordon":           strike((*World).cordonByHand),
		"uncordon":         plain((*World).uncordonByHand),
	},
	views: map[string]func(*World){"systems": (*World).showSystems},
	tick:  (*World).tickSystems,
})

// How long a job takes.
const (
	downloadTime = 3 * time.Second
	installTime  = 20 * time.Second
	restartTime  = 10 * time.Second
	rebootTime   = 50 * time.Second
	// steadyTime is how long k3s must be up for a job to be done, and putBackTime how long it may stay down.
	steadyTime  = 5 * time.Second
	putBackTime = 20 * time.Second
	waryTime    = 30 * time.Second
)

type systemFaults struct {
	deafSSH                                  *server
	refusesJobs, refusesDownloads, hangsJobs bool
}

// upstream is what Lotse's templates and the distribution have to offer.
type upstream struct {
	// parts holds the revision of the one part that there is for each need.
	parts     map[system.Need]string
	revisions int
	packages  []string
}

// software is what a server has, and does by itself.
type software struct {
	parts map[string]string
	// reserves is that part as its kubelet last read it.
	reserves string
	// installed and booted count the packages that it has, and that it had at its last boot. listed is how many it knows of.
	installed, booted, listed int
	round                     string
	boots                     int
	started                   time.Time
	// downUntil ends a reboot, and diesAt a sickness.
	downUntil, diesAt time.Time

	job     system.Job
	wary    bool
	outcome system.Outcome
	message string
	had     []time.Time
	// next is the job's next step, which is due at nextAt.
	next   func()
	nextAt time.Time
}

func (s *server) bootID() string { return s.ID + "-" + strconv.Itoa(s.boots) }

func withKey[K comparable, V any](old map[K]V, key K, value V) map[K]V {
	edited := map[K]V{}
	maps.Copy(edited, old)
	edited[key] = value
	return edited
}

func (w *World) changePart(args string) {
	u, words := stateOf[upstream](w), strings.Fields(args)
	u.revisions++
	u.parts = withKey(u.parts, system.Need(words[0]), fmt.Sprint(words[len(words)-1], u.revisions))
	w.leader = nil // as its pod is replaced
}

func (w *World) publish(name string) {
	u := stateOf[upstream](w)
	u.packages = append(u.packages, fmt.Sprint(name, "-", len(u.packages)+1))
}

func (w *World) withdraw() {
	u := stateOf[upstream](w)
	for need, revision := range u.parts {
		if strings.HasPrefix(revision, "bad") {
			u.parts[need], w.leader = "mended"+revision, nil
		}
	}
	if slices.ContainsFunc([]string{"bad-", "sickening-", "unwritable-"}, func(flaw string) bool { return flawed(u.packages, flaw) }) {
		w.publish("fixed-kernel")
	}
}

// flawed looks at the packages since the latest fix.
func flawed(packages []string, flaw string) bool {
	for _, name := range slices.Backward(packages) {
		if strings.HasPrefix(name, "fixed") {
			return false
		} else if strings.HasPrefix(name, flaw) {
			return true
		}
	}
	return false
}

// byHand marks a person's cordon on the Node itself, so that a restore takes both back or neither.
const byHand = "world.test/cordoned"

func (w *World) cordonByHand(s *server) {
	if node := w.nodes[s.node]; node != nil && !node.Spec.Unschedulable {
		node.Spec.Unschedulable, node.Annotations, w.kube = true, withKey(node.Annotations, byHand, "true"), nil
	}
}

// uncordonByHand leaves a node that Lotse is draining, or has drained, to Lotse.
func (w *World) uncordonByHand() {
	for name, node := range w.nodes {
		if n := nodeIn(&w.cluster.Status, name); node.Annotations[byHand] != "" && n != nil && inService(n) && !n.InMaintenance() {
			if !node.Spec.Unschedulable {
				w.violate("%s has lost the cordon that a person gave it", name)
			}
			node.Spec.Unschedulable, node.Annotations, w.kube = false, withKey(node.Annotations, byHand, ""), nil
		}
	}
}

func (w *World) partsOf(setup system.Setup) []system.Part {
	parts := []system.Part{{Name: "ssh-keys", Need: system.Write, Digest: strings.Join(setup.SSHKeys, ",")}}
	revisions := stateOf[upstream](w).parts
	for _, need := range slices.Sorted(maps.Keys(revisions)) {
		parts = append(parts, system.Part{Name: "to-" + string(need), Need: need, Digest: revisions[need]})
	}
	return slices.Concat(parts, protectionParts(setup), gatewayParts(setup), apiAddressParts(setup), accessParts(setup), w.registryParts(setup))
}

// with returns a server's parts once the named ones, or else all, are written.
func (w *World) with(had map[string]string, setup system.Setup, names ...string) map[string]string {
	for _, part := range w.partsOf(setup) {
		if names == nil || slices.Contains(names, part.Name) {
			had = withKey(had, part.Name, part.Digest)
		}
	}
	return had
}

func (s *server) hasBadPart() bool {
	return slices.ContainsFunc(slices.Collect(maps.Values(s.parts)), func(revision string) bool { return strings.HasPrefix(revision, "bad") })
}

func (a *agent) Parts(_ context.Context, setup system.Setup) ([]system.Part, error) {
	return a.world.partsOf(setup), a.world.lackingLogin(setup)
}

// Inspect is not counted among the calls, so that it takes no mishaps from those that change something.
func (a *agent) Inspect(_ context.Context, host model.Host, lookup system.Lookup) (system.Report, error) {
	w := a.world
	s := w.serverAt(host)
	if !w.reachable(s) || s == faultsOf[systemFaults](w).deafSSH || host.Nonce != s.born[label.Nonce] || a.crashed {
		return system.Report{}, errTimeout
	}
	packages := stateOf[upstream](w).packages
	r := system.Report{BootID: s.bootID(), Kernel: "kernel-0", Parts: s.parts, Job: s.job, Outcome: s.outcome, Message: s.message}
	if kernels := kernelsIn(packages[:s.booted]); len(kernels) > 0 {
		r.Kernel = kernels[len(kernels)-1]
	}
	if w.serving(s) {
		r.Started, r.PodNetwork = s.started.Truncate(time.Second), w.podNetworkOf(s)
	}
	r.Reboot = pending(kernelsIn(packages[s.booted:s.installed]))
	if lookup.Round != "" {
		if r.Looking = s.round != lookup.Round; r.Looking && s.outcome != system.Running {
			s.round, s.listed = lookup.Round, len(packages)
		} else if !r.Looking {
			r.Updates = pending(packages[s.installed:s.listed])
		}
	}
	return r, nil
}

func kernelsIn(packages []string) []string {
	return slices.DeleteFunc(slices.Clone(packages), func(name string) bool { return !strings.Contains(name, "kernel") })
}

func pending(names []string) system.Pending {
	return system.Pending{Digest: strings.Join(names, ","), Names: names, Count: len(names)}
}

func (a *agent) PutParts(_ context.Context, host model.Host, setup system.Setup, names []string) error {
	return a.onHost(hostWrite, host, func(s *server) error {
		w := a.world
		if s == faultsOf[systemFaults](w).deafSSH {
			return errTimeout
		}
		w.checkWrite(s, setup, names)
		w.checkMetadata(a, s, setup)
		w.noteJob(s, system.TaskSettings, system.Write)
		w.tell(s.node, "gets %s", strings.Join(names, ", "))
		s.parts = w.with(s.parts, setup, names...)
		return nil
	})
}

func (a *agent) StartJob(_ context.Context, host model.Host, job system.Job) error {
	return a.onHost(hostWrite, host, func(s *server) error {
		w := a.world
		switch faults := faultsOf[systemFaults](w); {
		case s == faults.deafSSH || faults.refusesJobs:
			return errTimeout
		case slices.ContainsFunc(s.had, job.ID.Equal):
			return nil
		case s.outcome == system.Running:
			return errors.New("another job is still running")
		}
		if err := w.lackingLogin(job.Setup); err != nil && slices.Contains(job.Parts, registriesPart) {
			return err
		}
		w.checkGatewayJob(s, job)
		w.checkJob(a, s, job)
		w.noteJob(s, job.Task, job.Need)
		w.tell(s.node, "begins: %s", strings.Join(strings.Fields(fmt.Sprint(job.Task, " ", job.Release, " ", strings.Join(job.Parts, " "))), " "))
		s.job, s.outcome, s.message, s.had = system.Job{ID: job.ID, Task: job.Task, Need: job.Need, Change: job.Change}, system.Running, "", append(s.had, job.ID)
		s.wary = job.Wary
		w.after(s, downloadTime, func() { w.carryOut(s, job) })
		return nil
	})
}

func (w *World) after(s *server, d time.Duration, step func()) {
	s.next, s.nextAt = step, w.now.Add(d)
	w.passed(s.nextAt)
}

func (w *World) atWork() bool {
	return w.findServer(func(s *server) bool { return s.outcome == system.Running && !s.dead }) != nil
}

func (w *World) tickSystems() {
	for _, s := range w.servers {
		if !s.downUntil.IsZero() && w.passed(s.downUntil) {
			s.downUntil = time.Time{}
			w.boot(s)
			w.passed(w.now.Add(time.Second))
		}
		if !s.diesAt.IsZero() && w.passed(s.diesAt) {
			s.diesAt = time.Time{}
			w.succumb(s)
		}
		if step := s.next; step != nil && !faultsOf[systemFaults](w).hangsJobs && s.on() && !s.hung && !s.dead && s.downUntil.IsZero() && w.passed(s.nextAt) {
			s.next = nil
			step()
		}
	}
}

// boot is the end of any start of a server.
func (w *World) boot(s *server) {
	s.boots, s.booted, s.downUntil, s.wedged, s.deaf = s.boots+1, s.installed, time.Time{}, false, false
	if flawed(stateOf[upstream](w).packages[:s.booted], "bad-") {
		w.succumb(s)
	}
	w.startK3s(s)
}

// succumb, like any fault, spares a server that the cluster could not do without.
func (w *World) succumb(s *server) {
	if w.spares(func(other *server) bool { return other == s }) {
		w.tell("fault", "%s dies of its updates", s.node)
		s.dead = true
		w.noteCasualty(s)
	}
}

func (w *World) endJob(s *server, outcome system.Outcome, message string) {
	s.outcome, s.message = outcome, message
	w.noteOutcome(s)
}

func (w *World) carryOut(s *server, job system.Job) {
	packages := stateOf[upstream](w).packages
	switch fetches := job.Release != "" || job.Task == system.TaskUpdates; {
	case fetches && faultsOf[systemFaults](w).refusesDownloads:
		w.endJob(s, system.Failed, "HTTP 403")
	case job.Task != system.TaskUpdates:
		release, parts := s.order.Version, s.parts
		if s.order.Version = cmp.Or(job.Release, release); job.Parts != nil {
			s.parts = w.with(s.parts, job.Setup, job.Parts...)
		}
		w.takeEffect(s, job.Need, func() {
			s.order.Version, s.parts = release, parts
			w.takeEffect(s, job.Need, func() { w.endJob(s, system.Broken, "the old files are back, to no avail") }, func() {
				w.endJob(s, system.Broken, "k3s did not come back, so it is put back")
			})
		}, func() { w.endJob(s, system.Done, "") })
	case job.Change != pending(packages[s.installed:s.listed]).Digest:
		w.endJob(s, system.Failed, "its updates have changed meanwhile")
	case flawed(packages[s.installed:s.listed], "unwritable-"):
		w.endJob(s, system.Broken, "dpkg failed")
	default:
		if flawed(packages[s.installed:s.listed], "sickening-") {
			s.diesAt = w.now.Add(installTime + w.spec().Repair.UnhealthyAfter.Duration/5)
		}
		s.installed = s.listed
		w.after(s, installTime, func() { w.endJob(s, system.Done, "") })
	}
}

// takeEffect restarts k3s or the server, and goes on by whether k3s survives that.
func (w *World) takeEffect(s *server, need system.Need, failed, succeeded func()) {
	fails := s.job.Task == system.TaskSettings && s.hasBadPart() || s.job.Task == system.TaskRelease && s.order.Version == w.faults.brokenRelease
	down := restartTime
	if need == system.Reboot {
		down, s.downUntil = rebootTime, w.now.Add(rebootTime)
	} else if need == system.Run && !fails && !s.stopped {
		w.after(s, steadyTime, succeeded)
		return
	}
	s.stopped = true
	w.passed(w.now.Add(time.Second))
	w.after(s, down, func() {
		if s.stopped = fails; fails {
			w.after(s, putBackTime, failed)
			return
		}
		if need != system.Reboot {
			w.startK3s(s)
		}
		w.after(s, map[bool]time.Duration{false: steadyTime, true: waryTime}[s.wary], succeeded)
		w.passed(w.now.Add(time.Second))
	})
}

func (w *World) showSystems() {
	for _, set := range w.cluster.Status.NodeSets {
		for _, n := range set.Nodes {
			if node := w.nodes[n.Name]; inService(n) {
				cordoned := map[bool]string{true: ", cordoned"}[node != nil && node.Spec.Unschedulable]
				w.print("%-10s %s %s%s%s%s", n.Name, n.Version, n.Kernel, cordoned, prefixed("; due: ", strings.Join(n.Due, " ")), prefixed("; waits for ", n.WaitingFor))
			}
		}
	}
}
