package model_test

import (
	"flag"
	"fmt"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/lotse-k8s/lotse/internal/world"
)

var (
	histories = flag.Int("histories", 1000, "how many histories the simulation plays")
	firstSeed = flag.Uint64("seed", 1, "the seed of the first history")
	with      = flag.String("with", "", "subjects in testdata/histories that take part in every history, with commas between")
	failures  = flag.Int64("failures", 1, "after how many histories that fail the simulation stops")
	shrinks   = flag.Bool("shrink", true, "shrink a history that fails")
)

func TestMain(m *testing.M) {
	debug.SetGCPercent(1000) // The heap is tiny, and all of it garbage.
	runtime.MemProfileRate = 0
	m.Run()
}

// TestSimulation plays random histories of edits and faults. The world checks its
// rules after every action. Once the faults stop, it must come to match the spec.
func TestSimulation(t *testing.T) {
	subjects := readSubjects(t, strings.FieldsFunc(*with, func(r rune) bool { return r == ',' }))
	var next, passes, failed atomic.Int64
	var workers sync.WaitGroup
	for range runtime.GOMAXPROCS(0) {
		workers.Go(func() {
			for i := next.Add(1) - 1; i < int64(*histories) && failed.Load() < *failures; i = next.Add(1) - 1 {
				h := newHistory(*firstSeed+uint64(i), subjects)
				w := h.play(true)
				if passes.Add(int64(w.Counts().Passes)); len(w.Violations()) > 0 && failed.Add(1) <= *failures {
					t.Error(h.shrink().explain())
				}
			}
		})
	}
	workers.Wait()
	t.Logf("%d histories, %d passes", *histories, passes.Load())
}

func (h history) script() []string { return slices.Concat(h.opening, h.events, h.close) }

func (h history) play(muted bool) *world.World {
	w := world.New(h.seed)
	if muted {
		w.Mute()
	}
	for _, line := range h.script() {
		if len(w.Violations()) > 0 {
			break
		}
		w.Tell("> " + line)
		if err := w.Do(line); err != nil {
			panic(fmt.Sprintf("seed %d: %s: %v", h.seed, line, err))
		}
	}
	return w
}

// shrink drops events for as long as the history still fails.
func (h history) shrink() history {
	for before := -1; *shrinks && before != len(h.events); {
		before = len(h.events)
		for i := len(h.events) - 1; i >= 0; i-- {
			shorter := h
			shorter.events = slices.Delete(slices.Clone(h.events), i, i+1)
			if len(shorter.play(true).Violations()) > 0 {
				h = shorter
			}
		}
	}
	return h
}

func (h history) explain() string {
	const lastLines = 120
	w := h.play(false)
	story := strings.Split(w.Story(), "\n")
	return fmt.Sprintf("seed %d: %s\n\nthe shrunk script:\n%s\n\nthe end of its story:\n%s\n\nto repeat it: go test ./model -run Simulation -histories 1 -seed %[1]d -with=%[5]s",
		h.seed, strings.Join(w.Violations(), "; "), strings.Join(h.script(), "\n"), strings.Join(story[max(0, len(story)-lastLines):], "\n"), *with)
}
