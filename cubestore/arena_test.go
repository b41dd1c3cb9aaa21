package cubestore

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"runtime/metrics"
	"slices"
	"syscall"
	"testing"
	"time"
)

// peakHeap returns the most that the live heap grew by while f ran.
func peakHeap(f func()) (peak int64) {
	live := func() int64 {
		runtime.GC()
		sample := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
		metrics.Read(sample)
		return int64(sample[0].Value.Uint64())
	}
	runtime.GC() // empties the pools
	before, done := live(), make(chan struct{})
	go func() {
		defer close(done)
		f()
	}()
	for {
		select {
		case <-done:
			return peak
		case <-time.After(10 * time.Millisecond):
			peak = max(peak, live()-before)
		}
	}
}

// leastPeak tries again while the peak is past a budget, because what is allocated during a slow collection counts as live.
func leastPeak(budget int64, f func()) int64 {
	peak := peakHeap(f)
	for try := 0; try < 4 && peak > budget; try++ {
		peak = min(peak, peakHeap(f))
	}
	return peak
}

func TestMemoryBoundsBuildsAndMerges(t *testing.T) {
	const rows, budget = 70_000, 13 << 20
	s := Schema{Fields: []Type{Int32, Int32, Bytes}, Dimensions: 2, Measures: []Measure{{Distinct, 2}, {Sum, 1}, {Min, 1}, {Max, 1}}}
	input := make([]row, rows)
	for i := range input {
		input[i] = row{i32(i % 7), i32(i / 7), binary.BigEndian.AppendUint64(make([]byte, 392, 400), uint64(i))}
	}
	stream := copyStream(input)
	var r recipe
	var part *Part
	build := func() {
		r = recipe{dictionary: newDictionary(t), memory: budget}
		part = r.part(t, s, stream)
	}
	if peak := leastPeak(budget, build); peak > budget || r.dictionary.Size() < 2*budget {
		t.Errorf("a build with %d bytes of ids took %d", r.dictionary.Size(), peak)
	}
	path := filepath.Join(t.TempDir(), "merged")
	peak := leastPeak(budget, func() {
		if err := Merge(t.Context(), []Slice{{Part: part}, {Part: part}}, path, Options{r.dictionary, budget}, FinishOptions{}); err != nil {
			t.Error(err)
		}
	})
	if peak > budget {
		t.Errorf("a merge took %d bytes", peak)
	}
	wantUsers(t, whole(openPart(t, path, r.dictionary)), rows)
	runtime.KeepAlive(stream)
}

func TestSpillingGivesTheSameFile(t *testing.T) {
	input, r := smallTable(), recipe{}
	want := must(os.ReadFile(r.build(t, input.schema, copyStream(input.rows))))
	r.memory = 300
	if got := must(os.ReadFile(r.build(t, input.schema, copyStream(input.rows)))); !bytes.Equal(got, want) {
		t.Error("the files differ")
	}
	if left := readFiles(r.dictionary.dir); len(left) != 1 {
		t.Errorf("%d files were left", len(left))
	}
}

func TestMemoryBoundsScansAndDeltas(t *testing.T) {
	input := visits(5000, 30)
	parts := split(t, input.schema, input.rows)
	for _, v := range []*View{whole(parts[0].Part), whole(parts[0].Part, parts[0].Part)} {
		q := query(nil, each(v, allDims(3)), []Aggregate{{Measure: 0}, {Measure: 1}})
		want := must(v.Scan(t.Context(), q)).Aggregate(0).AppendTo(nil)
		for q.Memory = 1; ; q.Memory *= 2 {
			r, err := v.Scan(t.Context(), q)
			if errors.Is(err, ErrTooLarge) {
				continue
			}
			if err != nil || q.Memory < int64(len(want)) || q.Memory > 4<<20 || !bytes.Equal(r.Aggregate(0).AppendTo(nil), want) {
				t.Errorf("with %d bytes, got %v or another answer", q.Memory, err)
			}
			break
		}
	}

	delta := NewDelta(usersSchema, []int{0, 1}, Options{newDictionary(t), 100 << 10})
	var err error
	for _, r := range users(0, 10_000) {
		err = delta.Add(r.body())
	}
	if _, viewErr := viewWith(usersSchema, nil, delta); !errors.Is(err, ErrTooLarge) || !errors.Is(viewErr, ErrTooLarge) {
		t.Errorf("got %v and %v", err, viewErr)
	}
}

