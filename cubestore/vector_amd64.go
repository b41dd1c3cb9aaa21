//go:build !purego

package cubestore

import (
	"unsafe"

	"golang.org/x/sys/cpu"
)

func bestVectors() vectorKind {
	switch x := &cpu.X86; {
	case !x.HasAVX2 || !x.HasBMI2 || !x.HasPOPCNT:
		return noVectors
	case x.HasAVX512BW && x.HasAVX512VBMI2 && x.HasAVX512VL && x.HasAVX512VPOPCNTDQ:
		return avx512
	default:
		return avx2
	}
}

// These take a positive number of blocks, at any alignment. dst may be a or b.

//go:noescape
func orAVX2(dst, a, b unsafe.Pointer, blocks int)

//go:noescape
func orAVX512(dst, a, b unsafe.Pointer, blocks int)

//go:noescape
func andAVX2(dst, a, b unsafe.Pointer, blocks int)

//go:noescape
func andAVX512(dst, a, b unsafe.Pointer, blocks int)

//go:noescape
func andNotAVX2(dst, a, b unsafe.Pointer, blocks int)

//go:noescape
func andNotAVX512(dst, a, b unsafe.Pointer, blocks int)

//go:noescape
func countAVX2(words unsafe.Pointer, blocks int) int

//go:noescape
func countAVX512(words unsafe.Pointer, blocks int) int

// drainAVX512 counts words and clears them.
//
//go:noescape
func drainAVX512(words unsafe.Pointer, blocks int) int

// These return how many packed bytes the blocks have, and touch up to a block beyond those.

//go:noescape
func orPackedAVX2(dst, masks, packed unsafe.Pointer, blocks int, shuffles *[256]uint64) int

//go:noescape
func orPackedAVX512(dst, masks, packed unsafe.Pointer, blocks int) int

//go:noescape
func packAVX512(words, masks, packed unsafe.Pointer, blocks int) int

// squeezeAVX512 lists the words that are not zero and their indexes, in arrays that have room for all.
//
//go:noescape
func squeezeAVX512(words, kept, indexes unsafe.Pointer, blocks int) int

// These take a size in bytes, and stop at the first id that is not less than the limit.

// setOffsetsBMI2 takes at least four.
//
//go:noescape
func setOffsetsBMI2(words unsafe.Pointer, limit int, offsets unsafe.Pointer, size, less int) (ok bool)

// setBareBMI2 takes at least one, and reads 4 bytes of each.
//
//go:noescape
func setBareBMI2(words unsafe.Pointer, limit int, list unsafe.Pointer, size, width int, mask uint32) (least, most uint32)

// placeAVX512 is placeShort for at least one cell. It returns -1 if a set starts after the last place.
//
//go:noescape
func placeAVX512(ends, short, rows, counts, starts, longs unsafe.Pointer, n int, data unsafe.Pointer, last, width, most int) int

// These take a positive multiple of vectorLanes.

//go:noescape
func countUpAVX2(dst unsafe.Pointer, n int, first int32)

//go:noescape
func shiftInAVX2(keys, digits unsafe.Pointer, n int, radix int32)

// keepAVX512 takes a set of up to 16 words.
//
//go:noescape
func keepAVX512(cells, tuples unsafe.Pointer, n int, set unsafe.Pointer, words int, first int32) (kept int)

// These read a column of up to 32 bits, and stop at the first 16 cells that are not near enough to each other.

//go:noescape
func gather32AVX512(dst, cells unsafe.Pointer, n int, data unsafe.Pointer, size, width int, base int64) (done int)

//go:noescape
func gather64AVX512(dst, cells unsafe.Pointer, n int, data unsafe.Pointer, size, width int, base int64) (done int)
