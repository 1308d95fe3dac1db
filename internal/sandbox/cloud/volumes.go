package cloud

import (
	"fmt"
	"net/http"

	"github.com/hetznercloud/hcloud-go/v2/hcloud/schema"
)

const (
	smallestVolumeGB = 10
	largestVolumeGB  = 10240
	volumesPerServer = 16
)

type volume struct {
	resource
	sizeGB   int
	format   *string
	location *schema.Location
	server   *server
}

func (c *Cloud) routeVolumes(r router) {
	routeTable(r, &c.volumes)
	r.created("POST /volumes", c.createVolume)
	r.empty("DELETE /volumes/{id}", c.volumes.one(c.deleteVolume))
	routeActions(r, &c.volumes, map[string]func(*volume, call) (envelope, error){
		"attach":            change(c, "attach_volume", c.attachVolume),
		"detach":            c.detachVolume,
		"change_protection": protect[*volume](c),
	})
}

func (c *Cloud) volumesOf(s *server) []*volume {
	return c.volumes.where(func(v *volume) bool { return v.server == s })
}

func (c *Cloud) createVolume(r call) (_ envelope, err error) {
	var order schema.VolumeCreateRequest
	if err := r.decode(&order); err != nil {
		return nil, err
	}
	v := &volume{sizeGB: order.Size, format: order.Format}
	if v.resource, err = c.volumes.draft(order.Name, order.Labels); err != nil {
		return nil, err
	}
	switch {
	case v.sizeGB < smallestVolumeGB || v.sizeGB > largestVolumeGB:
		err = invalid("size", "must be %d to %d GB", smallestVolumeGB, largestVolumeGB)
	case (order.Server == nil) == (order.Location == nil):
		err = invalid("location", "give either a server or a location")
	case order.Server != nil:
		err = c.attachVolume(v, schema.VolumeActionAttachVolumeRequest{Server: *order.Server})
	default:
		v.location, err = lookUp("location", locations, locationKey, *order.Location)
	}
	if err != nil {
		return nil, err
	}
	c.volumes.add(v, c.nextID())
	reply := c.settling("create_volume", &v.resource)
	reply["volume"], reply["next_actions"] = viewVolume(v), []*action{}
	return reply, nil
}

func (c *Cloud) attachVolume(v *volume, request schema.VolumeActionAttachVolumeRequest) error {
	s, err := c.servers.get(request.Server)
	switch {
	case err != nil:
		return err
	case s.running > 0:
		return s.checkIdle()
	case v.server != nil:
		return refused("volume_already_attached", "the volume is attached to a server")
	case v.location != nil && v.location != s.location:
		return invalid("server", "the volume is in %s and the server in %s", v.location.Name, s.location.Name)
	case len(c.volumesOf(s)) >= volumesPerServer:
		return overLimit("volumes_per_server")
	}
	v.server, v.location = s, s.location
	return nil
}

func (c *Cloud) detachVolume(v *volume, _ call) (envelope, error) {
	return c.briefly(c.begin("detach_volume", &v.resource), func() { v.server = nil }), nil
}

func (c *Cloud) deleteVolume(v *volume, _ call) (envelope, error) {
	if err := v.checkDeletable(); err != nil {
		return nil, err
	}
	if v.server != nil {
		return nil, failure(http.StatusLocked, "locked", "the volume is attached to a server")
	}
	c.volumes.remove(v)
	return nil, nil
}

func viewVolume(v *volume) any {
	view := schema.Volume{
		ID: v.id, Name: v.name, Labels: v.labels, Created: v.created, Status: "available",
		Size: v.sizeGB, Format: v.format, Location: *v.location, Protection: schema.VolumeProtection{Delete: v.protected},
		LinuxDevice: fmt.Sprintf("/dev/disk/by-id/scsi-0HC_Volume_%d", v.id),
	}
	if v.server != nil {
		view.Server = &v.server.id
	}
	return view
}
