package forecast

import (
	"fmt"
	"slices"

	"github.com/lotse-k8s/lotse/model"
	"github.com/lotse-k8s/lotse/model/cloud"
	"github.com/lotse-k8s/lotse/model/internal/infra"
	"github.com/lotse-k8s/lotse/model/internal/is"
	"github.com/lotse-k8s/lotse/model/internal/pass"
	"github.com/lotse-k8s/lotse/model/internal/template"
	"github.com/lotse-k8s/lotse/model/system"
	"github.com/lotse-k8s/lotse/model/wait"
)

// mostAlike bounds the findings of one reason: a budget that blocks one drain blocks a whole surge.
const mostAlike = 5

// conclude takes what the last pass has found, and what delays the changes.
func (o *Outlook) conclude(present, after *pass.State) {
	o.noteDelays(present)
	present.Findings = nil
	infra.ReportCrowdedServers(present)
	alike := map[pass.Reason]int{}
	for _, f := range slices.Concat(present.Findings, after.Findings) {
		switch alike[f.Reason]++; {
		case alike[f.Reason] > mostAlike:
		case f.Reason.Condition == model.ConditionStalled:
			o.Problems = append(o.Problems, f.Message)
		default:
			o.note("%s", f.Message)
		}
	}
	o.noteWaits(after)
	if after.Spec.Network.FixedEgress && !pass.NeedsGateway(after) {
		o.note("no set has public: false, so no node sends from the floating address")
	}
}

func (o *Outlook) note(format string, args ...any) {
	o.Notes = append(o.Notes, fmt.Sprintf(format, args...))
}

// noteRoutine tells of what the distribution has published. No edit calls for that, so it is no change.
func (o *Outlook) noteRoutine(before system.Spec, p *pass.State) {
	after := p.Spec.Maintenance
	if after.OSUpdates == system.UpdatesNone {
		return
	}
	note := func(task system.Task, format string) {
		if due := p.Nodes.Where(func(n *pass.Node) bool { return slices.Contains(n.Due, string(task)) }); len(due) > 0 {
			o.note(format, due)
		}
	}
	if note(system.TaskUpdates, "system updates are due on %s"); *before.Reboot && *after.Reboot {
		note(system.TaskReboot, "a drain and a reboot are due on %s")
	}
	if before.OSUpdates != after.OSUpdates && before.OSUpdates != system.UpdatesAll && *after.Reboot {
		o.note("the servers have not looked for these updates yet; each that gets one which asks for it is drained and rebooted")
	}
}

func (o *Outlook) noteDelays(p *pass.State) {
	window := p.Spec.Rollout.Window
	if o.Paused {
		o.note("spec.paused is true: none of this happens until it is false")
	}
	if !p.WindowOpen && len(o.Removals()) > 0 {
		o.note("replacements start in the rollout window: %s", window)
	}
	if !p.WindowOpen && slices.ContainsFunc(o.InPlace, func(c InPlace) bool { return c.Action != system.Write }) {
		o.note("restarts and reboots start in the rollout window: %s", window)
	}
}

// noteWaits leaves out what a problem or the note on a set's max has said.
func (o *Outlook) noteWaits(p *pass.State) {
	for _, set := range p.Sets {
		if going := set.Nodes.Where(is.Going); len(going) == 1 {
			o.note("%s is not removed, and stays on the bill", going)
		} else if len(going) > 1 {
			o.note("%s are not removed, and stay on the bill", going)
		}
		told := set.Waiting.Kind.Is(wait.LocalData, wait.VolumeLocation, wait.Room, wait.SpecChange) || set.Nodes.Has(func(n *pass.Node) bool { return n.Waits == wait.Eviction })
		if set.Waiting.Any() && !set.Waiting.Kind.Is(wait.HigherMax) && (!told || len(o.Problems) == 0) {
			o.note("set %s would wait for %s", set.Name, set.Waiting)
		}
	}
}

func costAtMax(p *pass.State) *AtMax {
	catalog, at := p.Memory.Catalog.Value, &AtMax{}
	total := p.MonthlyCost(p.Nodes.Where(is.Exists, func(n *pass.Node) bool { return n.Server != nil && (!n.Set.Autoscaled() || !n.Staying()) }))
	for _, set := range p.Sets {
		if !set.Autoscaled() {
			continue
		}
		_, most := set.Spec.Bounds()
		part, monthly := SetAtMax{Name: set.Name, Max: most}, float64(most)*template.HighestPrice(catalog, set.Spec, "")
		if total += monthly; set.Spec.Driver == nil {
			part.Monthly = cloud.Money(monthly)
		}
		at.Sets = append(at.Sets, part)
	}
	if len(at.Sets) == 0 {
		return nil
	}
	if ceiling := p.Spec.Autoscaling.MaxMonthlyCost; ceiling != nil && float64(*ceiling) < total {
		at.Ceiling = cloud.Money(float64(*ceiling))
	}
	at.Monthly = cloud.Money(total)
	return at
}
