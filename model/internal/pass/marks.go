package pass

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/lotse-k8s/lotse/label"
	"github.com/lotse-k8s/lotse/model"
	"github.com/lotse-k8s/lotse/model/internal/template"
	"github.com/lotse-k8s/lotse/model/kube"
)

const managedExclusion = "label:" + label.ExcludeFromBalancers

// ExcludedByUs reports whether we, and not the operator or the spec, have kept its Node out of the load balancers.
func (n *Node) ExcludedByUs() bool {
	_, inSpec := n.Set.Marks.Labels[label.ExcludeFromBalancers]
	return n.Kube != nil && !inSpec && (n.bornExcluded() || strings.Contains(n.Kube.Annotations[label.Managed], managedExclusion))
}

// bornExcluded is true while its Node has the label that it registered with, which goes with the start-up taint.
func (n *Node) bornExcluded() bool { return n.Kube.Labels[label.ExcludeFromBalancers] == label.NotUp }

// wantedMarks are its set's, with the label that keeps it out of load balancers unless the set gives that a value itself.
func (n *Node) wantedMarks() template.Marks {
	m := n.Set.Marks
	if n.NoTarget == nil && n.ExcludedByUs() || n.NoTarget != nil && *n.NoTarget {
		m = n.Set.excludingMarks()
	}
	if n.OnHost() {
		m.Annotations = label.Edited(m.Annotations, map[string]string{label.Login: n.Login.Annotation()}, nil)
	}
	return m
}

func (s *Set) excludingMarks() template.Marks {
	if s.excluding == nil {
		m := s.Marks
		if _, inSpec := m.Labels[label.ExcludeFromBalancers]; !inSpec && s.Spec != nil {
			managed := strings.TrimPrefix(m.Annotations[label.Managed]+","+managedExclusion, ",")
			m.Labels = label.Edited(m.Labels, map[string]string{label.ExcludeFromBalancers: "true"}, nil)
			m.Annotations = label.Edited(m.Annotations, map[string]string{label.Managed: managed}, nil)
		}
		s.excluding = &m
	}
	return *s.excluding
}

// returns is true of a node that is in service again, and whose Node is still marked as kept or as draining.
func (n *Node) returns() bool {
	return n.Available() && (n.NodeSaysKept() || n.StrayCordon || n.OnHost() && kube.CordonedByUs(n.Kube.Cordoned, n.Kube.Annotations))
}

// Marked reports whether the Node is as MarkPatch would leave it.
func (n *Node) Marked() bool {
	known, m := n.Kube, n.wantedMarks()
	if known == nil {
		return true
	}
	phaseShown := known.Annotations[label.Phase] == string(n.Phase()) || kube.CordonedByUs(known.Cordoned, known.Annotations)
	if !known.Finalized && !known.Deleted || known.HasTaint(label.NotUpTaint) || n.bornExcluded() || !phaseShown || known.Annotations[label.PublicIP] != n.PublicIP {
		return false
	}
	if !strings.Contains(known.Annotations[label.ServerLabels], n.Nonce) || known.Annotations[label.LocalVolume] != n.LocalVolume || n.returns() || n.SpentTaints() != nil {
		return false
	}
	if rests := n.Maintenance.Drains(); rests && !known.Cordoned || !rests && known.Annotations[label.Cordoned] != "" {
		return false
	}
	for _, wanted := range m.Taints {
		if !slices.ContainsFunc(known.Taints, func(t corev1.Taint) bool { return t.MatchTaint(&wanted) && t.Value == wanted.Value }) {
			return false
		}
	}
	return label.Includes(known.Labels, m.Labels) && label.Includes(known.Annotations, m.Annotations)
}

// MarkPatch brings a Node in line with its set. Of what is there, it removes only what an earlier spec put.
func (n *Node) MarkPatch(phase model.Phase) kube.Patch {
	m := n.wantedMarks()
	patch := kube.Patch{
		Name:           n.Name,
		SetLabels:      m.Labels,
		SetAnnotations: label.Edited(m.Annotations, map[string]string{label.Phase: string(phase), label.PublicIP: n.PublicIP, label.ServerLabels: n.OwnLabels().String()}, nil),
		SetTaints:      m.Taints,
		RemoveTaints:   append(n.SpentTaints(), corev1.Taint{Key: label.NotUpTaint, Effect: corev1.TaintEffectNoSchedule}),
		AddFinalizer:   true,
		Rests:          new(n.Maintenance.Drains()),
	}
	if n.LocalVolume != "" {
		patch.SetAnnotations[label.LocalVolume] = n.LocalVolume
	} else if n.Kube.Annotations[label.LocalVolume] != "" {
		patch.RemoveAnnotations = []string{label.LocalVolume}
	}
	if n.returns() {
		n.TakeBack(&patch)
	}
	if _, stays := m.Labels[label.ExcludeFromBalancers]; n.bornExcluded() && !stays {
		patch.RemoveLabels = append(patch.RemoveLabels, label.ExcludeFromBalancers)
	}
	if n.Set.Spec == nil {
		return patch
	}
	if _, seen := n.Kube.Labels[label.ExcludeFromBalancers]; !seen && n.NoTarget != nil {
		patch.RemoveLabels = []string{label.ExcludeFromBalancers} // If the cache is behind, ours would pass for the operator's.
	}
	kept := strings.Split(m.Annotations[label.Managed], ",")
	for entry := range strings.SplitSeq(n.Kube.Annotations[label.Managed], ",") {
		switch kind, key, _ := strings.Cut(entry, ":"); {
		case key == "" || slices.Contains(kept, entry):
		case kind == "label":
			patch.RemoveLabels = append(patch.RemoveLabels, key)
		case kind == "annotation":
			patch.RemoveAnnotations = append(patch.RemoveAnnotations, key)
		default:
			patch.RemoveTaints = append(patch.RemoveTaints, corev1.Taint{Key: key, Effect: corev1.TaintEffect(kind)})
		}
	}
	return patch
}

// EarlyPatch is for a founder, which registers without the label. Hetzner's controller takes any Node that it has initialized.
func (n *Node) EarlyPatch() *kube.Patch {
	if n.Kube == nil || n.bornExcluded() || n.ExcludedByUs() {
		return nil
	}
	m := n.wantedMarks()
	if value := m.Labels[label.ExcludeFromBalancers]; value == n.Kube.Labels[label.ExcludeFromBalancers] || value == "" {
		return nil
	}
	return &kube.Patch{Name: n.Name, SetLabels: m.Labels, SetAnnotations: m.Annotations}
}
