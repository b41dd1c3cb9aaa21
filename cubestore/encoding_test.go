package cubestore

import (
	"bytes"
	"math"
	"slices"
	"testing"
)

func series(n int, value func(i int) []byte) [][]byte {
	all := make([][]byte, n)
	for i := range all {
		all[i] = value(i)
	}
	return all
}

func TestEncodings(t *testing.T) {
	t.Parallel()
	d := newDictionary(t)
	for name, test := range map[string]struct {
		typ       Type
		temporal  DimSet
		values    [][]byte // in the order of their codes
		want      Encoding
		mostBytes int
	}{
		"booleans":         {Bytes, 0, [][]byte{{0}, {1}, nil}, AsBoolean, 0},
		"letters":          {Bytes, 0, [][]byte{{0}, []byte("Y")}, AsFixed, 2},
		"days":             {Int32, 1, series(400, func(i int) []byte { return i32(i - 200) }), AsDate, 0},
		"hours with a gap": {Int64, 1, series(400, func(i int) []byte { return i64((i + i/300) * 3600e6) }), AsTime, 60},
		"infinite times":   {Int64, 1, [][]byte{i64(math.MinInt64), i64(1), i64(2), i64(math.MaxInt64)}, AsTime, 40},
		"the two extremes": {Int64, 0, [][]byte{i64(math.MinInt64), i64(math.MaxInt64), nil}, AsInteger, 0},
		"squares":          {Int16, 0, series(100, func(i int) []byte { return i16(i*i - 50) }), AsInteger, 190},
		"one integer":      {Int32, 0, [][]byte{i32(-1)}, AsInteger, 0},
		"uuids":            {Bytes, 0, series(50, func(i int) []byte { return slices.Concat(i64(9), i64(i)) }), AsFixed, 800},
		"text":             {Bytes, 0, [][]byte{{}, {0}, {0, 0}, []byte("12345678"), []byte("12345678\x00"), nil}, AsDictionary, 32},
		"floats":           {Float64, 0, [][]byte{f64(math.NaN())}, AsFixed, 8},
		"an empty string":  {Bytes, 0, [][]byte{{}, nil}, AsFixed, 0},
		"only NULL":        {Int32, 0, [][]byte{nil}, AsFixed, 0},
	} {
		var rows []row
		for _, v := range slices.Backward(test.values) {
			rows = append(rows, row{v})
		}
		s := Schema{Fields: []Type{test.typ}, Dimensions: 1, Partition: -1, Temporal: test.temporal}
		v := recipe{dictionary: d}.view(t, s, copyStream(rows))
		same := func(a, b []byte) bool { return bytes.Equal(a, b) && (a == nil) == (b == nil) }
		if got := values(must(v.Tuples(1)).Column(0)); !slices.EqualFunc(got, test.values, same) {
			t.Errorf("%s: got back %x", name, got)
		}
		found, stored := must(v.Findings(t.Context())).Dimensions[0], v.members[0].dir.Dimensions[0].Stored
		if size := len(stored.Data.bytes) + len(stored.Numbers.Data.bytes); found.Encoding != test.want || found.Values != len(test.values) || size > test.mostBytes {
			t.Errorf("%s: found %+v in %d bytes", name, found, size)
		}
	}
}

func TestRangeOfManyValuesIsOneRun(t *testing.T) {
	t.Parallel()
	const n = 100_000
	input := table{schema: Schema{Fields: []Type{Int64, Int32}, Dimensions: 2, Partition: -1}}
	for i := range n {
		input.rows = append(input.rows, row{i64(i * 7919 % n), i32(i % 3)})
	}
	p := must(buildWith(t, newDictionary(t), input, Layout{OrderBy: []int{0}}))
	s := p.dir.skip(p.dir.base(), below(whole(p), 0, 500)[0].members)
	if s.len != 500 || len(s.ranges) != 1 || p.Kept() > 3*n {
		t.Errorf("500 values of a part of %d bytes are in %d cells", p.Kept(), s.len)
	}
}

func TestMalformedValues(t *testing.T) {
	data := blob{bytes: []byte("abc")}
	for name, v := range map[string]storedValues{
		"more values than cells": {Encoding: AsInteger, Width: 4, Len: 11},
		"a wide integer":         {Encoding: AsInteger, Width: 9, Len: 1},
		"too few bytes":          {Encoding: AsFixed, Width: 2, Len: 2, Data: data},
		"lengths past the end":   {Encoding: AsDictionary, Len: 2, Numbers: column{Base: 2}, Data: data},
		"a negative length":      {Encoding: AsDictionary, Len: 1, Numbers: column{Base: -1}, Data: data},
		"an unknown encoding":    {Encoding: "other"},
	} {
		if v.valid(10) {
			t.Errorf("%s: accepted", name)
		}
	}
}
