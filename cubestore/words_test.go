package cubestore

import (
	"encoding/binary"
	"fmt"
	"math/bits"
	"math/rand/v2"
	"slices"
	"testing"
)

// withEachVectorKind runs a test with the plain loops, and with each kind of vector code that this processor can run.
// The test must not be parallel.
func withEachVectorKind(t *testing.T, test func(*testing.T)) {
	t.Helper()
	defer func() { vectors = bestVectors() }()
	for kind := range bestVectors() + 1 {
		vectors = kind
		t.Run(fmt.Sprintf("vectors %d", kind), test)
	}
}

func TestWordsOfEveryLength(t *testing.T) { withEachVectorKind(t, checkWords) }

func checkWords(t *testing.T) {
	t.Helper()
	rng := rand.New(rand.NewPCG(8, 9))
	for blocks := range 70 {
		n := blocks * blockWords
		a, b, stored, count := make([]uint64, n+1), make([]uint64, n+1), make([]byte, blocks%8), 0
		for i := range a {
			a[i], b[i] = rng.Uint64()|uint64(-(blocks%2)), rng.Uint64()&wordUnpackers[rng.IntN(256)].filled
		}
		for i := range n {
			stored, count = binary.LittleEndian.AppendUint64(stored, b[i]), count+bits.OnesCount64(a[i])
		}
		if got, drained := countWords(a[:n]), slices.Clone(a); got != count || drainWords(drained[:n]) != count || slices.Max(drained) != a[n] {
			t.Errorf("counted %d bits in %d words, want %d, or drained them wrongly", got, n, count)
		}
		masks, packed, storedMasks := make([]uint64, blocks), make([]byte, 8*n+blockBytes), []byte{}
		if blocks > 0 {
			packed = packed[:packBlocks(b[:n], masks, packed)]
		}
		for _, mask := range masks {
			storedMasks = binary.LittleEndian.AppendUint64(storedMasks, mask)
		}
		or := func(x, y uint64) uint64 { return x | y }
		for name, c := range map[string]struct {
			apply func(dst, a, b []uint64)
			want  func(x, y uint64) uint64
		}{
			"unite":     {uniteWords, or},
			"intersect": {intersectWords, func(x, y uint64) uint64 { return x & y }},
			"subtract":  {subtractWords, func(x, y uint64) uint64 { return x &^ y }},
			"stored":    {func(dst, _, _ []uint64) { orWords(dst, stored[blocks%8:]) }, or},
			"packed":    {func(dst, _, _ []uint64) { orPacked(dst, storedMasks, packed[:countStored(storedMasks)]) }, or},
		} {
			got, want := slices.Clone(a), slices.Clone(a)
			for i := range n {
				want[i] = c.want(a[i], b[i])
			}
			if c.apply(got[:n], got, b); !slices.Equal(got, want) {
				t.Errorf("%s is wrong for %d words", name, n)
			}
		}
	}
}

func TestKeysAndFiltersOfEveryLength(t *testing.T) {
	withEachVectorKind(t, func(t *testing.T) {
		t.Helper()
		rng := rand.New(rand.NewPCG(3, 4))
		for n := range 100 {
			cells, tuples, keys := make([]int32, n), make([]int32, n), make([]int32, n)
			countUp(cells, 7)
			var members, want []int32
			for tuple := rng.Int32N(100); int(tuple) < 15*n; tuple += 1 + rng.Int32N(3) {
				members = append(members, tuple)
			}
			for i := range tuples {
				if tuples[i] = rng.Int32N(int32(30 * n)); slices.Contains(members, tuples[i]) {
					want = append(want, int32(7+i))
				}
			}
			copy(keys, cells)
			shiftIn(keys, tuples, 5000)
			for i, key := range keys {
				if key != int32(7+i)*5000+tuples[i] {
					t.Fatalf("key %d of %d is %d", i, n, key)
				}
			}
			if got := newTupleSet(members).keep(cells, tuples); !slices.Equal(got, want) {
				t.Errorf("kept %v of %d cells, want %v", got, n, want)
			}
		}
	})
}

// TestScansWithEveryVectorKind builds and reads one table in each way, and reads each file in all the others.
func TestScansWithEveryVectorKind(t *testing.T) {
	rng := rand.New(rand.NewPCG(6, 7))
	input := randomTable(rng, 12_000, 3, 20_000, 5)
	var views []*View
	stream := copyStream(input.rows)
	withEachVectorKind(t, func(*testing.T) { views = append(views, recipe{}.view(t, input.schema, stream)) })
	for range 6 {
		q := randomQuestion(rng, input)
		q.measures, q.conditions = append(q.measures, 0), append(q.conditions, nil)
		want := q.groupRows(input)
		withEachVectorKind(t, func(*testing.T) { q.check(t, input.schema, views[rng.IntN(len(views))], want) })
	}
}
