package cloudtest

import (
	"net/http"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/lotse-k8s/lotse/internal/sandbox/cloud"
)

// Requests is a part of the request log, oldest first.
type Requests []cloud.Request

// Where keeps the requests that pass a test.
func (all Requests) Where(wanted func(cloud.Request) bool) Requests {
	return slices.DeleteFunc(slices.Clone(all), func(r cloud.Request) bool { return !wanted(r) })
}

// ToAPI keeps the calls to Hetzner.
func (all Requests) ToAPI() Requests { return all.Where(cloud.Request.ToAPI) }

// Writes keeps the calls that may change something.
func (all Requests) Writes() Requests {
	return all.Where(func(r cloud.Request) bool { return r.Method != http.MethodGet })
}

// Since keeps the requests from a time on.
func (all Requests) Since(start time.Time) Requests {
	return all.Where(func(r cloud.Request) bool { return !r.Time.Before(start) })
}

// Matching keeps the calls that fit a pattern such as "POST /servers" or "DELETE /servers/*".
func (all Requests) Matching(pattern string) Requests {
	return all.Where(func(r cloud.Request) bool {
		matched, _ := path.Match(pattern, r.Method+" "+strings.TrimPrefix(r.Path, cloud.APIPath))
		return matched
	})
}

// Containing keeps the requests that hold a text anywhere, their replies included.
func (all Requests) Containing(text string) Requests {
	return all.Where(func(r cloud.Request) bool {
		return slices.ContainsFunc([]string{r.UserAgent, r.Path, r.Query, r.Body, r.Reply}, func(part string) bool {
			return strings.Contains(part, text)
		})
	})
}
