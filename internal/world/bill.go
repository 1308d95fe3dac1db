package world

import (
	"context"
	"fmt"
	"slices"
	"strconv"

	"github.com/lotse-k8s/lotse/label"
	"github.com/lotse-k8s/lotse/model"
	"github.com/lotse-k8s/lotse/model/cloud"
)

// Once all has settled, the status has the whole bill.

var _ = add(subject{
	views:     map[string]func(*World){"bill": (*World).showBill},
	mismatch:  (*World).billMismatch,
	checkSave: (*World).checkVolumesStayBilled,
})

const volumeGB, pricePerGB = 10, 0.05

// billedVolumes have the labels that the CSI driver gives them.
func (w *World) billedVolumes() []cloud.Volume {
	volumes := slices.DeleteFunc(w.cloudVolumes(), func(v cloud.Volume) bool { return w.volumes[v.ID] == nil })
	for i := range volumes {
		volumes[i].SizeGB, volumes[i].Labels = volumeGB, map[string]string{label.ClusterID: clusterID}
	}
	return volumes
}

// volumeReading is what the leader's last one showed to be ours, and empty if that failed.
type volumeReading []cloud.Volume

func (a *agent) ReadVolumes(context.Context) ([]cloud.Volume, error) {
	volumes, err := answer(a, cloudRead, func() ([]cloud.Volume, error) { return a.world.billedVolumes(), a.world.faults.refused["volumes"] })
	if w := a.world; a == w.leader {
		*stateOf[volumeReading](w) = slices.DeleteFunc(slices.Clone(volumes), func(v cloud.Volume) bool {
			s := w.serverByID(v.ServerID)
			return s != nil && !ours(s.Labels)
		})
	}
	return volumes, err
}

// checkVolumesStayBilled is for the time until the next reading: a volume does not go with the server that it was on.
func (w *World) checkVolumesStayBilled(after *model.ClusterStatus) {
	left := slices.DeleteFunc(slices.Clone(*stateOf[volumeReading](w)), func(v cloud.Volume) bool { return w.serverByID(v.ServerID) != nil })
	was, _ := strconv.ParseFloat(w.cluster.Status.Cost.Volumes, 64) // None means 0.
	is, _ := strconv.ParseFloat(after.Cost.Volumes, 64)
	if owed := float64(len(left)) * volumeGB * pricePerGB; is < min(was, owed) && w.rival == nil {
		w.violate("the cost of volumes falls to %.2f, and Hetzner bills %.2f for those that have no server", is, owed)
	}
}

func (w *World) billMismatch(*model.ClusterSpec) string {
	owed := float64(len(w.billedVolumes())) * volumeGB * pricePerGB
	for _, s := range w.servers {
		if ours(s.Labels) && !s.machine {
			if owed += w.catalog.ServerTypes[s.ServerType].Offers[s.Location].Monthly; s.PublicIP != "" {
				owed += w.catalog.IPv4[s.Location].Monthly
			}
		}
	}
	for _, b := range slices.Concat(w.resources.LoadBalancers, w.serviceBalancers) {
		serves := slices.ContainsFunc(w.servers, func(s *server) bool { return ours(s.Labels) && slices.Contains(b.Targets, s.ID) })
		if ours(b.Labels) || serves && b.Labels[label.ServiceUID] != "" {
			owed += w.catalog.LoadBalancers[b.Type][b.Location].Monthly
		}
	}
	for _, address := range slices.Concat(w.resources.FloatingIPs, stateOf[floatingAPI](w).all) {
		owed += w.catalog.FloatingIPs[address.Location]
	}
	if told := w.cluster.Status.Cost.Monthly; told != fmt.Sprintf("%.2f", owed) {
		return fmt.Sprintf("the status gives a cost of %s, and Hetzner bills %.2f", told, owed)
	}
	return ""
}

func (w *World) showBill() { w.print("%+v", w.cluster.Status.Cost) }
