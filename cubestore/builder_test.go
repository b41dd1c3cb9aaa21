package cubestore

import (
	"bytes"
	"context"
	"errors"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
)

func smallTable() table { return randomTable(rand.New(rand.NewPCG(3, 3)), 200, 4, 60, 5) }

func wantEmptyDir(t *testing.T, dir string) {
	t.Helper()
	if left := must(os.ReadDir(dir)); len(left) > 0 {
		t.Errorf("the failed build left %v", left)
	}
}

func TestInvalidSchema(t *testing.T) {
	one := []Type{Bytes}
	for want, s := range map[string]Schema{
		"2 dimensions with 1 fields": {Fields: one, Dimensions: 2},
		"the limit is 64":            {Fields: make([]Type, 65), Dimensions: 65},
		"partition 0":                {Fields: one},
		"unknown type":               {Fields: []Type{99}, Dimensions: 1},
		"unknown operation":          {Fields: one, Dimensions: 1, Measures: []Measure{{99, 0}}},
		"missing field":              {Fields: one, Dimensions: 1, Measures: []Measure{{Count, 1}}},
		"not a number":               {Fields: one, Dimensions: 1, Measures: []Measure{{Sum, 0}}},
		"missing dimension":          {Fields: one, Dimensions: 1, Cuboids: []DimSet{2}},
	} {
		if _, err := NewBuilder(t.Context(), s, Options{Dictionary: newDictionary(t)}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want an error about %q", err, want)
		}
	}
}

// tryBuild returns the first error of a build into dir.
func tryBuild(ctx context.Context, d *Dictionary, s Schema, stream []byte, dir string, o FinishOptions) error {
	return tryBuildWith(ctx, Options{Dictionary: d}, s, stream, dir, o)
}

func tryBuildWith(ctx context.Context, options Options, s Schema, stream []byte, dir string, o FinishOptions) error {
	b, err := NewBuilder(ctx, s, options)
	if err != nil {
		return err
	}
	defer b.Close()
	if _, err := b.Write(stream); err != nil {
		return err
	}
	return b.Finish(ctx, filepath.Join(dir, "cube"), o)
}

var streamSchema = Schema{Fields: []Type{Int32, Numeric}, Dimensions: 1, Measures: []Measure{{Max, 0}, {Sum, 1}, {Distinct, 1}}}

func TestInvalidStream(t *testing.T) {
	good := copyStream([]row{{i32(1), num("1")}})
	for _, c := range []struct {
		want   string
		stream []byte
	}{
		{"signature is missing", []byte(strings.Repeat("1,2\n", 10))},
		{"unknown flags", slices.Concat(good[:12], []byte{1}, good[13:])},
		{"trailer is missing", nil},
		{"trailer is missing", good[:len(good)-2]},
		{"trailer is missing", good[:len(good)-5]},
		{"follows the trailer", slices.Concat(good, []byte{0})},
		{"1 fields, not 2", copyStream([]row{{i32(1)}})},
		{"length -2", slices.Concat(good[:21], i32(-2), good[25:])},
		{"field 0: a value of 8 bytes", copyStream([]row{{i64(1), nil}})},
		{"field 1: a value of 4 bytes", copyStream([]row{{nil, i32(1)}})},
	} {
		dir, d := t.TempDir(), newDictionary(t)
		if err := tryBuild(t.Context(), d, streamSchema, c.stream, dir, FinishOptions{}); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("got %v, want an error about %q", err, c.want)
		}
		wantEmptyDir(t, dir)
	}
}

func FuzzWrite(f *testing.F) {
	f.Add(copyStream([]row{{i32(1), num("1.5")}, {nil, num("NaN")}, {i32(1), nil}}))
	f.Fuzz(func(t *testing.T, stream []byte) {
		dir, d := t.TempDir(), newDictionary(t)
		if err := tryBuild(t.Context(), d, streamSchema, stream, dir, FinishOptions{}); err != nil {
			wantNoPanic(t, err)
			wantEmptyDir(t, dir)
			return
		}
		if err := readAll(t.Context(), whole(openPart(t, filepath.Join(dir, "cube"), d))); err != nil && !errors.Is(err, ErrInexact) {
			t.Fatal(err)
		}
	})
}

