//go:build e2e

// Package bench measures Lotse against its targets, for `make bench`. A miss is printed, and fails nothing.
package bench

import (
	"fmt"
	"io"
	"math"
	"os"
	"strconv"
	"strings"
	"testing"
	"text/tabwriter"
)

// mebibyte is the unit of all sizes.
const mebibyte = 1 << 20

// figure is one line of the report.
type figure struct {
	what, unit string
	value      float64
	// most is the target.
	most float64
}

// untargeted is the target of a figure that is only told.
var untargeted = math.Inf(1)

var figures []figure

func TestMain(m *testing.M) {
	code := m.Run()
	if len(figures) > 0 {
		printTable(os.Stdout)
	}
	os.Exit(code)
}

// report adds a figure to the table, and shows it at once as progress.
func report(what string, value, most float64, unit string) {
	f := figure{what: what, unit: unit, value: value, most: most}
	figures = append(figures, f)
	fmt.Fprintf(os.Stderr, "%s: %s\n", what, f.amount(value))
}

func printTable(w io.Writer) {
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "\nWORK\tMEASURED\tTARGET\t")
	for _, f := range figures {
		target, verdict := "≤ "+f.amount(f.most), "ok"
		if f.most == untargeted {
			target, verdict = "", ""
		} else if f.value > f.most {
			verdict = "MISSED"
		}
		fmt.Fprintf(table, "%s\t%s\t%s\t%s\n", f.what, f.amount(f.value), target, verdict)
	}
	table.Flush()
}

// amount keeps three digits, and all of a larger number.
func (f figure) amount(value float64) string {
	if value >= 100 {
		return strings.TrimSpace(fmt.Sprintf("%.0f %s", value, f.unit))
	}
	return strings.TrimSpace(strconv.FormatFloat(value, 'g', 3, 64) + " " + f.unit)
}
