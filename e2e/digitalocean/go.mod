module github.com/lotse-k8s/lotse/e2e/digitalocean

go 1.26.0

require (
	github.com/digitalocean/godo v1.244.0
	github.com/docker/docker v20.10.21+incompatible
	github.com/docker/machine v0.16.2
	github.com/moby/term v0.5.2
	golang.org/x/crypto v0.57.0
	golang.org/x/oauth2 v0.27.0
)

require (
	github.com/google/go-querystring v1.1.0 // indirect
	github.com/hashicorp/go-cleanhttp v0.5.2 // indirect
	github.com/hashicorp/go-retryablehttp v0.7.7 // indirect
	golang.org/x/sys v0.48.0 // indirect
	golang.org/x/term v0.46.0 // indirect
	golang.org/x/time v0.6.0 // indirect
)
