package cloud_test

import (
	"fmt"
	"net"
	"net/netip"
	"testing"
	"time"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lotse-k8s/lotse/internal/sandbox/cloud"
)

var operator netip.Addr

func sshFrom(source string) string {
	return fmt.Sprintf(`"rules":[{"direction":"in","protocol":"tcp","port":"22","source_ips":[%q]}]`, source)
}

const onWeb = `[{"type":"label_selector","label_selector":{"selector":"role=web"}}]`

func TestNetworkRanges(t *testing.T) {
	inProject(t, func(t *testing.T, p *project) {
		for _, ipRange := range []string{"8.8.0.0/16", "10.0.0.0/25", "10.0.0.1/16", "10.0.0.0/7", "fd00::/8"} {
			assert.Equal(t, "422 invalid_input", p.send("POST /networks", `{"name":"n","ip_range":%q}`, ipRange), ipRange)
		}
		id := p.buy("network", `{"name":"n","ip_range":"10.0.0.0/16"}`)
		add := func(ipRange, zone string) string {
			return p.send(at("POST /networks/%d/actions/add_subnet", id), `{"type":"cloud","ip_range":%q,"network_zone":%q}`, ipRange, zone)
		}
		assert.Equal(t, "201", add("10.0.1.0/30", "eu-central"))
		assert.Equal(t, "409 conflict", add("10.0.2.0/24", "eu-central"))
		settle()
		assert.Equal(t, "422 invalid_input", add("10.0.1.0/24", "eu-central"))
		assert.Equal(t, "422 invalid_input", add("10.1.0.0/24", "eu-central"))
		assert.Equal(t, "422 invalid_input", add("10.0.2.0/24", "us-east"))

		a, b := p.buyServer("a", ""), p.buyServer("b", "")
		p.do(at("POST /servers/%d/actions/attach_to_network", a.ID), `{"network":%d}`, id)
		assert.Equal(t, "422 server_already_attached", p.send(at("POST /servers/%d/actions/attach_to_network", a.ID), `{"network":%d}`, id))
		assert.Equal(t, "422 no_subnet_available", p.send(at("POST /servers/%d/actions/attach_to_network", b.ID), `{"network":%d}`, id))
		assert.Len(t, p.server(a.ID).PrivateNet, 1)
		p.do(at("DELETE /networks/%d", id), "")
		assert.Empty(t, p.server(a.ID).PrivateNet)
	})
}

func TestFirewallsFilterOnlyThePublicInterface(t *testing.T) {
	inProject(t, func(t *testing.T, p *project) {
		network := p.buyNetwork()
		web, other := p.buyServer("web", `"labels":{"role":"web"},"networks":[%d]`, network), p.buyServer("other", `"networks":[%d]`, network)
		public, neighbour := web.PublicNet.IPv4.IP, addressOf(other.PublicNet.IPv4.IP)
		assert.Equal(t, "web", p.reach(operator, public, 6443))

		p.buy("firewall", `{"name":"f",%s,"apply_to":%s}`, sshFrom(cloud.OperatorAddress.String()+"/32"), onWeb)
		assert.Equal(t, "web", p.reach(operator, public, 22))
		assert.Equal(t, "timeout", p.reach(operator, public, 6443))
		assert.Equal(t, "timeout", p.reach(neighbour, public, 22))
		assert.Equal(t, "web", p.reach(neighbour, web.PrivateNet[0].IP, 6443))
		assert.Equal(t, cloud.ErrOutside.Error(), p.reach(operator, web.PrivateNet[0].IP, 22))

		p.fault(cloud.Fault{Kind: cloud.MoveOperator, Address: cloud.OperatorAddress.Next()})
		assert.Equal(t, "timeout", p.reach(operator, public, 22))

		assert.Equal(t, "other", p.reach(addressOf(public), other.PublicNet.IPv4.IP, 80))
		p.buy("firewall", `{"name":"out","rules":[{"direction":"out","protocol":"tcp","port":"443","destination_ips":["0.0.0.0/0"]}],"apply_to":%s}`, onWeb)
		assert.Equal(t, "timeout", p.reach(addressOf(public), other.PublicNet.IPv4.IP, 80))
	})
}

