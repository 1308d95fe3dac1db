//go:build mutants

package model_test

import (
	"cmp"
	"encoding/json"
	"flag"
	"fmt"
	"go/ast"
	"maps"
	"math"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

var judges = flag.String("by", "Scripts,Simulation", "the tests that each mutant meets, until one fails")

// TestMutants shows that the other tests can fail. One binary holds all mutants, and a variable in its environment wakes one.
func TestMutants(t *testing.T) {
	mutants, sources := anchoredMutants(t)
	require.False(t, t.Failed())
	binary := buildWith(t, mutants, sources)
	out, err := exec.Command(binary, "-test.run", "^TestScripts$").CombinedOutput()
	require.NoError(t, err, "the stories fail without a mutant:\n%s", out)

	stories, verdict := readStoryWords(t), regexp.MustCompile(`seed \d+: [^;\n]*|TestScripts/\w+|(?m:^panic: .*)`)
	for _, m := range mutants {
		t.Run(m.subject+": "+m.rule, func(t *testing.T) {
			t.Parallel()
			for _, judge := range judgesOf(m, stories) {
				run := exec.Command(binary, "-test.run", judge, "-test.failfast", "-shrink=false", "-histories", fmt.Sprint(*histories), "-with", *with)
				run.Env = append(run.Environ(), "MUTANT="+m.written)
				if out, err := run.CombinedOutput(); err != nil && verdict.Match(out) {
					fmt.Printf("%s: %s: caught by %s\n", m.subject, m.rule, verdict.Find(out))
					return
				}
			}
			t.Error("no test notices")
		})
	}
}

// judgesOf begins with the stories that are most like the mutant, of which one mostly catches it.
func judgesOf(m *mutant, stories storyWords) (patterns []string) {
	for judge := range strings.SplitSeq(*judges, ",") {
		if judge != "Scripts" {
			patterns = append(patterns, "^Test"+judge+"$")
			continue
		}
		for names, size := stories.likest(m.subject+" "+m.rule), 2; len(names) > 0; size *= 2 {
			size = min(size, len(names))
			patterns, names = append(patterns, "^TestScripts$/^("+strings.Join(names[:size], "|")+")$"), names[size:]
		}
	}
	return patterns
}

// storyWords holds for the stem of each word the stories that have it, with a 2 for one in the name. The empty stem has them all.
type storyWords map[string]map[string]float64

func stemsIn(text string) (stems []string) {
	for _, word := range regexp.MustCompile(`[a-z]{4,}`).FindAllString(strings.ToLower(text), -1) {
		stems = append(stems, word[:min(len(word), 5)])
	}
	return stems
}

func readStoryWords(t *testing.T) storyWords {
	paths, err := filepath.Glob("testdata/*.txt")
	require.NoError(t, err)
	words := storyWords{"": {}}
	for _, path := range paths {
		text, err := os.ReadFile(path)
		require.NoError(t, err)
		words[""][stem(path)] = 0
		for i, part := range []string{regexp.MustCompile(`(?m)^ .*`).ReplaceAllString(string(text), ""), stem(path)} {
			for _, word := range stemsIn(part) {
				if words[word] == nil {
					words[word] = map[string]float64{}
				}
				words[word][stem(path)] = float64(1 + i)
			}
		}
	}
	return words
}

// likest names all stories, first those that share the rarest words with a text.
func (words storyWords) likest(text string) []string {
	score := maps.Clone(words[""])
	for _, word := range stemsIn(text) {
		for story, weight := range words[word] {
			score[story] += weight * math.Log(float64(len(score))/float64(len(words[word])))
		}
	}
	return slices.SortedFunc(maps.Keys(score), func(a, b string) int { return cmp.Or(cmp.Compare(score[b], score[a]), cmp.Compare(a, b)) })
}

// switchboard is added to each package that has a mutant.
const switchboard = `
import "os"

var awakeMutant = os.Getenv("MUTANT")

func ifMutant[T any](name string, mutated, original T) T {
	if awakeMutant == name {
		return mutated
	}
	return original
}
`

func buildWith(t *testing.T, mutants []*mutant, sources map[string]string) (binary string) {
	dir, replace, byFile := t.TempDir(), map[string]string{}, map[string][]*mutant{}
	overlay := func(file, text string) {
		replace[file] = filepath.Join(dir, strings.ReplaceAll(file, "/", "_"))
		require.NoError(t, os.WriteFile(replace[file], []byte(text), 0o600))
	}
	for _, m := range mutants {
		byFile[m.file] = append(byFile[m.file], m)
	}
	for file, mutants := range byFile {
		overlay(file, withMutants(sources[file], mutants))
		overlay(path.Join(path.Dir(file), "switchboard.go"), regexp.MustCompile(`(?m)^package .*`).FindString(sources[file])+switchboard)
	}
	list, err := json.Marshal(map[string]any{"Replace": replace})
	require.NoError(t, err)
	binary, listed := filepath.Join(dir, "model.test"), filepath.Join(dir, "overlay.json")
	require.NoError(t, os.WriteFile(listed, list, 0o600))
	out, err := exec.Command("go", "test", "-c", "-vet=off", "-overlay", listed, "-o", binary).CombinedOutput()
	require.NoError(t, err, "a mutant does not compile:\n%s", out)
	return binary
}

// withMutants puts a mutated copy of a function's body at the top of that function, and one of a value beside the value.
func withMutants(source string, mutants []*mutant) string {
	type insertion struct {
		at   int
		text string
	}
	var insertions []insertion
	for _, m := range mutants {
		// The compiler blames the mutant's own lines for its faults.
		mutated := func(n ast.Node) string {
			return source[begin(n):m.offset] + "/*line " + m.written + "*/" + m.new + source[m.offset+len(m.old):end(n)]
		}
		switch f, isFunction := m.home.(*ast.FuncDecl); {
		case !isFunction:
			insertions = append(insertions, insertion{begin(m.home), fmt.Sprintf("ifMutant(%q, %s, ", m.written, mutated(m.home))}, insertion{end(m.home), ")"})
		case f.Type.Results == nil:
			insertions = append(insertions, insertion{begin(f.Body) + 1, fmt.Sprintf("if awakeMutant == %q { func() %s(); return };", m.written, mutated(f.Body))})
		default:
			results := source[begin(f.Type.Results):end(f.Type.Results)]
			insertions = append(insertions, insertion{begin(f.Body) + 1, fmt.Sprintf("if awakeMutant == %q { return func() %s %s() };", m.written, results, mutated(f.Body))})
		}
	}
	slices.SortFunc(insertions, func(a, b insertion) int { return cmp.Compare(b.at, a.at) })
	for _, i := range insertions {
		source = source[:i.at] + i.text + source[i.at:]
	}
	return source
}
