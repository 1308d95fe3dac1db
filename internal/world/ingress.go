package world

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"github.com/lotse-k8s/lotse/label"
	"github.com/lotse-k8s/lotse/model"
	"github.com/lotse-k8s/lotse/model/cloud"
	"github.com/lotse-k8s/lotse/model/ingress"
)

// What spec.ingress installs, and k3s's Helm controller and cert-manager, which act on that.

var _ = add(subject{
	commands: map[string]command{
		// site shop {hosts: [shop.test], secret: shop, own: true, class: nginx, annotated: true}: an Ingress. One without hosts is deleted.
		"site":          (*World).editSite,
		"other-ingress": worded(func(w *World, class string) { w.web().otherClass = class }), // nginx or traefik; none removes it
		"other-cert-manager": plain(func(w *World) {
			w.web().otherCertManager = w.web().otherCertManager || w.web().parts[certManager] == nil
		}),
		"delete-traefik":    plain(func(w *World) { w.uninstall(traefik) }),  // someone deletes its HelmChart
		"delete-ingress-lb": plain((*World).loseIngressBalancer),             // someone lifts its protection, and deletes it
		"claim-ingress-lb":  plain(func(w *World) { w.web().claims = true }), // from now on
		"charts-fail":       plain(func(w *World) { faultsOf[webFaults](w).charts = true }),
		"no-dns":            plain(func(w *World) { faultsOf[webFaults](w).dns = true }), // no challenge passes
	},
	views:    map[string]func(*World){"ingress": (*World).showIngress},
	tick:     (*World).tickIngress,
	snapshot: (*World).snapshotIngress,
	mismatch: (*World).ingressMismatch,
})

// helmTime is how long a part takes to come or to go.
const helmTime = 20 * time.Second

var traefik, certManager, issuer = ingress.Traefik{}.String(), ingress.CertManager{}.String(), ingress.Issuer{}.String()

type web struct {
	// parts are by their names. None is changed in place, so that a snapshot can share them.
	parts map[string]*webPart
	sites map[string]site
	// issued holds the Secrets that cert-manager has filled.
	issued           map[string]bool
	otherClass       string
	otherCertManager bool
	// meddled is true once a person has deleted the load balancer.
	meddled, claims bool
}

type webPart struct {
	ingress.Part
	since          time.Time
	works, leaving bool
}

type site struct {
	Hosts          []string
	Secret, Class  string
	Own, Annotated bool
}

type webFaults struct{ charts, dns bool }

func (w *World) web() *web {
	v := stateOf[web](w)
	if v.parts == nil {
		v.parts, v.sites, v.issued = map[string]*webPart{}, map[string]site{}, map[string]bool{}
	}
	return v
}

func (w *World) editSite(args string) error {
	name, fields, _ := strings.Cut(args, " ")
	s := site{Secret: name}
	err := yaml.UnmarshalStrict([]byte(fields), &s)
	if w.web().sites[name] = s; len(s.Hosts) == 0 {
		delete(w.web().sites, name)
	}
	return err
}

func (w *World) snapshotIngress() func() {
	parts := maps.Clone(w.web().parts)
	return func() {
		w.web().parts = maps.Clone(parts)
		w.dropTraefikService() // Hetzner's controller never hears of its end.
	}
}

func isIngressBalancer(b cloud.LoadBalancer) bool { return strings.HasSuffix(b.Name, "-lotse-ingress") }
func (v *service) isTraefik() bool                { return v.namespace == metav1.NamespaceSystem }

func (w *World) ingressBalancer() *cloud.LoadBalancer {
	if i := slices.IndexFunc(w.serviceBalancers, isIngressBalancer); i >= 0 {
		return &w.serviceBalancers[i]
	}
	return nil
}

func (w *World) loseIngressBalancer() {
	w.web().meddled = w.web().meddled || w.ingressBalancer() != nil
	w.serviceBalancers = slices.DeleteFunc(w.serviceBalancers, isIngressBalancer)
}

// claimIngressBalancer is a person who does as the status says, once a restore has taken the Service that told whose it is.
// A second restore does that to one which was bought for the Service that the first had brought back.
func (w *World) claimIngressBalancer() {
	b := w.ingressBalancer()
	if b == nil || !w.web().claims || w.networkLabel(label.Restored) == "" || ours(b.Labels) {
		return
	}
	if w.web().meddled || stateOf[restores](w).twice && w.statusSays("give it back the label") {
		b.Labels = withLabel(b.Labels, label.ClusterID, clusterID)
	}
}

