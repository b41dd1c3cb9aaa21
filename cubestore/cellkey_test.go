package cubestore

import (
	"math/rand/v2"
	"slices"
	"testing"
)

func TestKeysOutliveTheirLayout(t *testing.T) {
	const dims, rows = 9, 50
	rng := rand.New(rand.NewPCG(5, 5))
	var layout keyLayout
	cells, keys := newCoder(nil), fieldValues{spans: make([]span, rows)}
	var batches [][][]int32
	var found [][]int32
	encode := func(codes [][]int32) []int32 {
		for dim := range codes {
			layout.widen(dim, codes[dim])
		}
		layout.pack(&keys, codes, rows)
		cellOf := make([]int32, rows)
		cells.encode(cellOf, keys)
		return cellOf
	}
	for width := range 32 {
		codes := make([][]int32, dims)
		for dim := range codes {
			for range rows {
				codes[dim] = append(codes[dim], int32(rng.Int64N(1<<rng.IntN(width+1))))
			}
		}
		batches, found = append(batches, codes), append(found, encode(codes))
	}
	for i, codes := range batches {
		if !slices.Equal(encode(codes), found[i]) {
			t.Errorf("batch %d has other cells under the last layout", i)
		}
		for dim := range codes {
			all := make([]int32, cells.len())
			if layout.unpack(all, cells, dim); !slices.Equal(pick(nil, all, found[i]), codes[dim]) {
				t.Errorf("batch %d does not give back dimension %d", i, dim)
			}
		}
	}
}
