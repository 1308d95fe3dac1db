package actions

import (
	"context"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"
	"golang.org/x/sync/errgroup"

	"github.com/lotse-k8s/lotse/label"
	"github.com/lotse-k8s/lotse/model/cloud"
	"github.com/lotse-k8s/lotse/model/project"
)

var _ project.Demolition = (*Hetzner)(nil)

// ReadInventory returns what the cluster with that id owns, or for "" what any
// cluster does, and all the project's load balancers and volumes.
func (h *Hetzner) ReadInventory(ctx context.Context, clusterID string) (*project.Inventory, error) {
	owned, everything := matching(label.ClusterID), matching("")
	if clusterID != "" {
		owned = matching(label.OfCluster(clusterID))
	}
	var all project.Inventory
	var reads errgroup.Group
	h.listSurroundings(ctx, &reads, owned, &all.Resources)
	reads.Go(h.listFloatingIPs(ctx, owned, &all.Resources))
	reads.Go(list(ctx, h.api.SSHKey.AllWithOpts, hcloud.SSHKeyListOpts{ListOpts: owned}, sshKeyFrom, &all.SSHKeys))
	reads.Go(func() (err error) { all.Servers, err = h.listServers(ctx, owned); return err })
	reads.Go(list(ctx, h.api.LoadBalancer.AllWithOpts, hcloud.LoadBalancerListOpts{ListOpts: everything}, balancerFrom, &all.LoadBalancers))
	reads.Go(func() (err error) { all.Volumes, err = h.ReadVolumes(ctx); return err })
	if err := reads.Wait(); err != nil {
		return nil, err
	}
	return &all, nil
}

// ReadVolumes returns everyone's, since one that a person has attached lacks our label.
func (h *Hetzner) ReadVolumes(ctx context.Context) ([]cloud.Volume, error) {
	volumes, err := h.api.Volume.AllWithOpts(ctx, hcloud.VolumeListOpts{ListOpts: matching("")})
	return each(volumes, volumeFrom), failure(err)
}

func volumeFrom(v *hcloud.Volume) cloud.Volume {
	volume := cloud.Volume{Resource: resource(v.ID, v.Name, v.Labels), SizeGB: v.Size, Protected: v.Protection.Delete}
	if v.Location != nil {
		volume.Location = v.Location.Name
	}
	if v.Server != nil {
		volume.ServerID = formatID(v.Server.ID)
	}
	return volume
}

// DeleteVolume is apart from DeleteResource, so that nothing that the agent can call deletes data.
func (h *Hetzner) DeleteVolume(ctx context.Context, id string) error {
	number, err := parseID(id)
	if err != nil {
		return err
	}
	_, err = h.api.Volume.Delete(ctx, &hcloud.Volume{ID: number})
	return unless(err, hcloud.ErrorCodeNotFound)
}
