package cubestore

import (
	"encoding/binary"
	"math/bits"
	"slices"
)

// A keyLayout packs the codes of a loader's cell into the fewest words. A dimension that needs more bits gets the
// next free ones, and a key leaves out its last words if they are zero, so the earlier keys stay as they are.
type keyLayout struct {
	pieces []keyPiece
	widths [MaxDimensions]int
	used   int // bits
}

// A keyPiece is some bits of a code, within one word.
type keyPiece struct {
	dim, word int
	from, to  uint8 // its place in the code and in the word
	mask      uint64
}

func (p keyPiece) put(words []uint64, codes []int32) {
	mask, turn := p.mask<<p.from, int(p.to)-int(p.from)
	for i, code := range codes[:len(words)] {
		words[i] |= bits.RotateLeft64(uint64(code)&mask, turn)
	}
}

// widen makes room for some codes of a dimension.
func (l *keyLayout) widen(dim int, codes []int32) {
	var all int32
	for _, code := range codes {
		all |= code
	}
	for need := bits.Len32(uint32(all)); l.widths[dim] < need; {
		n := min(need-l.widths[dim], 64-l.used%64)
		l.pieces = append(l.pieces, keyPiece{dim, l.used / 64, uint8(l.widths[dim]), uint8(l.used % 64), 1<<n - 1})
		l.widths[dim], l.used = l.widths[dim]+n, l.used+n
	}
}

// pack overwrites keys with those of n rows, given their codes by dimension.
func (l *keyLayout) pack(keys *fieldValues, codes [][]int32, n int) {
	size := 8 * max(1, (l.used+63)/64)
	data, spans := slices.Grow(keys.data[:0], n*size)[:n*size], keys.spans[:n]
	for at := 0; at < size; at += 8 {
		var words [batchRows]uint64
		for _, p := range l.pieces {
			if p.word == at/8 {
				p.put(words[:n], codes[p.dim])
			}
		}
		for row, word := range words[:n] {
			if binary.LittleEndian.PutUint64(data[row*size+at:], word); at == 0 || word != 0 {
				spans[row] = span{int32(row * size), int32(at + 8)}
			}
		}
	}
	*keys = fieldValues{data, spans}
}

// unpack adds to dst, which is zeros, one dimension's code in each key.
func (l *keyLayout) unpack(dst []int32, keys *coder, dim int) {
	for _, p := range l.pieces {
		for cell := 0; p.dim == dim && cell < len(dst); cell++ {
			if at := keys.start(cell) + 8*p.word; p.word == 0 || at < keys.start(cell+1) {
				dst[cell] |= int32(binary.LittleEndian.Uint64(keys.data[at:at+8]) >> (p.to & 63) & p.mask << (p.from & 63))
			}
		}
	}
}