func TestASelectorsFirewallComesOnlyAfterTheBoot(t *testing.T) {
	inProject(t, func(t *testing.T, p *project) {
		p.buy("firewall", `{"name":"by-label","apply_to":%s}`, onWeb)
		direct := p.buy("firewall", `{"name":"direct"}`)
		p.send("POST /servers", order("web", `"labels":{"role":"web"},"firewalls":[{"firewall":%d}]`), direct)
		time.Sleep(actionTime + time.Millisecond)
		web, _, err := p.Client.Server.GetByName(p.ctx, "web")
		require.NoError(t, err)
		assert.Equal(t, hcloud.ServerStatusRunning, web.Status)
		assert.Equal(t, hcloud.FirewallStatusPending, web.PublicNet.Firewalls[0].Status)
		assert.Equal(t, hcloud.FirewallStatusApplied, web.PublicNet.Firewalls[1].Status)
		settle()
		assert.Equal(t, hcloud.FirewallStatusApplied, p.server(web.ID).PublicNet.Firewalls[0].Status)
	})
}

func TestFirewallLimitsAndRemoval(t *testing.T) {
	inProject(t, func(t *testing.T, p *project) {
		for _, rules := range []string{
			sshFrom("192.0.2.1/24"),
			`"rules":[{"direction":"in","protocol":"tcp","port":"22"}]`,
			`"rules":[{"direction":"in","protocol":"tcp","source_ips":["::/0"]}]`,
			`"rules":[{"direction":"in","protocol":"icmp","port":"1","source_ips":["::/0"]}]`,
		} {
			assert.Equal(t, "422 invalid_input", p.send("POST /firewalls", `{"name":"f",%s}`, rules), rules)
		}
		web := p.buyServer("web", `"labels":{"role":"web"}`)
		var id int64
		for i := range 5 {
			id = p.buy("firewall", `{"name":"f%d","apply_to":%s}`, i, onWeb)
		}
		assert.Equal(t, "403 resource_limit_exceeded", p.send("POST /firewalls", `{"name":"sixth","apply_to":%s}`, onWeb))
		p.do(at("POST /firewalls/%d/actions/set_rules", id), `{%s}`, sshFrom("::/0"))
		assert.Equal(t, "422 firewall_already_applied", p.send(at("POST /firewalls/%d/actions/apply_to_resources", id), `{"apply_to":%s}`, onWeb))

		remove, deleteIt := at("POST /firewalls/%d/actions/remove_from_resources", id), at("DELETE /firewalls/%d", id)
		assert.Equal(t, "422 firewall_managed_by_label_selector", p.send(remove, `{"remove_from":[{"type":"server","server":{"id":%d}}]}`, web.ID))
		p.do(at("DELETE /servers/%d", web.ID), "")
		assert.Equal(t, "422 resource_in_use", p.send(deleteIt, ""))
		assert.Equal(t, "201", p.send(remove, `{"remove_from":%s}`, onWeb))
		assert.Equal(t, "422 resource_in_use", p.send(deleteIt, ""))
		settle()
		assert.Equal(t, "204", p.send(deleteIt, ""))
	})
}

func (p *project) buyBalancer(network int64, private bool) *hcloud.LoadBalancer {
	id := p.buy("load_balancer", `{"name":"lb","load_balancer_type":"lb11","network_zone":"eu-central","network":%d,
		"targets":[{"type":"label_selector","label_selector":{"selector":"role=web"},"use_private_ip":%t}],
		"services":[{"protocol":"tcp","listen_port":443,"destination_port":6443,"proxyprotocol":false,
			"health_check":{"protocol":"tcp","port":6443,"interval":5,"timeout":1,"retries":2}}]}`, network, private)
	assert.Contains(p.t, p.requests[len(p.requests)-1].Reply, `"ipv4":{"ip":null`, "the address comes later")
	balancer, _, err := p.LoadBalancer.GetByID(p.ctx, id)
	require.NoError(p.t, err)
	return balancer
}

