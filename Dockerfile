# The agent's image for a registry, to be named in versions.agentImage:
#   docker buildx build --platform linux/amd64,linux/arm64 --tag REGISTRY/lotse:TAG --push .
FROM --platform=$BUILDPLATFORM golang:1.26 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN --mount=type=cache,target=/go/pkg/mod go mod download
COPY . .
ARG TARGETARCH
ARG VERSION
RUN --mount=type=cache,target=/go/pkg/mod --mount=type=cache,target=/root/.cache/go-build \
    CGO_ENABLED=0 GOOS=linux GOARCH=$TARGETARCH go build -trimpath -ldflags="-s -w -X github.com/lotse-k8s/lotse/internal/cli.release=$VERSION" -o /lotse .

# The binary embeds its CA roots and time zones, so it needs nothing else.
FROM scratch
COPY --from=build /lotse /lotse
USER 65532:65532
ENTRYPOINT ["/lotse"]
