package rest

import (
	"errors"
	"io"
	"net"
	"net/http"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func answer(status int) *http.Response {
	return &http.Response{StatusCode: status, Header: http.Header{}, Body: http.NoBody}
}

// call returns the status of one request. No test here opens a connection.
func call(client *http.Client, method string) (int, error) {
	request, _ := http.NewRequest(method, "http://127.0.0.1/", strings.NewReader("order"))
	response, err := client.Do(request)
	if err != nil {
		return 0, err
	}
	return response.StatusCode, response.Body.Close()
}

func TestOnlyWhatCannotHaveHappenedIsRepeated(t *testing.T) {
	refused := &net.OpError{Op: "dial", Err: errors.New("connection refused")}
	cut := &net.OpError{Op: "read", Err: errors.New("connection reset")}
	for name, test := range map[string]struct {
		method   string
		status   int
		err      error
		attempts int
	}{
		"a read that fails":           {http.MethodGet, 503, nil, 3},
		"a read that is cut":          {http.MethodGet, 0, cut, 3},
		"a read that is refused":      {http.MethodGet, 404, nil, 1},
		"a read over the rate limit":  {http.MethodGet, 429, nil, 1},
		"a write that fails":          {http.MethodPost, 502, nil, 1},
		"a write that is cut":         {http.MethodPost, 0, cut, 1},
		"a delete that times out":     {http.MethodDelete, 504, nil, 1},
		"a write that was never sent": {http.MethodPost, 0, refused, 3},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				attempts := 0
				status, err := call(NewClient(RoundTripFunc(func(request *http.Request) (*http.Response, error) {
					attempts++
					body, _ := io.ReadAll(request.Body)
					assert.Equal(t, "order", string(body))
					if test.err != nil {
						return nil, test.err
					}
					return answer(test.status), nil
				}), Options{}), test.method)
				assert.Equal(t, test.attempts, attempts)
				assert.Equal(t, test.status, status)
				assert.ErrorIs(t, err, test.err)
			})
		})
	}
}

func TestASilentServerIsGivenUp(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		start := time.Now()
		_, err := call(NewClient(RoundTripFunc(func(request *http.Request) (*http.Response, error) {
			<-request.Context().Done()
			return nil, request.Context().Err()
		}), Options{}), http.MethodGet)
		require.Error(t, err)
		assert.InDelta(t, RequestLimit.Seconds(), time.Since(start).Seconds(), 1)
	})
}

// bucket is a rate limit of 3600 requests that refills by one a second.
type bucket struct {
	level   float64
	updated time.Time
	refused int
}

func (b *bucket) RoundTrip(*http.Request) (*http.Response, error) {
	b.level, b.updated = min(b.level+time.Since(b.updated).Seconds(), 3600), time.Now()
	response := answer(http.StatusOK)
	if b.level < 1 {
		b.refused++
		response.StatusCode = http.StatusTooManyRequests
	} else {
		b.level--
	}
	response.Header.Set("RateLimit-Limit", "3600")
	response.Header.Set("RateLimit-Remaining", strconv.Itoa(int(b.level)))
	return response, nil
}

func budgeted(level float64, patience time.Duration) (*bucket, *http.Client) {
	server := &bucket{level: level, updated: time.Now()}
	return server, NewClient(server, Options{Budget: &Budget{Reserve: 0.1, Patience: patience}})
}

func TestABurstLeavesTheReserve(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server, client := budgeted(3600, 0)
		var err error
		for err == nil {
			_, err = call(client, http.MethodGet)
		}
		require.ErrorIs(t, err, ErrBudgetSpent)
		assert.InDelta(t, 360, server.level, 1)
	})
}

func TestWorkResumesAsAnEmptyBudgetRefills(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server, client := budgeted(0, 10*time.Second)
		start := time.Now()
		status, _ := call(client, http.MethodGet)
		require.Equal(t, http.StatusTooManyRequests, status)

		status, _ = call(client, http.MethodGet)
		assert.Equal(t, http.StatusOK, status)
		assert.Equal(t, 2*time.Second, time.Since(start))

		for time.Since(start) < 15*time.Minute {
			_, err := call(client, http.MethodGet)
			require.NoError(t, err)
		}
		assert.Equal(t, 1, server.refused)
		assert.InDelta(t, 360, server.level, 5, "the reserve fills up although we never stop asking")
	})
}

func TestMetricsCountEachAttemptAndShowTheBudget(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		registry := prometheus.NewRegistry()
		options := Options{Service: "hetzner", Budget: &Budget{}, Metrics: registry}
		NewClient(nil, options) // An earlier client of the same service must not get in the way.
		client := NewClient(&bucket{level: 100, updated: time.Now()}, options)
		for range 3 {
			_, err := call(client, http.MethodGet)
			require.NoError(t, err)
		}
		families, err := registry.Gather()
		require.NoError(t, err)
		values := map[string]float64{}
		for _, family := range families {
			m := family.GetMetric()[0]
			values[family.GetName()] = m.GetCounter().GetValue() + m.GetGauge().GetValue() + float64(m.GetHistogram().GetSampleCount())
		}
		assert.Equal(t, map[string]float64{
			"lotse_http_requests_total": 3, "lotse_http_request_duration_seconds": 3, "lotse_request_budget_remaining": 97,
		}, values)
	})
}
