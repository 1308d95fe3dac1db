package addons

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/lotse-k8s/lotse/internal/sandbox/control"
)

const (
	balancerFinalizer  = "service.kubernetes.io/load-balancer-cleanup"
	balancerAnnotation = "load-balancer.hetzner.cloud/"
	serviceLabel       = "hcloud-ccm/service-uid"
)

// controlServices keeps a load balancer for each Service that asks for one.
func (m *ccm) controlServices(ctx context.Context) {
	services := control.Watch(ctx, m.kube.Core.RESTClient(), "services", &corev1.Service{})
	queue := services.Control(ctx, 1, m.reporter("service controller"), m.syncService)
	go func() {
		for known := m.targets(); control.Sleep(ctx, time.Second); {
			if now := m.targets(); !slices.Equal(now, known) {
				known = now
				control.AddAll(queue, services.List())
			}
		}
	}()
}

// targets lists the servers that Services' load balancers send traffic to.
func (m *ccm) targets() []int64 {
	var ids []int64
	for _, node := range m.nodes.List() {
		excluded, labelled := node.Labels[corev1.LabelNodeExcludeBalancers]
		if labelled && excluded != "false" || control.HasTaint(node, control.UninitializedTaint) {
			continue
		}
		if server, exists, _ := m.serverOf(node); exists {
			ids = append(ids, server.ID)
		}
	}
	slices.Sort(ids)
	return ids
}

func (m *ccm) syncService(ctx context.Context, service *corev1.Service) error {
	wanted := service.Spec.Type == corev1.ServiceTypeLoadBalancer && service.Spec.LoadBalancerClass == nil && service.DeletionTimestamp == nil
	held := slices.Contains(service.Finalizers, balancerFinalizer)
	service = service.DeepCopy()
	switch {
	case wanted && held:
		return m.ensureBalancer(ctx, service)
	case wanted:
		service.Finalizers = append(service.Finalizers, balancerFinalizer)
	case held:
		if err := m.deleteBalancer(ctx, service); err != nil {
			return err
		}
		service.Finalizers = without(service.Finalizers, balancerFinalizer)
	default:
		return nil
	}
	_, err := m.kube.Core.Services(service.Namespace).Update(ctx, service, metav1.UpdateOptions{})
	return err
}

func without(items []string, item string) []string {
	return slices.DeleteFunc(items, func(other string) bool { return other == item })
}

func (m *ccm) balancerOf(ctx context.Context, service *corev1.Service) (*hcloud.LoadBalancer, error) {
	balancers, _, err := m.api.LoadBalancer.List(ctx, hcloud.LoadBalancerListOpts{
		ListOpts: hcloud.ListOpts{LabelSelector: serviceLabel + "=" + string(service.UID)},
	})
	if err != nil || len(balancers) == 0 {
		return nil, err
	}
	return balancers[0], nil
}

func (m *ccm) deleteBalancer(ctx context.Context, service *corev1.Service) error {
	balancer, err := m.balancerOf(ctx, service)
	if balancer != nil {
		_, _, err = m.api.LoadBalancer.DeleteWithResult(ctx, balancer)
	}
	return err
}

func (m *ccm) ensureBalancer(ctx context.Context, service *corev1.Service) error {
	balancer, err := m.balancerOf(ctx, service)
	if err == nil && balancer == nil {
		balancer, err = m.createBalancer(ctx, service)
	}
	if err != nil {
		return err
	}
	if ip := balancer.PublicNet.IPv4.IP; len(service.Status.LoadBalancer.Ingress) == 0 {
		service.Status.LoadBalancer.Ingress = []corev1.LoadBalancerIngress{{IP: ip.String()}}
		_, err = m.kube.Core.Services(service.Namespace).UpdateStatus(ctx, service, metav1.UpdateOptions{})
		return err // the change brings the Service back for its targets
	}
	return m.syncTargets(ctx, balancer, m.setting(service, "use-private-ip") == "true")
}

// setting reads a Service's annotation, or else the variable that gives its default.
func (m *ccm) setting(service *corev1.Service, name string) string {
	variable := "HCLOUD_LOAD_BALANCERS_" + strings.ToUpper(strings.ReplaceAll(name, "-", "_"))
	return cmp.Or(service.Annotations[balancerAnnotation+name], m.values.env(variable))
}

func (m *ccm) createBalancer(ctx context.Context, service *corev1.Service) (*hcloud.LoadBalancer, error) {
	order := hcloud.LoadBalancerCreateOpts{
		Name:             cmp.Or(service.Annotations[balancerAnnotation+"name"], ("a" + strings.ReplaceAll(string(service.UID), "-", ""))[:32]),
		LoadBalancerType: &hcloud.LoadBalancerType{Name: cmp.Or(m.setting(service, "type"), "lb11")},
		Labels:           map[string]string{serviceLabel: string(service.UID)},
		Network:          m.network,
	}
	if location := m.setting(service, "location"); location != "" {
		order.Location = &hcloud.Location{Name: location}
	} else if order.NetworkZone = hcloud.NetworkZone(m.setting(service, "network-zone")); order.NetworkZone == "" {
		return nil, errors.New("neither " + balancerAnnotation + "location nor " + balancerAnnotation + "network-zone set")
	}
	for _, port := range service.Spec.Ports {
		order.Services = append(order.Services, hcloud.LoadBalancerCreateOptsService{
			Protocol:        hcloud.LoadBalancerServiceProtocolTCP,
			ListenPort:      new(int(port.Port)),
			DestinationPort: new(int(port.NodePort)),
			Proxyprotocol:   new(false),
		})
	}
	created, _, err := m.api.LoadBalancer.Create(ctx, order)
	if err != nil {
		return nil, err
	}
	if err := m.api.Action.WaitFor(ctx, created.Action); err != nil {
		return nil, err
	}
	balancer, err := m.balancerOf(ctx, service)
	if err == nil && balancer == nil {
		err = errors.New("the new load balancer is gone")
	}
	return balancer, err
}

func (m *ccm) syncTargets(ctx context.Context, balancer *hcloud.LoadBalancer, usePrivateIP bool) error {
	await := awaiter(ctx, m.api)
	missing := m.targets()
	for _, target := range balancer.Targets {
		if target.Server == nil {
			continue
		}
		if i := slices.Index(missing, target.Server.Server.ID); i >= 0 {
			missing = slices.Delete(missing, i, i+1)
		} else if err := await(m.api.LoadBalancer.RemoveServerTarget(ctx, balancer, target.Server.Server)); err != nil {
			return err
		}
	}
	for _, id := range missing {
		target := hcloud.LoadBalancerAddServerTargetOpts{Server: &hcloud.Server{ID: id}, UsePrivateIP: &usePrivateIP}
		if err := await(m.api.LoadBalancer.AddServerTarget(ctx, balancer, target)); err != nil {
			return err
		}
	}
	return nil
}

// awaiter returns a function that takes the results of a call and waits for its action.
func awaiter(ctx context.Context, api *hcloud.Client) func(*hcloud.Action, *hcloud.Response, error) error {
	return func(action *hcloud.Action, _ *hcloud.Response, err error) error {
		if err != nil {
			return err
		}
		return api.Action.WaitFor(ctx, action)
	}
}
