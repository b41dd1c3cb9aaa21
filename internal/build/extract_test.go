package build

import (
	"math/rand/v2"
	"testing"
)

func TestGroupShare(t *testing.T) {
	const rows = 20 * mostTrial
	for _, c := range []struct {
		values      int
		least, most float64
	}{{1000, 0.0004, 0.0006}, {150_000, 0.06, 0.09}, {2_000_000, 0.6, 1}, {1 << 40, 0.99, 1}} {
		random, counts, sizes := rand.New(rand.NewPCG(1, 1)), map[int]int{}, map[int]float64{}
		for range mostTrial {
			counts[random.IntN(c.values)]++
		}
		for _, size := range counts {
			sizes[size]++
		}
		if share := groupShare(sizes, rows); share < c.least || share > c.most {
			t.Errorf("%d values give a share of %g, want %g to %g", c.values, share, c.least, c.most)
		}
	}
}
