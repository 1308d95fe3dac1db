//go:build unix

package main

import (
	"cmp"
	"context"
	_ "embed"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"slices"
	"strings"
	"time"
)

const stepLimit = 15 * time.Minute

const clusterFormat = `apiVersion: lotse.dev/v1
kind: Cluster
metadata: {name: %s}
spec:
  nodeSets:
    - {name: api, apiServer: true, serverType: %[2]q, replicas: 1, locations: [%[3]q]}
    - {name: worker, serverType: %[2]q, replicas: 1, locations: [%[3]q], labels: {smoke: worker}}
`

const claimFormat = `apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: web}
spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: %dGi}}}
`

//go:embed web.yaml
var webObjects string

func (c *check) play(ctx context.Context) error {
	for _, step := range []struct {
		title string
		take  func(context.Context) error
	}{
		{"Create 1 API server and 1 worker", c.create},
		{"Run a pod with a volume behind a load balancer", c.deploy},
		{"Grow to 2 workers", c.scaleTo(2)},
		{"Replace the pod's node", c.replace},
		{"Shrink to 1 worker", c.scaleTo(1)},
	} {
		say("\n== %s (at %s)", step.title, c.elapsed())
		limited, cancel := context.WithTimeout(ctx, stepLimit)
		err := step.take(limited)
		cancel()
		if err != nil {
			return fmt.Errorf("%q failed: %w", step.title, err)
		}
	}
	return nil
}

func (c *check) create(ctx context.Context) error {
	file := c.path("cluster.yaml")
	if err := os.WriteFile(file, fmt.Appendf(nil, clusterFormat, c.name, c.serverType, c.location), 0o600); err != nil {
		return err
	}
	return c.lotse(ctx, "create", "--yes", "-f", file)
}

// deploy makes the claim first. Its volume is bought only for a pod, so the name is known before there is anything to delete.
func (c *check) deploy(ctx context.Context) error {
	uid, err := c.kubectl(ctx, fmt.Sprintf(claimFormat, volumeGB), "create", "-f", "-", "-o", "jsonpath={.metadata.uid}")
	if err != nil {
		return err
	}
	c.volume = "pvc-" + uid
	if _, err := c.kubectl(ctx, webObjects, "create", "-f", "-"); err != nil {
		return err
	}
	return c.awaitServing(ctx)
}

func (c *check) scaleTo(workers int) func(context.Context) error {
	return func(ctx context.Context) error {
		if err := c.lotse(ctx, "scale", "worker", fmt.Sprint(workers), "--wait"); err != nil {
			return err
		}
		if err := c.awaitWorkers(ctx, workers, ""); err != nil {
			return err
		}
		return c.awaitServing(ctx)
	}
}

func (c *check) replace(ctx context.Context) error {
	_, node, err := c.readyPod(ctx)
	if err != nil {
		return err
	}
	if err := c.lotse(ctx, "replace", node); err != nil {
		return err
	}
	if err := c.awaitWorkers(ctx, 2, node); err != nil {
		return err
	}
	return c.awaitServing(ctx)
}

// awaitWorkers waits for so many worker Nodes, without the one that is to be gone.
func (c *check) awaitWorkers(ctx context.Context, count int, gone string) error {
	return await(ctx, fmt.Sprintf("the workers to number %d", count), func() error {
		list, err := c.kubectl(ctx, "", "get", "nodes", "-l", "smoke=worker", "-o", "jsonpath={.items[*].metadata.name}")
		if names := strings.Fields(list); err == nil && (len(names) != count || slices.Contains(names, gone)) {
			return fmt.Errorf("they are %v", names)
		}
		return err
	})
}

// awaitServing waits for a Ready pod whose volume and load balancer work.
func (c *check) awaitServing(ctx context.Context) error {
	return await(ctx, "the pod, its volume and its load balancer", func() error {
		pod, _, err := c.readyPod(ctx)
		if err != nil {
			return err
		}
		c.firstPod = cmp.Or(c.firstPod, pod)
		address, err := c.kubectl(ctx, "", "get", "service", "web", "-o", "jsonpath={.status.loadBalancer.ingress[0].ip}")
		switch {
		case err != nil:
			return err
		case address == "":
			return errors.New("the Service has no address")
		case c.noTraffic:
			return nil
		}
		return checkPage(ctx, c.web, net.JoinHostPort(address, "80"), c.firstPod)
	})
}

func (c *check) readyPod(ctx context.Context) (name, node string, err error) {
	const columns = `jsonpath={range .items[*]}{.metadata.name} {.spec.nodeName} {.status.conditions[?(@.type=="Ready")].status} {.metadata.deletionTimestamp} {end}`
	pods, err := c.kubectl(ctx, "", "get", "pods", "-l", "app=web", "-o", columns)
	if err != nil {
		return "", "", err
	}
	words := strings.Fields(pods)
	if len(words) != 3 || words[2] != "True" {
		return "", "", fmt.Errorf("there is not just one Ready pod: %q", pods)
	}
	return words[0], words[1], nil
}

// checkPage expects the first pod's name, which a later pod can only have from the volume.
func checkPage(ctx context.Context, client *http.Client, address, firstPod string) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+address+"/", nil)
	if err != nil {
		return err
	}
	response, err := client.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	page, err := io.ReadAll(io.LimitReader(response.Body, 200))
	if err == nil && strings.TrimSpace(string(page)) != firstPod {
		return fmt.Errorf("%s answers %s with %q, and the volume should hold %q", address, response.Status, page, firstPod)
	}
	return err
}

// showEvidence prints what will be gone after the deletion. Any of it may be out of reach.
func (c *check) showEvidence(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	say("\n== The step failed. This is how things stand")
	_ = c.lotse(ctx, "status", c.name)
	if _, err := os.Stat(c.path("kubeconfig")); err != nil {
		return // kubectl would try a default address
	}
	for _, query := range []string{"get nodes,pods,pvc,services -A -o wide", "get events -A --field-selector type=Warning"} {
		if answer, err := c.kubectl(ctx, "", strings.Fields(query)...); err == nil {
			say("$ kubectl %s\n%s", query, answer)
		}
	}
}
