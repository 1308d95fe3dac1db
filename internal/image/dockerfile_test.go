package image

import (
	"os"
	"regexp"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func findIn(t *testing.T, file, pattern string) string {
	t.Helper()
	text, err := os.ReadFile("../../" + file)
	require.NoError(t, err)
	match := regexp.MustCompile("(?m)" + pattern).FindSubmatch(text)
	require.NotNil(t, match, "%s has no %s", file, pattern)
	return string(match[1])
}

// No test runs a Docker engine, so this keeps the Dockerfile from falling behind.
func TestDockerfileFitsTheModuleAndTheAgentsPod(t *testing.T) {
	assert.Equal(t, findIn(t, "go.mod", `^go (\d+\.\d+)`), findIn(t, "Dockerfile", `golang:(\S+)`))
	assert.Equal(t, findIn(t, "manifests/agent.yaml", `runAsUser: (\d+)`), findIn(t, "Dockerfile", `^USER (\d+)`))
	assert.Equal(t, findIn(t, "manifests/agent.yaml", `command: \[([^,]+),`), findIn(t, "Dockerfile", `^COPY --from=build \S+ (\S+)`))
	assert.Contains(t, findIn(t, "Dockerfile", `^(.*) go build`), "CGO_ENABLED=0 GOOS=linux GOARCH=$TARGETARCH")
}
