//go:build e2e

package e2e

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/lotse-k8s/lotse/internal/sandbox"
	"github.com/lotse-k8s/lotse/internal/sandbox/cloud"
)

// strangersToken is valid, but for an account that has nothing.
const strangersToken = "a-strangers-ocean-token"

// ocean is a mock of as much of DigitalOcean's API as its driver uses. Its droplets are light servers.
type ocean struct {
	*httptest.Server
	t       *testing.T
	sandbox *sandbox.Sandbox

	mu       sync.Mutex
	token    string
	lastID   int
	keys     map[int]string
	droplets map[int]*droplet
	actions  []string // each as "reboot prod-far-1"
}

type droplet struct {
	cloud.Outsider
	size string
	// locked makes its deletion fail.
	locked bool
}

// oceanAnswer is a status, and a body in JSON.
type oceanAnswer func(*http.Request) (int, string)

func startOcean(t *testing.T, s *sandbox.Sandbox, token string) *ocean {
	o := &ocean{t: t, sandbox: s, token: token, keys: map[int]string{}, droplets: map[int]*droplet{}}
	routes := http.NewServeMux()
	for pattern, answer := range map[string]oceanAnswer{
		"GET /v2/regions":                func(*http.Request) (int, string) { return http.StatusOK, `{"regions": [{"slug": "ams3"}]}` },
		"POST /v2/account/keys":          o.addKey,
		"DELETE /v2/account/keys/{id}":   o.deleteKey,
		"POST /v2/droplets":              o.create,
		"GET /v2/droplets/{id}":          o.one(o.show),
		"DELETE /v2/droplets/{id}":       o.one(o.delete),
		"POST /v2/droplets/{id}/actions": o.one(o.act),
	} {
		routes.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
			o.mu.Lock()
			defer o.mu.Unlock()
			status, body := oceanError(http.StatusUnauthorized, "Unable to authenticate you")
			switch r.Header.Get("Authorization") {
			case "Bearer " + o.token:
				status, body = answer(r)
			case "Bearer " + strangersToken:
				status, body = oceanError(http.StatusNotFound, "The resource you were accessing could not be found.")
			}
			w.WriteHeader(status)
			fmt.Fprint(w, body)
		})
	}
	o.Server = httptest.NewServer(routes)
	t.Cleanup(o.Close)
	return o
}

func oceanError(status int, message string) (int, string) {
	return status, fmt.Sprintf(`{"message": %q}`, message)
}

func (o *ocean) read(r *http.Request, body any) {
	assert.NoError(o.t, json.NewDecoder(r.Body).Decode(body))
}

func (o *ocean) addKey(r *http.Request) (int, string) {
	var key struct {
		Public string `json:"public_key"`
	}
	o.read(r, &key)
	o.lastID++
	o.keys[o.lastID] = key.Public
	return http.StatusCreated, fmt.Sprintf(`{"ssh_key": {"id": %d}}`, o.lastID)
}

func (o *ocean) deleteKey(r *http.Request) (int, string) {
	id, _ := strconv.Atoi(r.PathValue("id"))
	if o.keys[id] == "" {
		return oceanError(http.StatusNotFound, "The resource you were accessing could not be found.")
	}
	delete(o.keys, id)
	return http.StatusNoContent, ""
}

func (o *ocean) create(r *http.Request) (int, string) {
	var order struct {
		Name, Size string
		Keys       []int  `json:"ssh_keys"`
		UserData   string `json:"user_data"`
	}
	if o.read(r, &order); !slices.Contains([]string{"s-1vcpu-1gb", "s-2vcpu-4gb"}, order.Size) {
		return oceanError(http.StatusUnprocessableEntity, "You specified an invalid size for Droplet creation.")
	}
	d := &droplet{size: order.Size, Outsider: cloud.Outsider{Name: order.Name, UserData: order.UserData, On: true}}
	for _, id := range order.Keys {
		d.AuthorizedKeys = append(d.AuthorizedKeys, o.keys[id])
	}
	o.put(d)
	o.lastID++
	o.droplets[o.lastID] = d
	return http.StatusAccepted, fmt.Sprintf(`{"droplet": {"id": %d, "status": "new"}}`, o.lastID)
}

func (o *ocean) one(answer func(*http.Request, int, *droplet) (int, string)) oceanAnswer {
	return func(r *http.Request) (int, string) {
		id, _ := strconv.Atoi(r.PathValue("id"))
		if o.droplets[id] == nil {
			return oceanError(http.StatusNotFound, "The resource you were accessing could not be found.")
		}
		return answer(r, id, o.droplets[id])
	}
}

func (*ocean) show(_ *http.Request, id int, d *droplet) (int, string) {
	return http.StatusOK, fmt.Sprintf(`{"droplet": {"id": %d, "status": %q, "networks": {"v4": [{"type": "public", "ip_address": "%s"}]}}}`,
		id, map[bool]string{true: "active", false: "off"}[d.On], d.PublicIP)
}

func (o *ocean) delete(_ *http.Request, id int, d *droplet) (int, string) {
	if d.locked {
		return oceanError(http.StatusUnprocessableEntity, "Droplet is locked.")
	}
	d.Destroyed = true
	o.put(d)
	delete(o.droplets, id)
	return http.StatusNoContent, ""
}

func (o *ocean) act(r *http.Request, _ int, d *droplet) (int, string) {
	var action struct{ Type string }
	o.read(r, &action)
	o.actions = append(o.actions, action.Type+" "+d.Name)
	for _, d.On = range map[string][]bool{"power_on": {true}, "power_off": {false}, "reboot": {false, true}}[action.Type] {
		o.put(d)
	}
	return http.StatusCreated, `{"action": {"id": 1}}`
}

// put brings a droplet's server into its state.
func (o *ocean) put(d *droplet) {
	body, _ := json.Marshal(d.Outsider)
	request, _ := http.NewRequestWithContext(o.t.Context(), http.MethodPost, o.sandbox.ConsoleURL+sandbox.OutsiderPath, bytes.NewReader(body))
	request.Header.Set("Authorization", "Bearer "+o.sandbox.ConsoleToken)
	if response, err := http.DefaultClient.Do(request); assert.NoError(o.t, err) {
		defer response.Body.Close()
		assert.NoError(o.t, json.NewDecoder(response.Body).Decode(&d.Outsider), response.Status)
	}
}

// console acts on a droplet behind the driver's back.
func (o *ocean) console(name string, act func(id int, d *droplet)) {
	o.mu.Lock()
	defer o.mu.Unlock()
	for id, d := range o.droplets {
		if d.Name == name {
			act(id, d)
			return
		}
	}
	o.t.Errorf("there is no droplet %s", name)
}

// bill lists the droplets with their sizes, and counts the keys.
func (o *ocean) bill() string {
	o.mu.Lock()
	defer o.mu.Unlock()
	var items []string
	for d := range maps.Values(o.droplets) {
		items = append(items, d.Name+":"+d.size)
	}
	slices.Sort(items)
	return fmt.Sprint(items, " ", len(o.keys), " keys")
}
