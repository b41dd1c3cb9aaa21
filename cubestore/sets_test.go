package cubestore

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"
)

func TestColumnKeepsEveryWidth(t *testing.T) {
	withEachVectorKind(t, func(t *testing.T) {
		t.Helper()
		rng := rand.New(rand.NewPCG(1, 2))
		for width := range 65 {
			base, all := int64(rng.Uint64()), make([]int64, 1+rng.IntN(3000))
			for i := range all {
				all[i] = base + int64(rng.Uint64()&(math.MaxUint64>>(64-width)))
			}
			c := packColumn(nil, all)
			if last := len(all) - 1; c.at(last) != all[last] || !c.valid(len(all)) {
				t.Errorf("%d bits: the last value is %d, want %d", width, c.at(last), all[last])
			}
			for _, gap := range []int{1, 2, 5, 40} {
				var cells []int32
				for cell := 0; cell < len(all); cell += 1 + rng.IntN(gap) {
					cells = append(cells, int32(cell))
				}
				cells[rng.IntN(len(cells))] = 0 // they need not ascend
				got, want := make([]int64, len(cells)), pick(nil, all, cells)
				gather(got, &c, cells)
				if !slices.Equal(got, want) || !slices.EqualFunc(gathered(nil, &c, cells), want, func(a int32, b int64) bool { return a == int32(b) }) {
					t.Errorf("%d bits, gaps of up to %d: the values differ", width, gap)
				}
			}
		}
	})
}

// randomSet has stretches of very different density.
func randomSet(rng *rand.Rand, size int) (ids []int32) {
	for id := rng.IntN(size); id < size && rng.IntN(12) > 0; {
		gap := 1 << (2 * rng.IntN(9))
		for n := rng.IntN(1 << rng.IntN(14)); n > 0 && id < size; n-- {
			ids, id = append(ids, int32(id)), id+1+rng.IntN(gap)
		}
	}
	return ids
}

func TestUnionsOfEveryEncoding(t *testing.T) { withEachVectorKind(t, checkUnions) }

func checkUnions(t *testing.T) {
	t.Helper()
	rng := rand.New(rand.NewPCG(1, 2))
	for _, size := range []int{1, 255, 256, 1 << 16, 1 << 20, 1<<24 + 1} {
		d := &directory{Spaces: []idSpace{{Size: size}}}
		w, sets := setWriter{idBytes: d.Spaces[0].idBytes()}, make([][]int32, 200)
		a := &assignment{cells: sequence(nil, len(sets)), len: 60}
		want := make([][]int32, a.len)
		for cell := range sets {
			// Row 0 is heavy enough to be shared between cores, and some rows have no cell or one.
			row := rng.IntN(2) * rng.IntN(a.len)
			sets[cell], a.rows = randomSet(rng, size), append(a.rows, int32(row))
			w.add(sets[cell])
			want[row] = append(want[row], sets[cell]...)
		}
		a.cuboid = &cuboid{Spaces: []cellIDs{joinSets(nil, []setWriter{w})}}
		for cell, ids := range sets {
			if got := d.setReader(a.cuboid, 0).appendIDs(nil, int32(cell)); !slices.Equal(got, ids) {
				t.Fatalf("%d ids, cell %d: %d ids came back as %d", size, cell, len(ids), len(got))
			}
		}
		counts := must(d.countDistinct(t.Context(), a, 0, false))
		united := d.setReader(&cuboid{Spaces: []cellIDs{must(d.uniteSets(t.Context(), a, 0))}}, 0)
		for row, ids := range want {
			slices.Sort(ids)
			ids = slices.Compact(ids)
			if got := united.appendIDs(nil, int32(row)); !slices.Equal(got, ids) || counts[row] != int64(len(ids)) {
				t.Fatalf("%d ids, row %d: counted %d and listed %d, want %d", size, row, counts[row], len(got), len(ids))
			}
		}
	}
}

// Runs of a few ids in each of many windows are given up for a bare list, after they have been written.
func TestUnionFallsBackToABareList(t *testing.T) {
	b, w := getBitset(windowBlocks), setWriter{idBytes: 2}
	var ids []int32
	for id := int32(20 * blockIDs); len(ids) < 200; id += blockIDs / 3 {
		ids = append(ids, id)
	}
	setBits(b.words, ids)
	w.addBlocks(b.words, 20, 90)
	r := (&directory{Spaces: []idSpace{{Size: 60_000}}}).setReader(&cuboid{Spaces: []cellIDs{joinSets(nil, []setWriter{w})}}, 0)
	if got := r.appendIDs(nil, 0); !slices.Equal(got, ids) || len(w.data) != 2*len(ids) {
		t.Errorf("%d ids came back from %d bytes as %v", len(ids), len(w.data), got)
	}
}

func TestEachDensityHasItsForm(t *testing.T) {
	var ids []int32
	for i, gap := range []int{2, 500, 40} {
		for id := i * windowIDs / 4; id < (i+1)*windowIDs/4; id += gap {
			ids = append(ids, int32(id))
		}
	}
	w := setWriter{idBytes: 3}
	w.add(ids)
	var forms []runForm
	for r, data := new(run), w.data; len(data) > 0; forms = append(forms, r.form) {
		data = r.cut(data)
	}
	if want := []runForm{denseRun, offsetRun, packedRun}; !slices.Equal(forms, want) {
		t.Errorf("got the forms %v, want %v", forms, want)
	}
}

// Whether a scan's cores share a row depends on timing, so the step that joins their work is tested alone.
func TestAbsorb(t *testing.T) {
	r, a, b := setReader{idBytes: 2, idMask: 0xffff}, getBitset(4), getBitset(4)
	a.addBare(r, []byte{0, 2, 1, 2, 7: 0}[:4])
	b.addBare(r, []byte{1, 0, 0, 2, 0, 7, 9: 0}[:6])
	if a.absorb(b); a.takeCount(100, nil, 0) != 4 {
		t.Error("the union does not have 4 ids")
	}
	if left := countWords(a.words) + countWords(b.words); left != 0 {
		t.Errorf("%d bits were left for the next union", left)
	}
}
