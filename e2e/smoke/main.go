//go:build unix

// Command smoke takes one small cluster through its life in a Hetzner project,
// with lotse and kubectl, and then deletes it. `make smoke` runs it.
package main

import (
	"bufio"
	"context"
	"crypto/rand"
	"errors"
	"flag"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"

	"github.com/lotse-k8s/lotse/env"
	"github.com/lotse-k8s/lotse/rest"
)

type options struct {
	program, serverType, location string
	yes, noTraffic                bool
}

// check is one run.
type check struct {
	options
	name string
	// dir holds the recovery key and the kubeconfig, so that the user's own stay as they are.
	dir   string
	web   *http.Client
	api   *hcloud.Client
	began time.Time
	// volume is the name that the claim's volume has or will have.
	volume string
	// firstPod is the pod that wrote the page on the volume.
	firstPod string
}

func main() {
	var o options
	flag.StringVar(&o.program, "lotse", "bin/lotse", "the lotse binary to check")
	flag.StringVar(&o.serverType, "type", "cx23", "the server type")
	flag.StringVar(&o.location, "location", "fsn1", "the location")
	flag.BoolVar(&o.yes, "yes", false, "do not ask")
	flag.BoolVar(&o.noTraffic, "no-traffic", false, "do not fetch the pod's page; for the sandbox, whose pods run nothing")
	flag.Parse()
	if flag.NArg() > 0 {
		flag.Usage()
		os.Exit(2)
	}
	os.Exit(run(o))
}

func run(o options) int {
	// These stay caught to the end, so that no second Ctrl-C, closed terminal or broken pipe stops the deletion.
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	defer stop()
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)

	c, err := newCheck(o)
	if err != nil {
		say("smoke: %v", err)
		return 2
	}
	defer os.RemoveAll(c.dir)
	if err := c.run(ctx); err != nil {
		say("\nsmoke: %v", err)
		return 1
	}
	fmt.Printf("Passed in %s.\n", c.elapsed())
	return 0
}

func newCheck(o options) (*check, error) {
	settings, err := env.Read(os.Getenv)
	if err != nil {
		return nil, err
	}
	token, err := settings.Token()
	if err != nil {
		return nil, err
	}
	for _, program := range []string{o.program, "kubectl"} {
		if _, err := exec.LookPath(program); err != nil {
			return nil, fmt.Errorf("the check needs %s: %w", program, err)
		}
	}
	web := rest.NewClient(rest.NewTransport(settings.Proxy, settings.ExtraCA), rest.Options{})
	dir, err := os.MkdirTemp("", "lotse-smoke-")
	return &check{
		options: o, name: "smoke-" + strings.ToLower(rand.Text()[:6]), dir: dir, web: web,
		api: hcloud.NewClient(hcloud.WithEndpoint(settings.Endpoint), hcloud.WithToken(token.Reveal()), hcloud.WithHTTPClient(web)),
	}, err
}

func (c *check) run(ctx context.Context) error {
	before, err := inventory(ctx, c.api)
	if err != nil {
		return err
	}
	if err := c.offer(ctx); err != nil {
		return err
	}
	c.began = time.Now()
	err = c.play(ctx)
	if ctx.Err() != nil {
		err = errors.New("interrupted")
	} else if err != nil {
		c.showEvidence(ctx)
	}
	return errors.Join(err, c.cleanUp(context.WithoutCancel(ctx), before))
}

// offer says what the run costs, and returns nil if the user agrees.
func (c *check) offer(ctx context.Context) error {
	prices, err := readPrices(ctx, c.api)
	if err != nil {
		return fmt.Errorf("read the prices: %w", err)
	}
	cost, err := hourlyCost(prices, c.serverType, c.location)
	if err != nil {
		return err
	}
	say("This creates the cluster %s in %s, and deletes it again. It buys %d %s servers, %d load balancers and a volume of %d GB.",
		c.name, c.location, servers, c.serverType, balancers, volumeGB)
	say("Hetzner bills each started hour: about %.2f %s with VAT, if it takes less than one.", cost, prices.Currency)
	if c.yes {
		return nil
	}
	fmt.Fprint(os.Stderr, "Go on? [y/N] ")
	answers := make(chan string, 1)
	go func() {
		line, _ := bufio.NewReader(os.Stdin).ReadString('\n')
		answers <- strings.ToLower(strings.TrimSpace(line))
	}()
	select {
	case answer := <-answers:
		if answer == "y" || answer == "yes" {
			return nil
		}
	case <-ctx.Done():
	}
	return errors.New("nothing was bought. Answer y, or run make smoke SMOKE_FLAGS=-yes")
}

func (c *check) elapsed() time.Duration { return time.Since(c.began).Round(time.Second) }

func (c *check) path(name string) string { return filepath.Join(c.dir, name) }

func say(format string, args ...any) { fmt.Fprintf(os.Stderr, format+"\n", args...) }
