package cloud

import (
	"fmt"
	"net/http"
)

// apiError is the body of a failed call.
type apiError struct {
	status  int
	Code    string        `json:"code"`
	Message string        `json:"message"`
	Details *errorDetails `json:"details,omitempty"`
}

type errorDetails struct {
	Fields []namedDetail `json:"fields,omitempty"`
	Limits []namedDetail `json:"limits,omitempty"`
}

type namedDetail struct {
	Name     string   `json:"name"`
	Messages []string `json:"messages,omitempty"`
}

func (e *apiError) Error() string { return e.Message + " (" + e.Code + ")" }

func failure(status int, code, format string, args ...any) *apiError {
	return &apiError{status: status, Code: code, Message: fmt.Sprintf(format, args...)}
}

// refused is one of the many codes that come with status 422.
func refused(code, format string, args ...any) error {
	return failure(http.StatusUnprocessableEntity, code, format, args...)
}

func invalid(field, format string, args ...any) error {
	reason := fmt.Sprintf(format, args...)
	err := failure(http.StatusUnprocessableEntity, "invalid_input", "invalid input in field '%s': %s", field, reason)
	err.Details = &errorDetails{Fields: []namedDetail{{Name: field, Messages: []string{reason}}}}
	return err
}

func notFound(noun string) error {
	return failure(http.StatusNotFound, "not_found", "%s not found", noun)
}

func notUnique(field string) error {
	err := failure(http.StatusConflict, "uniqueness_error", "%s is already used", field)
	err.Details = &errorDetails{Fields: []namedDetail{{Name: field}}}
	return err
}

func overLimit(what string) error {
	err := failure(http.StatusForbidden, "resource_limit_exceeded", "%s limit reached", what)
	err.Details = &errorDetails{Limits: []namedDetail{{Name: what + "_limit"}}}
	return err
}

// firstError returns the first check that failed.
func firstError(checks ...error) error {
	for _, err := range checks {
		if err != nil {
			return err
		}
	}
	return nil
}

// usualCodes are the codes of the statuses that any call can give.
var usualCodes = map[int]string{
	http.StatusUnauthorized:        "unauthorized",
	http.StatusForbidden:           "forbidden",
	http.StatusNotFound:            "not_found",
	http.StatusConflict:            "conflict",
	http.StatusPreconditionFailed:  "resource_unavailable",
	http.StatusUnprocessableEntity: "service_error",
	http.StatusLocked:              "locked",
	http.StatusTooManyRequests:     "rate_limit_exceeded",
	http.StatusInternalServerError: "server_error",
	http.StatusBadGateway:          "bad_gateway",
	http.StatusServiceUnavailable:  "unavailable",
	http.StatusGatewayTimeout:      "timeout",
}