func (w *World) dropTraefikService() {
	if slices.ContainsFunc(w.services, (*service).isTraefik) {
		w.services, w.kube = slices.DeleteFunc(w.services, (*service).isTraefik), nil
	}
}

// uninstall plays Hetzner's controller too, which deletes a Service's load balancer unless that is protected.
func (w *World) uninstall(name string) {
	if delete(w.web().parts, name); name != traefik {
		return
	}
	if b := w.ingressBalancer(); b != nil && !b.Protected && slices.ContainsFunc(w.services, (*service).isTraefik) {
		// That controller also buys one for a Service that a snapshot has brought back, and nobody needs that one's address.
		justRestored := w.restoreHeld() || w.now.Sub(stateOf[restores](w).cameBack) < benefitOfDoubt
		unasked := (!w.cluster.Spec.Ingress.Enabled || justRestored) && b.Labels[label.Purpose] == ""
		if !w.web().meddled && w.rival == nil && !unasked {
			w.violate("the ingress's address goes with its Service")
		}
		w.serviceBalancers = slices.DeleteFunc(w.serviceBalancers, isIngressBalancer)
	}
	w.dropTraefikService()
}

func (w *World) tickIngress() {
	w.claimIngressBalancer()
	v, faults := w.web(), faultsOf[webFaults](w)
	if len(v.parts) == 0 || w.deleted() || !w.apiUp() {
		return
	}
	for _, name := range slices.Sorted(maps.Keys(v.parts)) {
		part := v.parts[name]
		certificate, isCertificate := part.Part.(ingress.Certificate)
		switch {
		case part.works && !part.leaving || !w.passed(part.since.Add(helmTime)):
		case part.leaving:
			w.uninstall(name)
		case isCertificate && !faults.dns:
			v.parts[name], v.issued[certificate.Name] = &webPart{Part: part.Part, works: true}, true
		case !isCertificate && !faults.charts:
			v.parts[name] = &webPart{Part: part.Part, works: true}
		}
	}
	if part := v.parts[traefik]; part != nil && part.works && !slices.ContainsFunc(w.services, (*service).isTraefik) {
		made := &service{namespace: metav1.NamespaceSystem, address: "198.51.100." + w.newID(), Name: part.Part.(ingress.Traefik).Balancer, Room: 25}
		w.services, w.kube = append(w.services, made), nil
	}
}

func installed[P ingress.Part](v *web, name string) *ingress.Installed[P] {
	part := v.parts[name]
	if part == nil {
		return nil
	}
	return &ingress.Installed[P]{Part: part.Part.(P), Leaving: part.leaving, Lacks: map[bool]string{false: "it is not Ready"}[part.works]}
}

func (a *agent) ReadIngress(_ context.Context, wantsIssuer bool) (*ingress.Seen, error) {
	return answer(a, kubeRead, func() (*ingress.Seen, error) {
		v := a.world.web()
		seen := &ingress.Seen{
			Traefik: installed[ingress.Traefik](v, traefik), CertManager: installed[ingress.CertManager](v, certManager),
			Issuer: installed[ingress.Issuer](v, issuer), OtherCertManager: v.otherCertManager,
		}
		if controller := map[string]string{"nginx": "k8s.io/ingress-nginx", "traefik": "traefik.io/ingress-controller"}[v.otherClass]; controller != "" {
			seen.OtherClasses = []ingress.Class{{Name: "their-" + v.otherClass, Controller: controller}}
		}
		if seen.Issuer == nil && !wantsIssuer {
			return seen, nil
		}
		for _, name := range slices.Sorted(maps.Keys(v.sites)) {
			s := v.sites[name]
			seen.Sites = append(seen.Sites, ingress.Site{Namespace: "default", SecretName: s.Secret, Hosts: s.Hosts, Class: s.Class, Arranged: s.Annotated, OwnSecret: s.Own})
		}
		for _, name := range slices.Sorted(maps.Keys(v.parts)) {
			if c, isCertificate := v.parts[name].Part.(ingress.Certificate); isCertificate {
				issued := ingress.Issued{Certificate: c, SecretName: c.Name, Ours: true, Due: v.parts[name].since, Lacks: "it is being issued"}
				if v.parts[name].works {
					issued.Due = a.world.now.AddDate(0, 2, 0)
				}
				seen.Certificates = append(seen.Certificates, issued)
			}
		}
		return seen, nil
	})
}

// unconnected is the CLI before a restore, which has no client for Kubernetes.
type unconnected struct{ *agent }

func (u unconnected) ReadIngress(context.Context, bool) (*ingress.Seen, error) {
	u.world.violate("the plan of a restore asks a cluster that is down")
	return &ingress.Seen{}, nil
}

