//go:build unix

package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"
)

const volumeLimit = 3 * time.Minute

// cleanUp deletes the cluster, and then its volume, which `lotse delete` keeps.
// Whatever else is new in the project may be somebody else's, so it is only listed.
func (c *check) cleanUp(ctx context.Context, before []string) error {
	say("\n== Delete everything (at %s). Ctrl-C does not stop this", c.elapsed())
	err := errors.Join(c.lotse(ctx, "delete", "--yes", c.name), c.deleteVolume(ctx))
	after, lookErr := inventory(ctx, c.api)
	if lookErr != nil {
		return errors.Join(err, fmt.Errorf("what is left is not known: %w\n%s", lookErr, c.remedy()))
	}
	left := slices.DeleteFunc(after, func(thing string) bool { return slices.Contains(before, thing) })
	if len(left) > 0 {
		return errors.Join(err, fmt.Errorf("these are new in the project, and may be billed:\n  %s\n%s", strings.Join(left, "\n  "), c.remedy()))
	}
	fmt.Println("Nothing is left in the project.")
	return err
}

func (c *check) remedy() string {
	return fmt.Sprintf("Run `lotse delete %s`, and remove the rest in the Hetzner Console", c.name)
}

func (c *check) deleteVolume(ctx context.Context) error {
	if c.volume == "" {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, volumeLimit)
	defer cancel()
	return await(ctx, "the deletion of the volume "+c.volume, func() error {
		volume, _, err := c.api.Volume.GetByName(ctx, c.volume)
		if volume != nil {
			_, err = c.api.Volume.Delete(ctx, volume)
		}
		return err
	})
}

// inventory names all that the project has of the kinds that a cluster can leave.
// It asks Hetzner directly, so that it also finds what lotse overlooks.
func inventory(ctx context.Context, api *hcloud.Client) ([]string, error) {
	var things []string
	for _, kind := range []string{"servers", "primary_ips", "load_balancers", "volumes", "networks", "firewalls", "placement_groups", "ssh_keys"} {
		found, err := list(ctx, api, kind)
		if err != nil && !hcloud.IsError(err, hcloud.ErrorCodeNotFound) { // the sandbox has no primary IPs
			return nil, fmt.Errorf("list the project's %s: %w", kind, err)
		}
		things = append(things, found...)
	}
	return things, nil
}

func list(ctx context.Context, api *hcloud.Client, kind string) (things []string, err error) {
	for page := 1; page > 0; {
		request, err := api.NewRequest(ctx, http.MethodGet, fmt.Sprintf("/%s?per_page=50&page=%d", kind, page), nil)
		if err != nil {
			return nil, err
		}
		var body map[string]json.RawMessage
		response, err := api.Do(request, &body)
		if err != nil {
			return nil, err
		}
		var entries []struct {
			ID   int64
			Name string
		}
		if err := json.Unmarshal(body[kind], &entries); err != nil {
			return nil, err
		}
		for _, entry := range entries {
			things = append(things, fmt.Sprintf("%s/%d %s", kind, entry.ID, entry.Name))
		}
		if page = 0; response.Meta.Pagination != nil {
			page = response.Meta.Pagination.NextPage
		}
	}
	return things, nil
}
