// Package pgarray writes and reads one-dimensional arrays in Postgres's binary format.
package pgarray

import (
	"encoding/binary"
	"errors"
	"iter"
)

const (
	headerLen = 20
	nullLen   = 0xFFFFFFFF
)

// Header starts an array of n elements of a type. Each element is then appended
// as its length and its bytes.
func Header(element uint32, n int) []byte {
	out := make([]byte, 0, headerLen+12*n)
	for _, word := range [...]uint32{1, 1, element, uint32(n), 1} { //nolint:gosec // results are bounded far below
		out = binary.BigEndian.AppendUint32(out, word) // dimensions, may hold NULL, type, length, lower bound
	}
	return out
}

// Append appends an element that is not NULL.
func Append(array, value []byte) []byte {
	return append(binary.BigEndian.AppendUint32(array, uint32(len(value))), value...) //nolint:gosec // values are under 1 GiB
}

// AppendNull appends a NULL element.
func AppendNull(array []byte) []byte { return binary.BigEndian.AppendUint32(array, nullLen) }

// AppendInt appends an element of type integer.
func AppendInt(array []byte, n int) []byte {
	return binary.BigEndian.AppendUint64(array, 4<<32|uint64(uint32(n))) //nolint:gosec // row and set numbers fit
}

// Ints reads an integer[] without NULLs. A NULL array is an empty one.
func Ints(array []byte) ([]int32, error) {
	if len(array) < headerLen {
		return nil, nil
	}
	body := array[headerLen:]
	n := int(binary.BigEndian.Uint32(array[12:]))
	if len(body) != 8*n {
		return nil, errors.New("malformed integer array")
	}
	ints := make([]int32, n)
	for i := range ints {
		ints[i] = int32(binary.BigEndian.Uint32(body[8*i+4:])) //nolint:gosec // two's complement
	}
	return ints, nil
}

// AppendNullable appends an element, which is NULL if it is nil.
func AppendNullable(array, value []byte) []byte {
	if value == nil {
		return AppendNull(array)
	}
	return Append(array, value)
}

// Elements yields the elements of an array that has no header, with nil for NULL.
func Elements(body []byte) iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		for len(body) > 0 {
			var value []byte
			n := binary.BigEndian.Uint32(body)
			if body = body[4:]; n != nullLen {
				value, body = body[:n:n], body[n:]
			}
			if !yield(value) {
				return
			}
		}
	}
}

// Signed reads an integer, a date or a timestamp as a number that keeps its order.
func Signed(value []byte) int64 {
	n := int64(int8(value[0])) //nolint:gosec // two's complement
	for _, b := range value[1:] {
		n = n<<8 | int64(b)
	}
	return n
}