func (a *agent) PutIngressPart(_ context.Context, part ingress.Part) error {
	return a.call(kubeWrite, func() error {
		w, v := a.world, a.world.web()
		before := v.parts[part.String()]
		after, details := &webPart{Part: part, since: w.now}, ""
		switch part := part.(type) {
		case ingress.Traefik:
			w.checkTraefik(part, before == nil)
			after.works = before != nil && before.works && !faultsOf[webFaults](w).charts
			details = map[bool]string{true: ", for its own class alone"}[part.Shared] + map[bool]string{true: ", never to be reinstalled"}[part.Proven]
		case ingress.CertManager:
			if v.otherCertManager {
				w.violate("a second cert-manager is installed")
			}
		case ingress.Certificate:
			details = " for " + strings.Join(part.Hosts, " ")
			for _, s := range v.sites {
				if s.Secret == part.Name && (s.Own || s.Annotated) {
					w.violate("the Secret %s is someone else's, and would be overwritten", s.Secret)
				}
			}
		}
		w.tell("ingress", "apply %s%s", part, details)
		after.leaving = before != nil && before.leaving
		v.parts[part.String()] = after
		return nil
	})
}

func (w *World) checkTraefik(part ingress.Traefik, isNew bool) {
	switch b, v := w.ingressBalancer(), w.web(); {
	case !isNew:
	case v.otherClass == "traefik", v.otherClass == "nginx" && !part.Shared:
		w.violate("Traefik takes the Ingresses of another controller")
	case (b == nil || !b.Protected) && !v.meddled && w.rival == nil:
		w.violate("Traefik is installed before its load balancer is safe")
	}
}

func (a *agent) RemoveIngressPart(_ context.Context, part ingress.Part) error {
	return a.call(kubeWrite, func() error {
		w, name := a.world, part.String()
		if before := w.web().parts[name]; before != nil && (name == traefik || name == certManager) {
			w.web().parts[name] = &webPart{Part: before.Part, since: w.now, leaving: true}
		} else {
			delete(w.web().parts, name)
		}
		w.tell("ingress", "remove %s", part)
		return nil
	})
}

// deleteServiceBalancer is for the ingress's alone. The agent may delete no other Service's.
func (a *agent) deleteServiceBalancer(b cloud.LoadBalancer) error {
	switch w := a.world; {
	case b.Protected:
		return a.call(cloudWrite, func() error { return fmt.Errorf("%w: it is protected", model.ErrRefused) })
	case a.demolishes || w.rival != nil:
	case b.Labels[label.Purpose] != model.PurposeIngress || w.cluster.Spec.Ingress.Enabled || w.inUse(b):
		w.violate("load balancer %s is deleted while it is wanted", b.Name)
	}
	return remove(a, cloud.KindLoadBalancer, &a.world.serviceBalancers, b.ID, balancerHead)
}

func (w *World) ingressMismatch(spec *model.ClusterSpec) string {
	v, b, status := w.web(), w.ingressBalancer(), w.cluster.Status.Ingress
	certifies := spec.Ingress.Enabled && spec.Ingress.ACMEEmail != ""
	switch {
	case (v.parts[traefik] != nil) != spec.Ingress.Enabled || (v.parts[issuer] != nil) != certifies || (v.parts[certManager] != nil) != (certifies && !v.otherCertManager):
		return "what is installed is not what spec.ingress asks for"
	case !spec.Ingress.Enabled && b != nil && !slices.ContainsFunc(w.cluster.Status.Conditions, func(c metav1.Condition) bool { return strings.Contains(c.Message, b.Name) }):
		return "the ingress's load balancer is left on the bill in silence"
	case spec.Ingress.Enabled && (b == nil || !w.inUse(*b) || !slices.Equal(status.Addresses, []string{b.PublicIP})):
		return "the ingress is not served at the address in the status"
	case spec.Ingress.Enabled && (!b.Protected || b.Labels[label.Purpose] != model.PurposeIngress):
		return "the ingress's address would not outlive its Service"
	}
	for _, s := range v.sites {
		if certifies && s.Class == "traefik" && !s.Own && !s.Annotated && !v.issued[s.Secret] {
			return "the Secret " + s.Secret + " gets no certificate"
		}
	}
	return ""
}

func (w *World) showIngress() {
	status := w.cluster.Status.Ingress
	w.print("ingress at %s: %s", cmp.Or(strings.Join(status.Addresses, " "), "no address"), cmp.Or(strings.Join(slices.Sorted(maps.Keys(w.web().parts)), ", "), "nothing"))
}
