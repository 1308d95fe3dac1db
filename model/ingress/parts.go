package ingress

import (
	"context"
	"time"
)

// Actions reads and changes what stands in the cluster for spec.ingress.
type Actions interface {
	// ReadIngress asks the API server itself, not a cache. A forecast, which reads only once, says whether it wants an Issuer.
	ReadIngress(ctx context.Context, wantsIssuer bool) (*Seen, error)
	// PutIngressPart creates a part, or makes it as given. It leaves a HelmChartConfig alone.
	PutIngressPart(ctx context.Context, part Part) error
	// RemoveIngressPart asks for a part's deletion, and succeeds if it is gone.
	RemoveIngressPart(ctx context.Context, part Part) error
}

// The names of what is installed.
const (
	// TraefikName is of a HelmChart in kube-system, and of its Deployment, Service and budget there.
	TraefikName = "lotse-traefik"
	// CertManagerName is of a HelmChart in kube-system.
	CertManagerName = "lotse-cert-manager"
	ClassName       = "traefik"
	IssuerName      = "lotse"

	// TraefikController is in every IngressClass that a Traefik serves.
	TraefikController = "traefik.io/ingress-controller"
	LetsEncrypt       = "https://acme-v02.api.letsencrypt.org/directory"
)

// Part is one object that the agent keeps: a [Traefik], [CertManager], [Issuer] or [Certificate].
type Part interface{ String() string }

// Traefik is all that its chart's values depend on.
type Traefik struct {
	Balancer string `json:"balancer"`
	// PodRange and IPRange hold every address from which a node passes a visitor on.
	PodRange string `json:"podRange"`
	IPRange  string `json:"ipRange"`
	// Shared keeps it to the Ingresses that name its class, since another controller has the rest.
	Shared bool `json:"shared,omitempty"`
	// Proven means that it has served. A release that fails is then left as it is, and not uninstalled for another try.
	Proven bool `json:"proven,omitempty"`
}

// CertManager is its chart, which is the same for every cluster.
type CertManager struct{}

// Issuer is the account with an ACME authority.
type Issuer struct{ Email, Server string }

// Certificate keeps the Secret of the same name filled.
type Certificate struct {
	Namespace, Name string
	Hosts           []string
}

func (Traefik) String() string       { return "Traefik" }
func (CertManager) String() string   { return "cert-manager" }
func (Issuer) String() string        { return "the ClusterIssuer " + IssuerName }
func (c Certificate) String() string { return "the Certificate " + c.Namespace + "/" + c.Name }

// Seen is the cluster at one moment. A part that does not exist is nil.
type Seen struct {
	Traefik     *Installed[Traefik]
	CertManager *Installed[CertManager]
	Issuer      *Installed[Issuer]

	// OtherClasses are the IngressClasses that our chart has not made.
	OtherClasses []Class
	// OtherCertManager is true if its resources are defined, and not by our chart.
	OtherCertManager bool

	// These are read only while there is an Issuer, or a forecast wants one.
	Sites        []Site
	Certificates []Issued
}

// Installed is a part as it exists.
type Installed[P Part] struct {
	Part P
	// Altered means that it is not as this release would write that part.
	Altered bool
	// Leaving means that its deletion has been asked for.
	Leaving bool
	// Lacks tells a person why it does not work, and is empty once it does.
	Lacks string
}

// Works is false of a part that does not exist.
func (i *Installed[P]) Works() bool { return i != nil && !i.Leaving && i.Lacks == "" }

// Class is an IngressClass.
type Class struct{ Name, Controller string }

// Site is one `tls` entry of an Ingress.
type Site struct {
	Namespace, SecretName string
	Hosts                 []string
	// Class is empty if the Ingress names none.
	Class string
	// Arranged means that the Ingress's annotations ask cert-manager for a certificate, or ask for none.
	Arranged bool
	// OwnSecret means that the Secret exists, and is not from our issuer.
	OwnSecret bool
}

// Issued is a Certificate as it exists, whoever made it.
type Issued struct {
	Certificate
	SecretName string
	// Ours is true of one that the agent made, and that cert-manager has not taken over for an annotated Ingress.
	Ours bool
	// Filled means that cert-manager has found its own certificate in the Secret.
	Filled bool
	// Due is when it was to be issued or renewed, and Lacks what cert-manager says of that.
	Due   time.Time
	Lacks string
}
