package cloudtest

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/getkin/kin-openapi/openapi3"
	"github.com/getkin/kin-openapi/openapi3filter"
	"github.com/getkin/kin-openapi/routers"
	"github.com/getkin/kin-openapi/routers/gorillamux"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lotse-k8s/lotse/internal/sandbox/cloud"
)

// CheckOpenAPI fails the test for each request or reply that breaks Hetzner's
// OpenAPI document. The document has no licence, so it is not in this repository:
// without it the test is skipped, so give the check a subtest of its own.
func CheckOpenAPI(t testing.TB, requests Requests) {
	t.Helper()
	router, err := loadRouter()
	if errors.Is(err, fs.ErrNotExist) {
		t.Skip("Hetzner's OpenAPI document is absent: save https://docs.hetzner.cloud/cloud.spec.json and name it in HCLOUD_OPENAPI")
	}
	require.NoError(t, err)
	require.NotEmpty(t, requests.ToAPI(), "there is no request to check")
	for _, r := range requests.ToAPI() {
		assert.NoError(t, validate(router, r), "%s %s?%s %s", r.Method, r.Path, r.Query, r.Body)
	}
}

func documentPath() string {
	if path := os.Getenv("HCLOUD_OPENAPI"); path != "" {
		return path
	}
	dir, _ := os.Getwd() // a test runs in its package's folder
	for ; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if _, err := os.Stat(filepath.Join(dir, "go.mod")); err == nil {
			break
		}
	}
	return filepath.Join(dir, "..", "shared", "data", "hcloud-openapi.json")
}

var loadRouter = sync.OnceValues(func() (routers.Router, error) {
	text, err := os.ReadFile(documentPath())
	if err != nil {
		return nil, err
	}
	document, err := openapi3.NewLoader().LoadFromData(text)
	if err != nil {
		return nil, err
	}
	document.Servers = openapi3.Servers{{URL: cloud.APIPath}}
	amend(document)
	return gorillamux.NewRouter(document)
})

// amend corrects the document where it contradicts its own prose, or is older than the API.
func amend(document *openapi3.T) {
	for _, item := range document.Paths.Map() {
		for _, operation := range item.Operations() {
			for status, response := range operation.Responses.Map() {
				operation.Responses.Set(strings.ToUpper(status), response) // 4xx must be 4XX
				amendContent(response.Value.Content, dropDeprecated)
			}
			if operation.RequestBody != nil {
				amendContent(operation.RequestBody.Value.Content, allowIDs)
			}
		}
	}
	withAction := document.Paths.Value("/servers/{id}").Delete.Responses.Value("200")
	document.Paths.Value("/load_balancers/{id}").Delete.Responses.Set("201", withAction)
}

func amendContent(content openapi3.Content, change func(*openapi3.Schema)) {
	var walk func(...*openapi3.SchemaRef)
	walk = func(refs ...*openapi3.SchemaRef) {
		for _, ref := range refs {
			if ref == nil {
				continue
			}
			change(ref.Value)
			walk(slices.Concat(ref.Value.AllOf, ref.Value.OneOf, ref.Value.AnyOf, openapi3.SchemaRefs{ref.Value.Items})...)
			for _, property := range ref.Value.Properties {
				walk(property)
			}
		}
	}
	for _, media := range content {
		walk(media.Schema)
	}
}

func dropDeprecated(s *openapi3.Schema) {
	s.Required = slices.DeleteFunc(s.Required, func(name string) bool { return name == "deprecated" })
}

func allowIDs(s *openapi3.Schema) {
	idOrName := &openapi3.Types{"string", "integer"}
	for _, name := range []string{"server_type", "image", "load_balancer_type"} {
		if property := s.Properties[name]; property != nil {
			property.Value.Type = idOrName
		}
	}
	if keys := s.Properties["ssh_keys"]; keys != nil {
		keys.Value.Items.Value.Type = idOrName
	}
}

func validate(router routers.Router, r cloud.Request) error {
	request := httptest.NewRequest(r.Method, r.Path+"?"+r.Query, strings.NewReader(r.Body))
	header := http.Header{"Content-Type": {"application/json"}}
	request.Header = header
	route, parameters, err := router.FindRoute(request)
	if err != nil {
		return err
	}
	options := &openapi3filter.Options{
		AuthenticationFunc:    openapi3filter.NoopAuthenticationFunc,
		IncludeResponseStatus: true,
		SkipSettingDefaults:   true,
		ExcludeRequestBody:    route.Operation.RequestBody == nil,
		ExcludeResponseBody:   r.Reply == "",
	}
	input := &openapi3filter.RequestValidationInput{Request: request, PathParams: parameters, Route: route, Options: options}
	if err := openapi3filter.ValidateRequest(context.Background(), input); err != nil {
		return err
	}
	err = openapi3filter.ValidateResponse(context.Background(), &openapi3filter.ResponseValidationInput{
		RequestValidationInput: input, Status: r.Status, Header: header, Body: io.NopCloser(strings.NewReader(r.Reply)), Options: options,
	})
	if err != nil {
		return fmt.Errorf("reply %d: %w", r.Status, err)
	}
	return nil
}
