//go:build !amd64 || purego

package cubestore

import "unsafe"

func bestVectors() vectorKind { return noVectors }

// None of these is called.
var (
	orAVX2, andAVX2, andNotAVX2         func(dst, a, b unsafe.Pointer, blocks int)
	orAVX512, andAVX512, andNotAVX512   func(dst, a, b unsafe.Pointer, blocks int)
	countAVX2, countAVX512, drainAVX512 func(words unsafe.Pointer, blocks int) int
	orPackedAVX2                        func(dst, masks, packed unsafe.Pointer, blocks int, shuffles *[256]uint64) int
	placeAVX512                         func(ends, short, rows, counts, starts, longs unsafe.Pointer, n int, data unsafe.Pointer, last, width, most int) int
	squeezeAVX512                       func(words, kept, indexes unsafe.Pointer, blocks int) int
	setOffsetsBMI2                      func(words unsafe.Pointer, limit int, offsets unsafe.Pointer, size, less int) bool
	setBareBMI2                         func(words unsafe.Pointer, limit int, list unsafe.Pointer, size, width int, mask uint32) (least, most uint32)
	orPackedAVX512, packAVX512          func(words, masks, packed unsafe.Pointer, blocks int) int
	countUpAVX2                         func(dst unsafe.Pointer, n int, first int32)
	shiftInAVX2                         func(keys, digits unsafe.Pointer, n int, radix int32)
	keepAVX512                          func(cells, tuples unsafe.Pointer, n int, set unsafe.Pointer, words int, first int32) int
	gather32AVX512, gather64AVX512      func(dst, cells unsafe.Pointer, n int, data unsafe.Pointer, size, width int, base int64) int
)
