package main

import (
	"context"
	"fmt"
	"os"
	"regexp"
	"strconv"
	"strings"
	"time"
)

// A gauge is a line of a process's status file.
type gauge struct{ *regexp.Regexp }

var (
	// anonymousMemory leaves out mapped files, which are the program and its cubes.
	anonymousMemory = gauge{regexp.MustCompile(`RssAnon:\s*(\d+) kB`)}
	peakMemory      = gauge{regexp.MustCompile(`VmHWM:\s*(\d+) kB`)}
)

// mebibytes is missing on a system that does not tell.
func (g gauge) mebibytes(pid int) float64 {
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	kibibytes, err := findNumber(g.Regexp, status)
	if err != nil {
		return missing
	}
	return kibibytes / 1024
}

// watchMemory samples a process's anonymous memory. The function that stops it returns the most that it saw, in MiB.
func watchMemory(pid int) (stop func() float64) {
	done, result := make(chan struct{}), make(chan float64)
	go func() {
		ticker := time.NewTicker(25 * time.Millisecond)
		defer ticker.Stop()
		for peak := 0.0; ; {
			select {
			case <-ticker.C:
				peak = max(peak, anonymousMemory.mebibytes(pid))
			case <-done:
				result <- max(peak, anonymousMemory.mebibytes(pid))
				return
			}
		}
	}()
	return func() float64 {
		close(done)
		return <-result
	}
}

// awaitIdle returns once a process has used next to no processor time for longer than Cuboid waits between its chores.
func awaitIdle(ctx context.Context, pid int) {
	const pause, idleTicks = 1500 * time.Millisecond, 10
	for before := processorTicks(pid); ; {
		select {
		case <-ctx.Done():
			return
		case <-time.After(pause):
		}
		after := processorTicks(pid)
		if after-before < idleTicks {
			return
		}
		before = after
	}
}

// processorTicks counts hundredths of a second, and is 0 on a system that does not tell.
func processorTicks(pid int) (ticks int) {
	const user, system = 11, 12 // of the fields after the program's name
	stat, _ := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	_, rest, _ := strings.Cut(string(stat), ") ")
	for i, field := range strings.Fields(rest) {
		if n, err := strconv.Atoi(field); err == nil && (i == user || i == system) {
			ticks += n
		}
	}
	return ticks
}

func findNumber(pattern *regexp.Regexp, report []byte) (float64, error) {
	match := pattern.FindSubmatch(report)
	if match == nil {
		return 0, fmt.Errorf("nothing matches %s in:\n%s", pattern, report)
	}
	return strconv.ParseFloat(string(match[1]), 64)
}
