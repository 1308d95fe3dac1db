package cloud

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/hetznercloud/hcloud-go/v2/hcloud/schema"
)

// catalog is what is on sale. The sizes are Hetzner's; the prices are made up.
type catalog struct {
	serverTypes   []*serverType
	images        []*image
	balancerTypes []*schema.LoadBalancerType
}

// removed hides a field that the client library still has and the API no longer sends.
type removed *struct{}

type serverType struct {
	schema.ServerType
	Deprecated      removed `json:"deprecated,omitempty"`
	IncludedTraffic removed `json:"included_traffic,omitempty"`
}

type image struct {
	schema.Image
	Deprecated removed `json:"deprecated,omitempty"`
}

var locations = []*schema.Location{
	{ID: 1, Name: "fsn1", Description: "Falkenstein 1", Country: "DE", City: "Falkenstein", NetworkZone: "eu-central"},
	{ID: 2, Name: "nbg1", Description: "Nuremberg 1", Country: "DE", City: "Nuremberg", NetworkZone: "eu-central"},
	{ID: 3, Name: "hel1", Description: "Helsinki 1", Country: "FI", City: "Helsinki", NetworkZone: "eu-central"},
	{ID: 4, Name: "ash", Description: "Ashburn, VA", Country: "US", City: "Ashburn, VA", NetworkZone: "us-east"},
	{ID: 5, Name: "hil", Description: "Hillsboro, OR", Country: "US", City: "Hillsboro, OR", NetworkZone: "us-west"},
	{ID: 6, Name: "sin", Description: "Singapore", Country: "SG", City: "Singapore", NetworkZone: "ap-southeast"},
}

var (
	europe          = locations[:3]
	europeAndUS     = locations[:5]
	endOf2025       = time.Date(2025, time.December, 31, 23, 59, 59, 0, time.UTC)
	retiredSince    = retirement(endOf2025)
	retiredInEurope = []string{"cx22", "cpx11", "cpx21", "cpx31", "cpx41"}
)

var offers = []struct {
	name                string
	cores, memory, disk int
	monthly             float64
	soldIn              []*schema.Location
}{
	{"cx22", 2, 4, 40, 4, europe},
	{"cx23", 2, 4, 40, 5, europe}, {"cx33", 4, 8, 80, 8, europe}, {"cx43", 8, 16, 160, 15, europe}, {"cx53", 16, 32, 320, 28, europe},
	{"cax11", 2, 4, 40, 6, europe}, {"cax21", 4, 8, 80, 10, europe}, {"cax31", 8, 16, 160, 20, europe}, {"cax41", 16, 32, 320, 40, europe},
	{"cpx12", 1, 2, 40, 11, europe}, {"cpx22", 2, 4, 80, 20, europe}, {"cpx32", 4, 8, 160, 35, europe},
	{"cpx42", 8, 16, 320, 70, europe}, {"cpx52", 12, 24, 480, 100, europe}, {"cpx62", 16, 32, 640, 130, europe},
	{"cpx11", 2, 2, 40, 17, europeAndUS}, {"cpx21", 3, 4, 80, 32, europeAndUS}, {"cpx31", 4, 8, 160, 62, europeAndUS}, {"cpx41", 8, 16, 240, 120, europeAndUS},
	{"ccx13", 2, 8, 80, 43, locations}, {"ccx23", 4, 16, 160, 86, locations}, {"ccx33", 8, 32, 240, 138, locations},
	{"ccx43", 16, 64, 360, 276, locations}, {"ccx53", 32, 128, 600, 533, locations}, {"ccx63", 48, 192, 960, 853, locations},
}

func newCatalog() catalog {
	return catalog{serverTypes: newServerTypes(), images: newImages(), balancerTypes: newBalancerTypes()}
}

func newServerTypes() (types []*serverType) {
	for i, offer := range offers {
		t := &serverType{ServerType: schema.ServerType{
			ID: int64(101 + i), Name: offer.name, Description: strings.ToUpper(offer.name), Category: "shared",
			Cores: offer.cores, Memory: float32(offer.memory), Disk: offer.disk,
			StorageType: "local", CPUType: "shared", Architecture: "x86", Prices: pricesIn(offer.soldIn, offer.monthly),
		}}
		switch offer.name[:3] {
		case "cax":
			t.Architecture = "arm"
		case "ccx":
			t.CPUType, t.Category = "dedicated", "dedicated"
		}
		for _, l := range offer.soldIn {
			// The real flag does not predict an order. Here it is false in hel1, and stays true when stock runs out.
			sale := schema.ServerTypeLocation{ID: l.ID, Name: l.Name, Available: l.Name != "hel1"}
			if slices.Contains(retiredInEurope, offer.name) && slices.Contains(europe, l) {
				sale.Available, sale.Deprecation = false, retiredSince
			}
			t.Locations = append(t.Locations, sale)
		}
		types = append(types, t)
	}
	return types
}