func wantNoPanic(t *testing.T, err error) {
	t.Helper()
	if strings.Contains(err.Error(), "internal error") {
		t.Fatal(err)
	}
}

func TestSameFileHoweverTheStreamIsCut(t *testing.T) {
	t.Parallel()
	input := smallTable()
	input.rows[7][input.schema.Dimensions] = bytes.Repeat([]byte("x"), batchBytes+1)
	stream := copyStream(input.rows)
	withExtension := slices.Concat(stream[:15], i32(3), []byte("abc"), stream[19:])
	var r recipe
	want := must(os.ReadFile(r.build(t, input.schema, withExtension)))
	for _, r.piece = range []int{3, 1000} {
		if got := must(os.ReadFile(r.build(t, input.schema, withExtension))); !bytes.Equal(got, want) {
			t.Errorf("writing %d bytes at a time gave another file", r.piece)
		}
	}
}

func TestConcurrentStreamsMakeOnePart(t *testing.T) {
	t.Parallel()
	const streams, rows = 3, 5 * batchRows
	s := Schema{Fields: []Type{Int32, Bytes, Int32}, Dimensions: 1, Measures: []Measure{{Distinct, 1}, {Count, 2}, {Sum, 2}}}
	input := make([]row, streams*rows)
	var ids, counts, sum [2]int
	for i := range input {
		day := i % 2
		input[i] = row{[][]byte{nil, i32(7)}[day], []byte(strconv.Itoa(i % 5000 * 99991)), nil}
		if ids[day] = 2500; i%11 == 0 || i > 2*rows { // NULL is common in some streams, and absent in one
			input[i][2], counts[day], sum[day] = i32(i), counts[day]+1, sum[day]+i
		}
	}
	d, path := newDictionary(t), filepath.Join(t.TempDir(), "cube")
	b := must(NewBuilder(t.Context(), s, Options{d, 64 << 20}))
	defer b.Close()
	var writers sync.WaitGroup
	for i, stream := range b.Streams(streams) {
		writers.Go(func() { must(stream.Write(copyStream(input[i*rows:][:rows]))) })
	}
	writers.Wait()
	if got := b.Partitions(); !maps.Equal(got, map[string]int64{"": streams * rows / 2, string(i32(7)): streams * rows / 2}) {
		t.Errorf("got the partitions %v", got)
	}
	if err := b.Finish(t.Context(), path, FinishOptions{}); err != nil {
		t.Fatal(err)
	}
	v := whole(openPart(t, path, d))
	r := must(v.Scan(t.Context(), query(nil, each(v, 1), []Aggregate{{Measure: 0}, {Measure: 1}, {Measure: 2}})))
	for measure, want := range [][2]int{ids, counts, sum} {
		for i, key := range values(r.Dimension(0)) {
			if got := readInteger(values(r.Aggregate(measure))[i]); got != int64(want[bit(key != nil)]) {
				t.Errorf("measure %d is %d for %v, and not one of %v", measure, got, key, want)
			}
		}
	}
}

