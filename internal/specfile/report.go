package specfile

import (
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/lotse-k8s/lotse/internal/escape"
	"github.com/lotse-k8s/lotse/model"
)

// maxFaults keeps the answer to a file of nonsense on one screen.
const maxFaults = 20

// report collects what there is to say about one file.
type report struct {
	name   string
	faults []string
	notes  []string
	// lines has the line of each field that the file gave, by its path.
	lines map[string]int
}

func (r *report) fail(line int, field, format string, args ...any) {
	r.faults = append(r.faults, r.message(line, field, fmt.Sprintf(format, args...)))
}

func (r *report) note(line int, field, format string, args ...any) {
	r.notes = append(r.notes, r.message(line, field, fmt.Sprintf(format, args...)))
}

func (r *report) message(line int, field, text string) string {
	place := r.name
	if line > 0 {
		place += ":" + strconv.Itoa(line)
	}
	if field != "" {
		place += fmt.Sprintf(": %.200s", field)
	}
	// Keys come from the file, and must not steer the terminal.
	return escape.Line(place + ": " + text)
}

// lineOf returns the line of a field or, if it is missing, of what should hold it.
func (r *report) lineOf(field string) int {
	for field != "" && r.lines[field] == 0 {
		field = field[:max(0, strings.LastIndexAny(field, ".["))]
	}
	return r.lines[field]
}

func (r *report) err() error {
	faults := r.faults
	if more := len(faults) - maxFaults; more > 0 {
		faults = append(faults[:maxFaults:maxFaults], r.message(0, "", fmt.Sprintf("and %d more faults", more)))
	}
	return errors.New(strings.Join(faults, "\n"))
}

// finish validates a cluster that was read without fault, and gives each fault its line.
func (r *report) finish(cluster *model.Cluster) (*File, error) {
	if len(r.faults) > 0 {
		return nil, r.err()
	}
	tidy(cluster)
	for _, fault := range faultsOf(validate(cluster)) {
		r.fail(r.lineOf(fault.Field), fault.Field, "%s", fault.Problem)
	}
	if len(r.faults) > 0 {
		return nil, r.err()
	}
	return &File{Cluster: cluster, Notes: r.notes}, nil
}

// faultsOf takes the error of [model.Cluster.Validate] apart.
func faultsOf(err error) (faults []*model.FieldError) {
	var joined interface{ Unwrap() []error }
	if !errors.As(err, &joined) {
		return nil
	}
	for _, err := range joined.Unwrap() {
		fault := &model.FieldError{Problem: err.Error()}
		errors.As(err, &fault)
		faults = append(faults, fault)
	}
	return faults
}
