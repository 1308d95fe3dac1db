package cloud_test

import (
	"fmt"
	"math"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lotse-k8s/lotse/internal/sandbox/cloud"
	"github.com/lotse-k8s/lotse/internal/sandbox/machine"
)

const publicKey = "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIAECAwQFBgcICQoLDA0ODxAREhMUFRYXGBkaGxwdHh8g"

func (p *project) orderInNetwork(name string, network int64) hcloud.ServerCreateResult {
	created, _, err := p.Client.Server.Create(p.ctx, hcloud.ServerCreateOpts{
		Name: name, ServerType: &hcloud.ServerType{Name: "cax11"}, Image: &hcloud.Image{Name: "ubuntu-24.04"},
		Networks: []*hcloud.Network{{ID: network}}, UserData: "#cloud-config",
	})
	require.NoError(p.t, err)
	return created
}

func TestAnOrderBecomesAServerOnlyLater(t *testing.T) {
	inProject(t, func(t *testing.T, p *project) {
		network, ordered := p.buyNetwork(), time.Now()
		created := p.orderInNetwork("a", network)
		id := created.Server.ID
		assert.Greater(t, id, int64(math.MaxUint32))
		assert.Empty(t, created.Server.PrivateNet)
		assert.NotEmpty(t, created.RootPassword, "there is no SSH key")
		assert.Len(t, created.NextActions, 2)
		assert.Equal(t, "423 locked", p.send(at("DELETE /servers/%d", id), ""))

		var statuses []hcloud.ServerStatus
		for _, tenths := range []time.Duration{1, 13, 19, 21} {
			time.Sleep(time.Until(ordered.Add(tenths * actionTime / 20)))
			statuses = append(statuses, p.server(id).Status)
		}
		assert.Equal(t, []hcloud.ServerStatus{"initializing", "off", "starting", "running"}, statuses)
		require.NoError(t, p.Action.WaitFor(p.ctx, append(created.NextActions, created.Action)...))

		m, _ := p.machines.running(id)
		assert.Equal(t, "#cloud-config", m.UserData)
		assert.Equal(t, p.server(id).PrivateNet[0].IP.String(), m.PrivateIP.String())
		assert.Equal(t, 3*actionTime, m.ReadyAt.Sub(ordered))
		assert.Equal(t, hcloud.ArchitectureARM, p.server(id).Image.Architecture)
	})
}

func TestOrdersThatAreRefused(t *testing.T) {
	inProject(t, func(t *testing.T, p *project) {
		p.buyServer("taken", "")
		network := p.buyNetwork()
		for fields, want := range map[string]string{
			`"name":"taken"`:                                      "409 uniqueness_error",
			`"name":"under_score"`:                                "422 invalid_input",
			`"server_type":"cx99"`:                                "422 invalid_input",
			`"server_type":"cx22"`:                                "422 invalid_input",
			`"location":"ash"`:                                    "422 invalid_input",
			`"image":"debian-11"`:                                 "422 invalid_input",
			`"image":161547270`:                                   "422 invalid_input",
			`"ssh_keys":[0]`:                                      "422 invalid_input",
			`"labels":{"v":"v1.36.4+k3s1"}`:                       "422 invalid_input",
			`"labels":{"hetzner.cloud/x":"y"}`:                    "422 invalid_input",
			`"public_net":{"enable_ipv4":false}`:                  "422 invalid_input",
			`"datacenter":"fsn1-dc14"`:                            "400 json_error",
			`"networks":[1]`:                                      "404 not_found",
			`"name":"` + strings.Repeat("a", 64) + `"`:            "422 invalid_input",
			`"user_data":"` + strings.Repeat("a", 32<<10+1) + `"`: "422 invalid_input",
			fmt.Sprintf(`"server_type":"ccx13","location":"ash","networks":[%d]`, network): "422 no_subnet_available",
		} {
			assert.Equal(t, want, p.send("POST /servers", "%s", order("new", fields)), "%.60s", fields)
		}
		all, err := p.Client.Server.All(p.ctx)
		require.NoError(t, err)
		assert.Len(t, all, 1)
		p.buyServer("old-type-in-the-us", `"server_type":"cpx11","location":"4"`)
	})
}

