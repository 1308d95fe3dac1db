package standin

import (
	"context"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/lotse-k8s/lotse/model/ingress"
	"github.com/lotse-k8s/lotse/model/kube"
)

// addons is what spec.ingress keeps in the cluster.
type addons struct {
	*scene
	source Source
	// kube is shared with the nodes. Its Services are kept here.
	kube *kube.Cluster
	seen *answer[*ingress.Seen]

	// Addons is what was installed in the cluster, or removed from it.
	Addons []Addon
}

// Addon is one change to what spec.ingress keeps in the cluster.
type Addon struct {
	Part ingress.Part
	// Was and Is tell whether it exists before and after.
	Was, Is bool
}

// ReadIngress takes what is installed to come to work, and what is being removed to be gone.
func (ad *addons) ReadIngress(ctx context.Context, _ bool) (*ingress.Seen, error) {
	if ad.seen == nil {
		ad.seen = &answer[*ingress.Seen]{}
		wantsIssuer := ad.p.Spec.Ingress.Enabled && ad.p.Spec.Ingress.ACMEEmail != ""
		if ad.seen.value, ad.seen.err = ad.source.ReadIngress(ctx, wantsIssuer); ad.seen.err == nil {
			seen := *ad.seen.value
			seen.Traefik, seen.CertManager, seen.Issuer = settled(seen.Traefik), settled(seen.CertManager), settled(seen.Issuer)
			ad.seen.value = &seen
			ad.publishService()
		}
	}
	if ad.seen.err != nil {
		return nil, ad.seen.err
	}
	return new(*ad.seen.value), nil
}

func settled[P ingress.Part](present *ingress.Installed[P]) *ingress.Installed[P] {
	if present == nil || present.Leaving {
		return nil
	}
	return &ingress.Installed[P]{Part: present.Part, Altered: present.Altered}
}

func (ad *addons) PutIngressPart(_ context.Context, part ingress.Part) error {
	return ad.setPart(part, true)
}

func (ad *addons) RemoveIngressPart(_ context.Context, part ingress.Part) error {
	return ad.setPart(part, false)
}

func (ad *addons) setPart(part ingress.Part, present bool) error {
	seen, was := ad.seen.value, false
	switch part := part.(type) {
	case ingress.Traefik:
		was = set(&seen.Traefik, part, present)
		ad.publishService()
	case ingress.CertManager:
		was = set(&seen.CertManager, part, present)
	case ingress.Issuer:
		was = set(&seen.Issuer, part, present)
	case ingress.Certificate:
		others := slices.DeleteFunc(slices.Clone(seen.Certificates), func(c ingress.Issued) bool { return c.Namespace == part.Namespace && c.Name == part.Name })
		if was, seen.Certificates = len(others) < len(seen.Certificates), others; present {
			seen.Certificates = append(others, ingress.Issued{Certificate: part, SecretName: part.Name, Ours: true, Due: ad.p.Now.AddDate(0, 2, 0)})
		}
	}
	if !slices.ContainsFunc(ad.Addons, func(a Addon) bool { return a.Part.String() == part.String() }) {
		ad.Addons = append(ad.Addons, Addon{part, was, present})
	}
	return ad.changed()
}

func set[P ingress.Part](place **ingress.Installed[P], part P, present bool) (was bool) {
	if was, *place = *place != nil, nil; present {
		*place = &ingress.Installed[P]{Part: part}
	}
	return was
}

// publishService has Traefik's Service come and go with it.
func (ad *addons) publishService() {
	service := kube.Service{Namespace: metav1.NamespaceSystem, UID: "new", BalancerName: ingress.BalancerName(ad.first.Identity.Name)}
	if i := slices.IndexFunc(ad.kube.Services, func(s *kube.Service) bool {
		return s.Namespace == service.Namespace && s.BalancerName == service.BalancerName
	}); i >= 0 {
		service, ad.kube.Services = *ad.kube.Services[i], without(ad.kube.Services, ad.kube.Services[i])
	}
	if service.Published = true; ad.seen.value.Traefik != nil {
		ad.kube.Services = append(slices.Clip(ad.kube.Services), &service)
	}
}
