package main

import (
	"math"
	"time"
)

// mostRuns is enough for a steady median of a figure under a millisecond.
const mostRuns = 1000

// A limit says how often to measure: for so many rounds, but to begin no further one once the budget is spent.
type limit struct {
	rounds int
	budget time.Duration
}

func exactly(rounds int) limit { return limit{rounds, math.MaxInt64} }

// interleave measures each contender once a round, starting with another each time, so that a drift in the machine's
// speed meets all alike. It returns their medians.
func interleave(l limit, contenders int, measure func(contender int) (float64, error)) ([]float64, error) {
	samples := make([][]float64, contenders)
	for round, start := 0, time.Now(); round == 0 || round < l.rounds && time.Since(start) < l.budget; round++ {
		for turn := range contenders {
			i := (round + turn) % contenders
			sample, err := measure(i)
			if err != nil {
				return nil, err
			}
			samples[i] = append(samples[i], sample)
		}
	}
	medians := make([]float64, contenders)
	for i := range medians {
		medians[i] = median(samples[i])
	}
	return medians, nil
}

// stopwatch returns the seconds that something took.
func stopwatch(run func() error) (float64, error) {
	start := time.Now()
	err := run()
	return time.Since(start).Seconds(), err
}