func TestALoadBalancerForwardsToHealthyTargets(t *testing.T) {
	inProject(t, func(t *testing.T, p *project) {
		network := p.buyNetwork()
		p.buy("firewall", `{"name":"closed","apply_to":%s}`, onWeb)
		p.buyServer("a", `"labels":{"role":"web"},"networks":[%d]`, network)
		p.buyServer("b", `"labels":{"role":"web"},"networks":[%d]`, network)
		p.buyServer("not-in-the-network", `"labels":{"role":"web"}`)
		balancer := p.buyBalancer(network, true)
		require.Len(t, balancer.Targets[0].Targets, 2)
		assert.Equal(t, hcloud.LoadBalancerTargetHealthStatusStatusHealthy, balancer.Targets[0].Targets[0].HealthStatus[0].Status)
		twice := func() []string {
			return []string{p.reach(operator, balancer.PublicNet.IPv4.IP, 443), p.reach(operator, balancer.PublicNet.IPv4.IP, 443)}
		}
		assert.ElementsMatch(t, []string{"a", "b"}, twice())

		time.Sleep(time.Second) // between two checks
		p.fault(cloud.Fault{Kind: cloud.Hang, Server: "a"})
		time.Sleep(5 * time.Second)
		assert.ElementsMatch(t, []string{"connection refused", "b"}, twice(), "one failed check is not enough")
		time.Sleep(5 * time.Second)
		assert.Equal(t, []string{"b", "b"}, twice())

		assert.Equal(t, "201", p.send(at("DELETE /load_balancers/%d", balancer.ID), ""))
		settle()
		assert.Equal(t, "timeout", p.reach(operator, balancer.PublicNet.IPv4.IP, 443))
	})
}

func TestALoadBalancersPublicTrafficMeetsTheFirewall(t *testing.T) {
	inProject(t, func(t *testing.T, p *project) {
		outsider := p.buyServer("a", `"labels":{"role":"web"}`)
		balancer := p.buyBalancer(p.buyNetwork(), false)
		assert.Equal(t, "a", p.reach(operator, balancer.PublicNet.IPv4.IP, 443))
		p.buy("firewall", `{"name":"closed","apply_to":%s}`, onWeb)
		assert.Equal(t, "connection refused", p.reach(operator, balancer.PublicNet.IPv4.IP, 443))

		act := at("POST /load_balancers/%d/actions/", balancer.ID)
		assert.Equal(t, "422 targets_without_use_private_ip", p.send(act+"disable_public_interface", ""))
		assert.Equal(t, "422 target_already_defined", p.send(act+"add_target", "%s", onWeb[1:len(onWeb)-1]))
		assert.Equal(t, "422 resolve_cloud_private_targets_error",
			p.send(act+"add_target", `{"type":"server","server":{"id":%d},"use_private_ip":true}`, outsider.ID))
		service := `{"protocol":"tcp","listen_port":%d,"destination_port":1,"proxyprotocol":false,
			"health_check":{"protocol":"tcp","port":1,"interval":%d,"timeout":1,"retries":1}}`
		assert.Equal(t, "412 source_port_already_used", p.send(act+"add_service", service, 443, 3))
		assert.Equal(t, "422 invalid_input", p.send(act+"add_service", service, 80, 2))
	})
}

func TestACutOffLocationIsShownAsRunning(t *testing.T) {
	inProject(t, func(t *testing.T, p *project) {
		inside, outside := p.buyServer("inside", ""), p.buyServer("outside", `"location":"hel1"`)
		open, err := p.Dial(p.ctx, operator, netip.AddrPortFrom(addressOf(inside.PublicNet.IPv4.IP), 22))
		require.NoError(t, err)
		p.fault(cloud.Fault{Kind: cloud.CutOff, Location: "fsn1"})
		later := p.buyServer("later", "")
		_, err = open.Read(make([]byte, 1))
		require.Error(t, err)
		assert.Equal(t, hcloud.ServerStatusRunning, p.server(inside.ID).Status)
		assert.Equal(t, map[int64]bool{inside.ID: true, outside.ID: false, later.ID: true}, p.machines.cut)
		assert.Equal(t, "timeout", p.reach(operator, inside.PublicNet.IPv4.IP, 22))
		assert.Equal(t, "timeout", p.reach(addressOf(inside.PublicNet.IPv4.IP), outside.PublicNet.IPv4.IP, 22))
		p.Clear()
		assert.Equal(t, "inside", p.reach(operator, inside.PublicNet.IPv4.IP, 22))
	})
}

func TestNothingOutsideTheSandboxIsDialled(t *testing.T) {
	bystander, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	defer bystander.Close()
	_, err = newProject(t, cloud.Config{}).Dial(t.Context(), operator, netip.MustParseAddrPort(bystander.Addr().String()))
	assert.ErrorIs(t, err, cloud.ErrOutside)
}
