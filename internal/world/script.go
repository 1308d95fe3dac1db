package world

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"github.com/lotse-k8s/lotse/label"
	"github.com/lotse-k8s/lotse/model"
	"github.com/lotse-k8s/lotse/model/kube"
	"github.com/lotse-k8s/lotse/model/project"
	"github.com/lotse-k8s/lotse/model/validate"
)

// command is one verb of the script language. Its arguments are the rest of the line.
type command func(w *World, args string) error

// What a person does.
var _ = add(subject{commands: map[string]command{
	"set":      (*World).editSet,   // set web {replicas: 3}: add or edit a node set
	"unset":    (*World).removeSet, // unset web
	"rename":   (*World).renameSet, // rename web app
	"spec":     (*World).editSpec,  // spec {paused: true}
	"app":      (*World).editApp,   // app db {replicas: 1, minAvailable: 1, volume: fsn1}
	"annotate": (*World).annotate,  // annotate c-web-1 lotse.dev/replace=true; also on "cluster"; no value removes it
	"show":     (*World).show,      // show status, servers, nodes, pods, cloud or services

	"settle":  plain((*World).Settle),
	"let-go":  plain((*World).letGo),
	"allow":   (*World).allow,
	"run":     timed((*World).Run),
	"age":     timed((*World).age),                                             // run, with few passes while nothing happens
	"sleep":   timed(func(w *World, d time.Duration) { w.now = w.now.Add(d) }), // run, with no pass at all
	"idle":    timed((*World).idle),                                            // run, and count what the agent does
	"verbose": plain(func(w *World) { w.story.verbose = !w.story.verbose }),
	"mute":    plain(func(w *World) { w.story.muted = !w.story.muted }),
}})

func plain(do func(*World)) command {
	return func(w *World, _ string) error {
		do(w)
		return nil
	}
}

func timed(do func(*World, time.Duration)) command {
	return func(w *World, args string) error {
		d, err := time.ParseDuration(args)
		if err == nil {
			do(w, d)
		}
		return err
	}
}

func counted(do func(*World, int)) command {
	return func(w *World, args string) error {
		n, err := strconv.Atoi(args)
		if err == nil {
			do(w, n)
		}
		return err
	}
}

// Do carries out one line of a script.
func (w *World) Do(line string) error {
	verb, args, _ := strings.Cut(strings.TrimSpace(line), " ")
	if do := commands[verb]; do != nil {
		w.noteCommand(verb)
		return do(w, args)
	}
	return fmt.Errorf("there is no command %q", verb)
}

// edit changes the spec. Once a server is bought, it refuses what `create` or the API server would.
func (w *World) edit(change func(*model.ClusterSpec) error) error {
	edited := w.cluster.DeepCopy()
	if err := change(&edited.Spec); err != nil {
		return err
	}
	if (w.founded || len(w.servers) > 0) && !w.faults.admitsAll {
		checked := &model.Cluster{ObjectMeta: edited.ObjectMeta, Spec: *edited.Spec.DeepCopy()}
		checked.Spec.SetDefaults()
		if err := validate.Cluster(checked); err != nil {
			w.tell("refused", "%v", err)
			return nil
		}
	}
	if w.founded && w.cluster.Status.ObservedGeneration == w.cluster.Generation {
		w.applied = &w.cluster.Spec
	}
	edited.Generation++
	w.cluster = edited
	w.version++
	return nil
}

func (w *World) editSpec(patch string) error {
	return w.edit(func(spec *model.ClusterSpec) error { return yaml.UnmarshalStrict([]byte(patch), spec) })
}

// editSet takes several "name {…}" with semicolons between them, for an edit that is valid only as a whole.
func (w *World) editSet(args string) error {
	return w.edit(func(spec *model.ClusterSpec) error {
		for part := range strings.SplitSeq(args, "; ") {
			name, patch, _ := strings.Cut(part, " ")
			if spec.NodeSet(name) == nil {
				spec.NodeSets = append(spec.NodeSets, model.NodeSetSpec{Name: name, ServerType: "cx23", Locations: []string{"fsn1", "nbg1", "hel1"}})
			}
			if err := yaml.UnmarshalStrict([]byte(patch), spec.NodeSet(name)); err != nil {
				return err
			}
			if set := spec.NodeSet(name); set.Driver != nil {
				set.ServerType, set.Locations = "", nil
			} else if len(set.ServerTypes) > 0 {
				set.ServerType, set.FallbackServerTypes = "", nil
			}
		}
		return nil
	})
}