func TestADeletedServerHoldsItsNameAndQuotaUntilItIsGone(t *testing.T) {
	inProject(t, func(t *testing.T, p *project) {
		p.fault(cloud.Fault{Kind: cloud.ServerLimit, Limit: 1})
		a := p.buyServer("a", "")
		assert.Equal(t, "200", p.send(at("DELETE /servers/%d", a.ID), ""))
		assert.Equal(t, hcloud.ServerStatusDeleting, p.server(a.ID).Status)
		assert.Equal(t, "409 uniqueness_error", p.send("POST /servers", "%s", order("a", "")))
		assert.Equal(t, "403 resource_limit_exceeded", p.send("POST /servers", "%s", order("b", "")))
		settle()
		assert.Nil(t, p.server(a.ID))
		assert.Empty(t, p.machines.on)
		assert.Equal(t, a.PublicNet.IPv4.IP, p.buyServer("b", "").PublicNet.IPv4.IP, "a freed address is handed out again")
	})
}

func TestAFailedFollowUpLeavesTheServerOffAndBilled(t *testing.T) {
	for _, command := range []string{"create_server", "attach_to_network", "start_server"} {
		inProject(t, func(t *testing.T, p *project) {
			network := p.buyNetwork()
			p.fault(cloud.Fault{Kind: cloud.FailedAction, Command: command, Count: 1})
			created := p.orderInNetwork("a", network)
			settle()
			require.ErrorAs(t, p.Action.WaitFor(p.ctx, append(created.NextActions, created.Action)...), new(hcloud.ActionError))
			assert.Equal(t, hcloud.ServerStatusOff, p.server(created.Server.ID).Status)
			p.do(at("DELETE /servers/%d", created.Server.ID), "")
			assert.Equal(t, hcloud.ServerStatusRunning, p.buyServer("b", `"networks":[%d]`, network).Status)
		})
	}
}

func TestDestroyingANewServerCancelsItsActions(t *testing.T) {
	inProject(t, func(t *testing.T, p *project) {
		created := p.orderInNetwork("a", p.buyNetwork())
		p.fault(cloud.Fault{Kind: cloud.Destroy, Server: "a"})
		settle()
		action, _, err := p.Action.GetByID(p.ctx, created.Action.ID)
		require.NoError(t, err)
		assert.Equal(t, "canceled", action.ErrorCode)
		assert.Empty(t, p.machines.on)
	})
}

func TestStockAndRetirement(t *testing.T) {
	inProject(t, func(t *testing.T, p *project) {
		p.fault(cloud.Fault{Kind: cloud.SoldOut, Location: "fsn1", ServerType: "cx23"})
		assert.Equal(t, "412 resource_unavailable", p.send("POST /servers", "%s", order("a", "")))
		p.buyServer("b", `"location":"hel1"`)
		p.buyServer("c", `"server_type":"cx33"`)
		p.Clear(cloud.SoldOut)
		p.fault(cloud.Fault{Kind: cloud.RetireType, ServerType: "cx23", In: time.Hour})
		assert.True(t, p.buyServer("a", "").ServerType.Locations[0].IsDeprecated())
		time.Sleep(time.Hour)
		assert.Equal(t, "422 invalid_input", p.send("POST /servers", "%s", order("d", "")))
		assert.Len(t, p.requests.Containing("unsupported location for server type"), 1)
	})
}

func TestPower(t *testing.T) {
	inProject(t, func(t *testing.T, p *project) {
		id := p.buyServer("a", "").ID
		state := func() string {
			_, on := p.machines.running(id)
			return fmt.Sprint(p.server(id).Status, " ", on)
		}
		after := func(action string) string {
			p.do(at("POST /servers/%d/actions/", id)+action, "")
			return state()
		}
		assert.Equal(t, "off false", after("poweroff"))
		assert.Equal(t, "running true", after("poweron"))
		assert.Equal(t, "off false", after("shutdown"))
		assert.Equal(t, "running true", after("poweron"))

		p.fault(cloud.Fault{Kind: cloud.Hang, Server: "a"})
		assert.Equal(t, "running false", after("shutdown"))
		assert.Equal(t, "running false", after("reboot"))
		assert.Equal(t, "running true", after("reset"))
		p.fault(cloud.Fault{Kind: cloud.PowerOff, Server: "a"})
		assert.Equal(t, "off false", state())
		p.fault(cloud.Fault{Kind: cloud.Dead, Server: "a"})
		assert.Equal(t, "running false", after("poweron"))
		assert.Equal(t, "running false", after("reset"))
		p.fault(cloud.Fault{Kind: cloud.Destroy, Server: "a"})
		assert.Nil(t, p.server(id))
	})
}