// TestFullDisk limits the size of files, in a process of its own, so that each kind of write fails in turn.
func TestFullDisk(t *testing.T) {
	t.Parallel()
	const child = "CUBESTORE_FULL_DISK"
	if os.Getenv(child) == "" {
		cmd := exec.CommandContext(t.Context(), must(os.Executable()), "-test.run=^TestFullDisk$")
		cmd.Env = append(os.Environ(), child+"=1")
		if out, err := cmd.CombinedOutput(); err != nil {
			t.Fatalf("%v\n%s", err, out)
		}
		return
	}
	var original syscall.Rlimit
	if err := syscall.Getrlimit(syscall.RLIMIT_FSIZE, &original); err != nil {
		t.Fatal(err)
	}
	rows := users(50, 300)
	for i, r := range rows {
		r[0] = fmt.Appendf(nil, "%0100d", i) // makes the part larger than the dictionary
	}
	for _, memory := range []int64{0, 2000} {
		d := newDictionary(t)
		first := openPart(t, buildUsers(t, d, 0, 100), d)
		for limit := uint64(0); ; limit = 2*limit + 500 {
			dir := t.TempDir()
			if err := syscall.Setrlimit(syscall.RLIMIT_FSIZE, &syscall.Rlimit{Cur: limit, Max: original.Max}); err != nil {
				t.Fatal(err)
			}
			err := tryBuildWith(t.Context(), Options{d, memory}, usersSchema, copyStream(rows), dir, FinishOptions{})
			if err := syscall.Setrlimit(syscall.RLIMIT_FSIZE, &original); err != nil {
				t.Fatal(err)
			}
			if err == nil && limit > 0 {
				wantUsers(t, whole(first, openPart(t, filepath.Join(dir, "cube"), d)), 300)
				break
			}
			if wantEmptyDir(t, dir); !errors.Is(err, syscall.EFBIG) || len(readFiles(d.dir)) != 1 {
				t.Fatalf("with files of %d bytes, got %v", limit, err)
			}
		}
	}
}

func TestArenaReusesMemoryWithinItsLimit(t *testing.T) {
	mem := spillingArena(40<<20, t.TempDir())
	scratch, rng := mem.sibling(), rand.New(rand.NewPCG(4, 4))
	arrays := make([][]int32, 4)
	for round := range int32(60) {
		i, n := rng.IntN(len(arrays)), rng.IntN(1<<20)
		if rng.IntN(3) == 0 {
			free(scratch, arrays[i])
			arrays[i] = nil
		}
		had := len(arrays[i])
		arrays[i] = grow(scratch, arrays[i], n)[:had+n]
		if slices.Contains(arrays[i][:had], 0) || slices.ContainsFunc(arrays[i][had:], func(v int32) bool { return v != 0 }) {
			t.Fatalf("in round %d, an array lost its values or came with some", round)
		}
		fill(arrays[i], round+1)
		total := mem.used.Load()
		for _, data := range mem.mapped.idle {
			total += int64(len(data))
		}
		if total > mem.limit+minSpill {
			t.Fatalf("in round %d, it holds %d bytes", round, total)
		}
	}
	kept := blob{bytes: append(alloc[byte](scratch, minMapping)[:0], "kept"...)}
	mem.keepBlobs([]*blob{&kept})
	if scratch.release(); string(kept.bytes) != "kept" {
		t.Errorf("got %q", kept.bytes)
	}
	if mem.release(); mem.used.Load() != 0 || len(mem.mapped.live)+len(mem.mapped.idle) > 0 {
		t.Errorf("%d bytes, or some mappings, outlived the arenas", mem.used.Load())
	}
}