func (w *World) removeSet(name string) error {
	return w.edit(func(spec *model.ClusterSpec) error {
		spec.NodeSets = slices.DeleteFunc(spec.NodeSets, func(set model.NodeSetSpec) bool { return set.Name == name })
		return nil
	})
}

func (w *World) renameSet(args string) error {
	from, to, _ := strings.Cut(args, " ")
	return w.edit(func(spec *model.ClusterSpec) error {
		if set := spec.NodeSet(from); set != nil {
			set.Name = to
		}
		return nil
	})
}

func (w *World) editApp(args string) error {
	name, patch, _ := strings.Cut(args, " ")
	i := slices.IndexFunc(w.apps, func(a *app) bool { return a.name == name })
	if i < 0 {
		i, w.apps = len(w.apps), append(w.apps, &app{name: name, cache: map[podState]*kube.Pod{}})
	}
	a := w.apps[i]
	err := yaml.UnmarshalStrict([]byte(patch), a)
	w.kube = nil
	if a.Volume != "" && !a.onDisk() {
		w.addVolume(a, label.VolumeLocation, a.Volume)
	}
	return err
}

func (w *World) annotate(args string) error {
	target, pair, _ := strings.Cut(args, " ")
	key, value, _ := strings.Cut(pair, "=")
	var object *metav1.ObjectMeta
	if s := w.pick(target); s != nil && w.nodes[s.node] != nil {
		object, w.kube = &w.nodes[s.node].ObjectMeta, nil
	} else if target == "cluster" {
		w.cluster = w.cluster.DeepCopy()
		object = &w.cluster.ObjectMeta
		w.version++
	} else {
		return missing(target)
	}
	annotations := map[string]string{key: value}
	maps.Copy(annotations, object.Annotations)
	if annotations[key] = value; value == "" {
		delete(annotations, key)
	}
	object.Annotations = annotations
	return nil
}

// pick finds a server by its name, or by "@n" as the n-th of ours, counting round.
func (w *World) pick(ref string) *server {
	own := slices.DeleteFunc(slices.Clone(w.servers), func(s *server) bool { return !ours(s.Labels) })
	if n, err := strconv.Atoi(strings.TrimPrefix(ref, "@")); err == nil && len(own) > 0 {
		return own[n%len(own)]
	}
	return w.findServer(func(s *server) bool { return s.Name == ref })
}

// missing is no error for a random pick, which may find nothing to act on.
func missing(ref string) error {
	if strings.HasPrefix(ref, "@") {
		return nil
	}
	return errors.New("there is no " + ref)
}

func (w *World) allow(address string) error {
	firewall := (&project.Owned{ID: w.identity.ID, Name: w.identity.Name}).Rescue([]string{address}, w.now)
	firewall.ID = w.newID()
	w.resources.Firewalls = append(w.resources.Firewalls, firewall)
	return nil
}

// letGo deletes the apps that have volumes, with their data, and ends the pods that a drain must spare.
func (w *World) letGo() {
	for name, node := range w.nodes {
		for _, pod := range w.podsOn(name) {
			if node.Spec.Unschedulable && pod.Annotations[label.SafeToEvict] == "false" {
				w.stop(pod)
			}
		}
	}
	w.apps, w.kube = slices.DeleteFunc(w.apps, func(a *app) bool { return a.Volume != "" }), nil
	clear(w.volumes)
	stateOf[disks](w).givenUp = true
}

func (w *World) age(d time.Duration) {
	for end := w.now.Add(d); w.now.Before(end) && len(w.violations) == 0; {
		saves := w.counts.Saves
		if w.Run(20 * time.Second); w.counts.Saves == saves && !w.atWork() {
			w.now = w.now.Add(min(6*time.Hour, max(0, end.Sub(w.now)-time.Minute)))
		}
	}
}

func (w *World) idle(d time.Duration) {
	before := w.counts
	w.Run(d)
	w.print("%d requests to Hetzner, %d changes, %d status writes", w.counts.Requests-before.Requests, w.counts.Changes-before.Changes, w.counts.Saves-before.Saves)
}