func TestBirthDefectsStrikeTheServersThatTheyName(t *testing.T) {
	inProject(t, func(t *testing.T, p *project) {
		p.fault(cloud.Fault{Kind: cloud.NeverJoins, Server: "web-*", Count: 1})
		var defects []machine.BootFault
		for _, name := range []string{"api-1", "web-1", "web-2"} {
			m, _ := p.machines.running(p.buyServer(name, "").ID)
			defects = append(defects, m.Fault)
		}
		assert.Equal(t, []machine.BootFault{"", machine.NeverJoins, ""}, defects)

		p.fault(cloud.Fault{Kind: cloud.Stuck})
		stuck := p.buyServer("stuck", "")
		assert.Equal(t, hcloud.ServerStatusInitializing, stuck.Status)
		p.do(at("DELETE /servers/%d", stuck.ID), "")
		assert.Nil(t, p.server(stuck.ID))
	})
}

func TestProtection(t *testing.T) {
	inProject(t, func(t *testing.T, p *project) {
		id := p.buyServer("a", "").ID
		protect := at("POST /servers/%d/actions/change_protection", id)
		assert.Equal(t, "422 invalid_input", p.send(protect, `{"delete":true}`))
		p.do(protect, `{"delete":true,"rebuild":true}`)
		assert.Equal(t, "423 protected", p.send(at("DELETE /servers/%d", id), ""))
		p.do(protect, `{"delete":false,"rebuild":false}`)
		p.do(at("DELETE /servers/%d", id), "")
	})
}

func TestSSHKeysAreUniqueByNameAndFingerprint(t *testing.T) {
	inProject(t, func(t *testing.T, p *project) {
		id := p.buy("ssh_key", `{"name":"a","public_key":%q}`, publicKey)
		assert.Equal(t, "409 uniqueness_error", p.send("POST /ssh_keys", `{"name":"b","public_key":"%s comment"}`, publicKey))
		assert.Equal(t, "422 invalid_input", p.send("POST /ssh_keys", `{"name":"b","public_key":"no key"}`))
		other, _, err := p.SSHKey.GetByFingerprint(p.ctx, "00:11")
		require.NoError(t, err)
		assert.Nil(t, other)
		m, _ := p.machines.running(p.buyServer("s", `"ssh_keys":[%d]`, id).ID)
		assert.Equal(t, []string{publicKey}, m.AuthorizedKeys)
		assert.Len(t, p.requests.Containing(`"root_password":null`), 1)
	})
}

func TestGroupsAndNetworksFillUp(t *testing.T) {
	inProject(t, func(t *testing.T, p *project) {
		for field, want := range map[string]struct {
			room    int
			refusal string
		}{
			at(`"placement_group":%d`, p.buy("placement_group", `{"name":"g","type":"spread"}`)): {10, "422 placement_group_member_limit_reached"},
			at(`"networks":[%d]`, p.buyNetwork()):                                                {100, "403 resource_limit_exceeded"},
		} {
			var last *hcloud.Server
			for i := range want.room {
				last = p.buyServer(fmt.Sprint("s", want.room, "-", i), "%s", field)
			}
			assert.Equal(t, want.refusal, p.send("POST /servers", "%s", order("more", field)))
			p.do(at("DELETE /servers/%d", last.ID), "")
			p.buyServer(last.Name, "%s", field)
		}
	})
}

func TestVolumesStayInTheirLocationAndOutliveTheirServer(t *testing.T) {
	inProject(t, func(t *testing.T, p *project) {
		assert.Equal(t, "422 invalid_input", p.send("POST /volumes", `{"name":"v","size":9,"location":"fsn1"}`))
		volume := p.buy("volume", `{"name":"v","size":10,"location":"fsn1"}`)
		near, far := p.buyServer("near", ""), p.buyServer("far", `"location":"hel1"`)
		attach := at("POST /volumes/%d/actions/attach", volume)
		assert.Equal(t, "422 invalid_input", p.send(attach, `{"server":%d}`, far.ID))
		p.do(attach, `{"server":%d}`, near.ID)
		assert.Len(t, p.server(near.ID).Volumes, 1)
		assert.Equal(t, "423 locked", p.send(at("DELETE /volumes/%d", volume), ""))
		p.do(at("DELETE /servers/%d", near.ID), "")
		assert.Equal(t, "204", p.send(at("DELETE /volumes/%d", volume), ""))
	})
}

func BenchmarkListAThousandServers(b *testing.B) {
	p := newProject(b, cloud.Config{ActionTime: time.Nanosecond})
	for i := range 1000 {
		require.Equal(b, "201", p.send("POST /servers", "%s", order(fmt.Sprint("s", i), `"labels":{"a":"b"}`)))
	}
	for b.Loop() {
		for page := 1; page <= 20; page++ {
			request := httptest.NewRequest(http.MethodGet, fmt.Sprint("/v1/servers?label_selector=a&per_page=50&page=", page), nil)
			request.Header.Set("Authorization", "Bearer console")
			p.ServeHTTP(httptest.NewRecorder(), request)
		}
	}
}
