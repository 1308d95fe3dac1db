package standin

import (
	"cmp"
	"context"
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"github.com/lotse-k8s/lotse/model"
	"github.com/lotse-k8s/lotse/model/kube"
	"github.com/lotse-k8s/lotse/model/system"
)

// systems is what runs on the servers and on the user's own hosts.
type systems struct {
	*scene
	source  Source
	nodes   *nodes
	reports map[string]*system.Report
	// woken holds the nodes that were started anew in this pass, and so come back.
	woken   map[string]bool
	parts   map[string]answer[[]system.Part]
	dialled *answer[[]string]
	// stocks are the lists of parts that like nodes share. None is written to.
	stocks []map[string]string

	// Jobs is what was done to nodes in place, in order.
	Jobs []Job
}

// Job is one change to a node in place.
type Job struct {
	Node   string
	Need   system.Need
	Reason string
}

// takeStock stands in for the report that only the agent can ask a server for.
func (s *systems) takeStock() {
	for _, n := range s.p.Nodes {
		if n.Wanted == nil || s.reports[n.Name] != nil {
			continue
		}
		report := s.newReport(n.Name)
		if n.Kube != nil {
			report.BootID = n.Kube.BootID
		}
		for _, part := range n.Wanted.Parts {
			if !slices.Contains(n.Due, part.Name) {
				report.Parts[part.Name] = part.Digest
			} else if part.Digest == "" {
				report.Parts[part.Name] = "left over"
			}
		}
		report.Parts = s.shared(report.Parts)
	}
}

// shared spares each pass a thousand maps that are alike.
func (s *systems) shared(parts map[string]string) map[string]string {
	for _, stock := range s.stocks {
		if maps.Equal(stock, parts) {
			return stock
		}
	}
	s.stocks = append(s.stocks, parts)
	return parts
}

// AskForReboots has the servers ask for those that their status says are due.
func (s *systems) AskForReboots() {
	for _, n := range s.p.Nodes {
		if report := s.reports[n.Name]; report != nil && slices.Contains(n.Due, string(system.TaskReboot)) {
			report.Reboot = system.Pending{Names: []string{"system updates"}, Count: 1}
		}
	}
}

func (s *systems) newReport(node string) *system.Report {
	s.reports[node] = &system.Report{Started: model.Stamp(s.p.Now).Time, Parts: map[string]string{}}
	return s.reports[node]
}

func (s *systems) Parts(ctx context.Context, setup system.Setup) ([]system.Part, error) {
	key, _ := json.Marshal(setup) // It holds only plain values.
	known, asked := s.parts[string(key)]
	if !asked {
		known.value, known.err = s.source.Parts(ctx, setup)
		s.parts[string(key)] = known
	}
	return known.value, known.err
}

func (s *systems) Dialled(ctx context.Context, bucketSecret, notifySecret string) ([]string, error) {
	if s.dialled == nil {
		s.dialled = &answer[[]string]{}
		s.dialled.value, s.dialled.err = s.source.Dialled(ctx, bucketSecret, notifySecret)
	}
	return s.dialled.value, s.dialled.err
}

// install gives a node the parts that are wanted. One that cannot be made is reported by the pass.
func (s *systems) install(ctx context.Context, report *system.Report, setup system.Setup, wanted func(string) bool) {
	parts, _ := s.Parts(ctx, setup)
	report.Parts = maps.Clone(report.Parts)
	for _, part := range parts {
		if wanted(part.Name) {
			report.Parts[part.Name] = part.Digest
		}
	}
	report.Parts = s.shared(report.Parts)
}

func (s *systems) HandOver(ctx context.Context, handOver model.HandOver) error {
	s.install(ctx, s.newReport(handOver.Host.Name), handOver.Setup, func(string) bool { return true })
	return s.changed()
}

func (s *systems) Inspect(_ context.Context, host model.Host, _ system.Lookup) (system.Report, error) {
	if report := s.reports[host.Name]; report != nil {
		return *report, nil
	}
	return system.Report{}, model.ErrPending
}

func (s *systems) PutParts(ctx context.Context, host model.Host, setup system.Setup, names []string) error {
	s.install(ctx, s.reports[host.Name], setup, func(name string) bool { return slices.Contains(names, name) })
	s.Jobs = append(s.Jobs, Job{host.Name, system.Write, "new files (" + strings.Join(names, ", ") + ")"})
	return s.changed()
}

func (s *systems) StartJob(ctx context.Context, host model.Host, job system.Job) error {
	report := s.reports[host.Name]
	if report.Job, report.Outcome = job, system.Done; len(job.Parts) > 0 {
		s.install(ctx, report, job.Setup, func(name string) bool { return slices.Contains(job.Parts, name) })
	}
	if job.Need == system.Reboot {
		report.BootID, report.Reboot = s.newID(), system.Pending{}
	}
	s.nodes.editNode(host.Name, func(node *kube.Node) { node.Version, node.BootID = cmp.Or(job.Release, node.Version), report.BootID })
	s.Jobs = append(s.Jobs, Job{host.Name, job.Need, s.p.ByName[host.Name].Maintenance.Reason})
	return s.changed()
}

// wake brings back a node that is unwell.
func (s *systems) wake(node string, need system.Need) {
	if n := s.p.ByName[node]; n != nil && n.InService() {
		s.woken[node], s.Jobs = true, append(s.Jobs, Job{node, need, "it is not Ready"})
	}
}

func (s *systems) Rejoin(_ context.Context, rejoin model.Rejoin) error {
	s.woken[rejoin.Host.Name] = true
	return s.changed()
}

func (s *systems) BootError(context.Context, model.Host) (string, error) { return "", nil }
func (s *systems) StopK3s(context.Context, model.Host) error             { return s.changed() }
func (s *systems) PointAt(context.Context, model.Host, string) error     { return s.changed() }

func (s *systems) BootLacks(context.Context, model.Host, model.BootStage) (string, error) {
	return "", nil
}
