package kubebin

import (
	"fmt"
	"io"
	"strings"
)

const barWidth = 30

// progressBar draws the share of a download that was written to it.
// It only ever appends, so it reads as well in a log as on a terminal.
type progressBar struct {
	out         io.Writer
	size, done  int64
	drawnBlocks int
}

func newProgressBar(out io.Writer, name string, size int64) *progressBar {
	fmt.Fprintf(out, "Downloading %-32s [", name)
	return &progressBar{out: out, size: size}
}

func (b *progressBar) Write(p []byte) (int, error) {
	b.done += int64(len(p))
	if b.size > 0 {
		blocks := int(barWidth * b.done / b.size)
		fmt.Fprint(b.out, strings.Repeat("=", blocks-b.drawnBlocks))
		b.drawnBlocks = blocks
	}
	return len(p), nil
}

func (b *progressBar) finish() {
	fmt.Fprintf(b.out, "] %d MiB\n", b.done>>20)
}