func TestFinish(t *testing.T) {
	input, d, path := smallTable(), newDictionary(t), filepath.Join(t.TempDir(), "cube")
	input.schema.Cuboids = []DimSet{0b0101, 0b0010, 0b0101, 0b1111}
	if err := os.WriteFile(path+".tmp", []byte("left by a crash"), 0o644); err != nil {
		t.Fatal(err)
	}
	b := must(NewBuilder(t.Context(), input.schema, Options{Dictionary: d}))
	defer b.Close()
	if must(b.Write(copyStream(input.rows))); b.Rows() != int64(len(input.rows)) {
		t.Errorf("the builder counts %d rows", b.Rows())
	}
	var steps []int
	var total int
	o := FinishOptions{Rank: rankText(input.schema), Meta: []byte("note"), Progress: func(done, n int) { steps, total = append(steps, done), n }}
	if err := b.Finish(t.Context(), path, o); err != nil {
		t.Fatal(err)
	}
	if _, err := b.Write([]byte{0}); err == nil || b.Finish(t.Context(), path, o) == nil {
		t.Error("a finished builder took more work")
	}

	c, info := openPart(t, path, d), must(os.Stat(path))
	if files := must(os.ReadDir(filepath.Dir(path))); len(files) != 1 || info.Mode() != 0o600 {
		t.Errorf("got %v with mode %v", files, info.Mode())
	}
	if string(c.Meta()) != "note" || c.Rows() != b.Rows() || c.Size() != info.Size() {
		t.Errorf("got meta %q, %d rows and %d bytes", c.Meta(), c.Rows(), c.Size())
	}
	if !slices.IsSorted(steps) || steps[len(steps)-1] != total || total != len(c.Cuboids()) {
		t.Errorf("progress went %v of %d for %d cuboids", steps, total, len(c.Cuboids()))
	}
	for _, dims := range input.schema.Cuboids {
		if !slices.ContainsFunc(c.Cuboids(), func(info CuboidInfo) bool { return info.Dims == dims }) {
			t.Errorf("the declared cuboid %v is missing", dims.Dims())
		}
	}
}

func TestFailedFinishLeavesNothing(t *testing.T) {
	s := Schema{Fields: []Type{Int32, Opaque}, Dimensions: 1, Measures: []Measure{{Distinct, 1}}, Cuboids: []DimSet{0}}
	stream := copyStream([]row{{i32(1), []byte("a")}, {i32(2), []byte("b")}})
	ranked := func(ranks []uint32, err error) Rank {
		return func(context.Context, int, [][]byte) ([]uint32, error) { return ranks, err }
	}
	for want, options := range map[string]func(cancel func()) FinishOptions{
		"needs a Rank":   func(func()) FinishOptions { return FinishOptions{} },
		"no operator":    func(func()) FinishOptions { return FinishOptions{Rank: ranked(nil, errors.New("no operator"))} },
		"for each value": func(func()) FinishOptions { return FinishOptions{Rank: ranked([]uint32{0}, nil)} },
		"dense rank":     func(func()) FinishOptions { return FinishOptions{Rank: ranked([]uint32{0, 9}, nil)} },
		"canceled": func(cancel func()) FinishOptions {
			cancel()
			return FinishOptions{Rank: rankText(s)}
		},
		"context canceled": func(cancel func()) FinishOptions {
			return FinishOptions{Rank: rankText(s), Progress: func(done, total int) {
				if done == total {
					cancel()
				}
			}}
		},
	} {
		ctx, cancel := context.WithCancel(t.Context())
		dir, d := t.TempDir(), newDictionary(t)
		if err := tryBuild(ctx, d, s, stream, dir, options(cancel)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want an error about %q", err, want)
		}
		cancel()
		wantEmptyDir(t, dir)
		wantUsers(t, whole(openPart(t, buildUsers(t, d, 0, 10), d)), 10)
	}
}

func TestRepeatedPairsTakeNoMemory(t *testing.T) {
	var s pairSet
	cells, codes := make([]int32, batchRows), make([]int32, batchRows)
	for i := range cells {
		cells[i], codes[i] = int32(i%2), int32(i/2%2*2)
	}
	for range 3 * minPendingPairs / batchRows {
		if s.add(cells, codes, 3, 3); len(s.pending.keys)+len(s.settled.items) > minPendingPairs+batchRows {
			t.Fatalf("holding %d pairs", len(s.pending.keys)+len(s.settled.items))
		}
	}
	if s.settle(); !slices.Equal(s.settled.items, []int32{0, 2, 0, 2}) || !slices.Equal(s.settled.starts, []int{0, 2, 4, 4}) {
		t.Errorf("got %v", s.settled)
	}
}