func newImages() (images []*image) {
	names := []string{"ubuntu-24.04", "ubuntu-26.04", "ubuntu-22.04", "ubuntu-20.04", "debian-13", "debian-12", "debian-11",
		"rocky-9", "rocky-10", "alma-9", "alma-10", "fedora-43", "opensuse-16"}
	for _, name := range names {
		flavor, version, _ := strings.Cut(name, "-")
		for _, architecture := range []string{"x86", "arm"} {
			im := &image{Image: schema.Image{
				ID: int64(161547269 + len(images)), Name: &name, Description: name, Type: "system", Status: "available",
				OSFlavor: flavor, OSVersion: &version, Architecture: architecture,
				DiskSize: 5, Created: &endOf2025, RapidDeploy: true, Labels: map[string]string{},
			}}
			if name == "ubuntu-20.04" || name == "debian-11" {
				im.Deprecation = retiredSince
			}
			images = append(images, im)
		}
	}
	return images
}

func newBalancerTypes() (types []*schema.LoadBalancerType) {
	for i, size := range []int{1, 3, 6} {
		name := fmt.Sprintf("lb%d1", i+1)
		types = append(types, &schema.LoadBalancerType{
			ID: int64(i + 1), Name: name, Description: strings.ToUpper(name),
			MaxTargets: 25 * size, MaxServices: 5 * size, MaxConnections: 10000 << i, MaxAssignedCertificates: 10 * size,
			Prices: convert(pricesIn(locations, 7.5*float64(size)), func(p schema.PricingServerTypePrice) schema.PricingLoadBalancerTypePrice {
				return schema.PricingLoadBalancerTypePrice(p)
			}),
		})
	}
	return types
}

func retirement(last time.Time) *schema.DeprecationInfo {
	return &schema.DeprecationInfo{Announced: last.AddDate(0, -3, 0), UnavailableAfter: last}
}

func isRetired(d *schema.DeprecationInfo) bool {
	return d != nil && time.Now().After(d.UnavailableAfter)
}

// checkSoldIn gives the one invalid_input that is not the caller's fault.
func (t *serverType) checkSoldIn(location string) error {
	i := slices.IndexFunc(t.Locations, func(l schema.ServerTypeLocation) bool { return l.Name == location })
	if i < 0 || isRetired(t.Locations[i].Deprecation) {
		return errUnsupportedLocation
	}
	return nil
}

var errUnsupportedLocation = &apiError{
	status: 422, Code: "invalid_input", Message: "unsupported location for server type",
	Details: &errorDetails{Fields: []namedDetail{{Name: "location", Messages: []string{"unsupported location for server type"}}}},
}

// lookUp finds an entry of the catalog for the field of an order.
func lookUp[T any](field string, entries []*T, key func(*T) schema.IDOrName, wanted schema.IDOrName) (*T, error) {
	for _, entry := range entries {
		if has := key(entry); has.ID == wanted.ID || has.Name == wanted.Name {
			return entry, nil
		}
	}
	return nil, invalid(field, "%s not found", strings.ReplaceAll(field, "_", " "))
}

func locationKey(l *schema.Location) schema.IDOrName { return schema.IDOrName{ID: l.ID, Name: l.Name} }
func serverTypeKey(t *serverType) schema.IDOrName    { return schema.IDOrName{ID: t.ID, Name: t.Name} }
func imageKey(im *image) schema.IDOrName             { return schema.IDOrName{ID: im.ID, Name: *im.Name} }

func balancerTypeKey(t *schema.LoadBalancerType) schema.IDOrName {
	return schema.IDOrName{ID: t.ID, Name: t.Name}
}

// locationCalled takes a name, or an id as text.
func locationCalled(text string) (*schema.Location, error) {
	wanted := schema.IDOrName{Name: text}
	_, _ = fmt.Sscan(text, &wanted.ID) // a name leaves the id at zero
	return lookUp("location", locations, locationKey, wanted)
}

func (c *Cloud) routeCatalog(r router) {
	routeEntries(r, "location", locations, locationKey, nil)
	routeEntries(r, "server_type", c.catalog.serverTypes, serverTypeKey, nil)
	routeEntries(r, "load_balancer_type", c.catalog.balancerTypes, balancerTypeKey, nil)
	routeEntries(r, "image", c.catalog.images, imageKey, func(im *image, q call) bool {
		return q.allows("architecture", im.Architecture) && q.allows("type", im.Type) && q.allows("status", im.Status) &&
			!q.query.Has("label_selector") && (im.Deprecation == nil || q.query.Get("include_deprecated") == "true")
	})
	r.ok("GET /pricing", c.getPricing)
}

func routeEntries[T any](r router, noun string, entries []*T, key func(*T) schema.IDOrName, accepts func(*T, call) bool) {
	r.ok("GET /"+noun+"s", func(q call) (envelope, error) {
		return page(q, noun+"s", asIs, filter(entries, func(entry *T) bool {
			return q.allows("name", key(entry).Name) && (accepts == nil || accepts(entry, q))
		}))
	})
	r.ok("GET /"+noun+"s/{id}", func(q call) (envelope, error) {
		entry, err := lookUp(noun, entries, key, schema.IDOrName{ID: q.pathID()})
		if err != nil {
			return nil, notFound(noun)
		}
		return envelope{noun: entry}, nil
	})
}
