package cloud

import (
	"cmp"
	"net/url"
	"slices"
	"strconv"
)

const (
	defaultPageSize = 25
	largestPageSize = 50
)

type pagination struct {
	Page         int  `json:"page"`
	PerPage      int  `json:"per_page"`
	PreviousPage *int `json:"previous_page"`
	NextPage     *int `json:"next_page"`
	LastPage     int  `json:"last_page"`
	TotalEntries int  `json:"total_entries"`
}

// page answers with the part of items that was asked for. Pages are no snapshot:
// a delete between two of them hides an item from both.
func page[T any](r call, key string, view func(T) any, items []T) (envelope, error) {
	query := r.query
	number, numberErr := positive(query, "page", 1)
	size, sizeErr := positive(query, "per_page", defaultPageSize)
	if err := firstError(numberErr, sizeErr); err != nil {
		return nil, err
	}
	size = min(size, largestPageSize)
	p := pagination{Page: number, PerPage: size, LastPage: max(1, (len(items)+size-1)/size), TotalEntries: len(items)}
	if number > 1 {
		p.PreviousPage = new(number - 1)
	}
	if number < p.LastPage {
		p.NextPage = new(number + 1)
	}
	start := min(min(number-1, p.LastPage)*size, len(items))
	shown := items[start:min(start+size, len(items))]
	return envelope{key: convert(shown, view), "meta": envelope{"pagination": p}}, nil
}

func positive(query url.Values, name string, standard int) (int, error) {
	n, err := strconv.Atoi(cmp.Or(query.Get(name), strconv.Itoa(standard)))
	if err != nil || n < 1 {
		return 0, invalid(name, "must be a positive number")
	}
	return n, nil
}

// allows tells whether a filter that may be repeated is absent or lists the value.
func (r call) allows(name, value string) bool {
	values, given := r.query[name]
	return !given || slices.Contains(values, value)
}

func asIs[T any](it T) any { return it }
