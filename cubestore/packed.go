package cubestore

import (
	"encoding/binary"
	"math/bits"
)

// A packed block is its bytes that are not zero, and a 64-bit mask that says which those are. One instruction of
// AVX-512 unpacks it, however many ids it has.

// maskBytes is the size of a block's mask.
const maskBytes = 8

// packBlocks fills masks and packed, which has room for a block more, and returns how many bytes it took of that.
func packBlocks(words, masks []uint64, packed []byte) (n int) {
	masks, packed = masks[:len(words)/blockWords], packed[:8*len(words)+blockBytes]
	if vectors == avx512 {
		return packAVX512(address(words), address(masks), address(packed), len(masks))
	}
	clear(masks)
	for i, word := range words {
		for word != 0 {
			at := bits.TrailingZeros64(word) / 8
			masks[i/blockWords] |= 1 << (i%blockWords*8 + at)
			packed[n], n = byte(word>>(8*at)), n+1
			word &^= 0xff << (8 * at)
		}
	}
	return n
}

// orPacked unites packed blocks with as many others. It reads up to a block past the packed bytes.
func orPacked(dst []uint64, masks, packed []byte) {
	used, blocks := 0, len(dst)/blockWords
	masks, padded := masks[:blocks*maskBytes:len(masks)], packed[:len(packed)+blockBytes]
	switch {
	case vectors == noVectors || blocks == 0:
		for i, mask := range masks {
			dst[i] |= wordUnpackers[mask].unpack(binary.LittleEndian.Uint64(padded[used:]))
			used += bits.OnesCount8(mask)
		}
	case vectors == avx2:
		used = orPackedAVX2(address(dst), address(masks), address(padded), blocks, wordShuffles)
	default:
		used = orPackedAVX512(address(dst), address(masks), address(padded), blocks)
	}
	if used != len(packed) {
		panic("a packed run's masks are not those of its bytes")
	}
}

// A wordUnpacker moves a word's packed bytes to their places without a branch: by four bytes, by two, and by one.
type wordUnpacker struct{ byFour, byTwo, byOne, filled uint64 }

func (u *wordUnpacker) unpack(word uint64) uint64 {
	word ^= (word ^ word<<32) & u.byFour
	word ^= (word ^ word<<16) & u.byTwo
	word ^= (word ^ word<<8) & u.byOne
	return word & u.filled
}

// These are by a word's byte of a mask. A shuffle is an operand of PSHUFB.
var wordUnpackers, wordShuffles = func() (unpackers *[256]wordUnpacker, shuffles *[256]uint64) {
	unpackers, shuffles = new([256]wordUnpacker), new([256]uint64)
	for mask := range unpackers {
		u, from := &unpackers[mask], 0
		for to := range 8 {
			if mask>>to&1 == 0 {
				shuffles[mask] |= 0x80 << (8 * to)
				continue
			}
			shuffles[mask] |= uint64(from) << (8 * to)
			at := from
			for i, moved := range []*uint64{&u.byFour, &u.byTwo, &u.byOne} {
				if step := 4 >> i; (to-from)&step != 0 {
					at += step
					*moved |= 0xff << (8 * at)
				}
			}
			u.filled, from = u.filled|0xff<<(8*to), from+1
		}
	}
	return unpackers, shuffles
}()

// appendPacked appends the ids of one packed block, and returns the bytes that follow its own.
func appendPacked(ids []int32, block int, mask uint64, packed []byte) ([]int32, []byte) {
	own := packed[:bits.OnesCount64(mask)]
	for _, b := range own {
		first := int32(block*blockIDs + 8*bits.TrailingZeros64(mask))
		for mask &= mask - 1; b != 0; b &= b - 1 {
			ids = append(ids, first+int32(bits.TrailingZeros8(b)))
		}
	}
	return ids, packed[len(own):]
}
