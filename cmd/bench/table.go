package main

import (
	"fmt"
	"slices"
	"strings"
	"time"
)

// heading starts a table of costs. Rows are printed as they are measured.
func (b *bench) heading(labels ...string) {
	columns := append(labels, "Wall", "CPU", "Peak memory", "Forge API", "Forge git", "Upstream", "Received")
	fmt.Fprintln(b.out)
	b.cells(columns...)
	b.cells(slices.Repeat([]string{"---"}, len(columns))...)
}

func (b *bench) row(c cost, labels ...string) {
	b.cells(append(labels, seconds(c.wall), seconds(c.cpu), size(c.memory),
		fmt.Sprint(c.forge.API), fmt.Sprint(c.forge.Git), fmt.Sprint(c.upstream), size(c.bytes))...)
}

func (b *bench) cells(cells ...string) { fmt.Fprintf(b.out, "| %s |\n", strings.Join(cells, " | ")) }

func seconds(d time.Duration) string {
	switch {
	case d == 0:
		return ""
	case d < time.Second:
		return fmt.Sprintf("%d ms", d.Milliseconds())
	}
	return fmt.Sprintf("%.1f s", d.Seconds())
}

func size(bytes int64) string {
	switch {
	case bytes == 0:
		return ""
	case bytes < 1e6:
		return fmt.Sprintf("%.0f kB", float64(bytes)/1e3)
	}
	return fmt.Sprintf("%.1f MB", float64(bytes)/1e6)
}

func ratio[N ~int | ~int64](theirs, ours N) string {
	if ours == 0 {
		return ""
	}
	return fmt.Sprintf("%.1f×", float64(theirs)/float64(ours))
}
