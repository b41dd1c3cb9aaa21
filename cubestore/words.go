package cubestore

import (
	"encoding/binary"
	"math"
	"math/bits"
)

// Bitsets are made of whole blocks, each of which fills a cache line and the widest vector.
const (
	blockIDs   = 512
	blockWords = blockIDs / 64
	blockBytes = blockIDs / 8
)

func uniteWords(dst, a, b []uint64) {
	switch a, b = a[:len(dst)], b[:len(dst)]; {
	case vectors == noVectors || len(dst) == 0:
		for i := range dst {
			dst[i] = a[i] | b[i]
		}
	case vectors == avx2:
		orAVX2(address(dst), address(a), address(b), len(dst)/blockWords)
	default:
		orAVX512(address(dst), address(a), address(b), len(dst)/blockWords)
	}
}

func intersectWords(dst, a, b []uint64) {
	switch a, b = a[:len(dst)], b[:len(dst)]; {
	case vectors == noVectors || len(dst) == 0:
		for i := range dst {
			dst[i] = a[i] & b[i]
		}
	case vectors == avx2:
		andAVX2(address(dst), address(a), address(b), len(dst)/blockWords)
	default:
		andAVX512(address(dst), address(a), address(b), len(dst)/blockWords)
	}
}

func subtractWords(dst, a, b []uint64) {
	switch a, b = a[:len(dst)], b[:len(dst)]; {
	case vectors == noVectors || len(dst) == 0:
		for i := range dst {
			dst[i] = a[i] &^ b[i]
		}
	case vectors == avx2:
		andNotAVX2(address(dst), address(a), address(b), len(dst)/blockWords)
	default:
		andNotAVX512(address(dst), address(a), address(b), len(dst)/blockWords)
	}
}

// orWords unites stored words with as many others.
func orWords(dst []uint64, src []byte) {
	switch src = src[: 8*len(dst) : len(src)]; {
	case vectors == noVectors || len(dst) == 0:
		for i := range dst {
			dst[i] |= binary.LittleEndian.Uint64(src[8*i:])
		}
	case vectors == avx2:
		orAVX2(address(dst), address(dst), address(src), len(dst)/blockWords)
	default:
		orAVX512(address(dst), address(dst), address(src), len(dst)/blockWords)
	}
}

func countWords(words []uint64) (count int) {
	switch {
	case vectors == noVectors || len(words) == 0:
		for _, w := range words {
			count += bits.OnesCount64(w)
		}
		return count
	case vectors == avx2:
		return countAVX2(address(words), len(words)/blockWords)
	default:
		return countAVX512(address(words), len(words)/blockWords)
	}
}

// drainWords counts the bits of some words, and clears them.
func drainWords(words []uint64) int {
	if vectors == avx512 && len(words) > 0 {
		return drainAVX512(address(words), len(words)/blockWords)
	}
	count := countWords(words)
	clear(words)
	return count
}

// countStored counts the bits of stored words.
func countStored(src []byte) (count int) {
	if blocks := len(src) / blockBytes; blocks > 0 && vectors == avx512 {
		count, src = countAVX512(address(src), blocks), src[blocks*blockBytes:]
	}
	for ; len(src) >= 8; src = src[8:] {
		count += bits.OnesCount64(binary.LittleEndian.Uint64(src))
	}
	for _, b := range src {
		count += bits.OnesCount8(b)
	}
	return count
}

func setBits(words []uint64, ids []int32) {
	for _, id := range ids {
		words[id>>6] |= 1 << (id & 63)
	}
}

func clearBits(words []uint64, ids []int32) {
	for _, id := range ids {
		words[id>>6] &^= 1 << (id & 63)
	}
}

// setOffsets sets the bits at some 16-bit offsets, less so many.
func setOffsets(words []uint64, src []byte, less int) {
	if vectors >= avx2 && len(src) >= 8 {
		if !setOffsetsBMI2(address(words), 64*len(words), address(src), len(src), less) {
			panic("an offset is outside its run")
		}
		return
	}
	for ; len(src) >= 2; src = src[2:] {
		id := int(binary.LittleEndian.Uint16(src)) - less
		words[id>>6] |= 1 << (id & 63)
	}
}

// setBare sets the bits of a bare list that is not empty, and returns its least and greatest ids.
func setBare(words []uint64, list []byte, width int, mask uint32) (least, most uint32) {
	if vectors >= avx2 {
		least, most = setBareBMI2(address(words), 64*len(words), address(list[:len(list)+4]), len(list), width, mask)
		_ = words[most>>6] // which is where it gave up, if it did
		return least, most
	}
	least = math.MaxUint32
	for at := 0; at < len(list); at += width {
		id := bareID(list, at, mask)
		words[id>>6] |= 1 << (id & 63)
		least, most = min(least, id), max(most, id)
	}
	return least, most
}

// A squeezer lists the ids of sparse blocks without a branch for each word.
type squeezer struct {
	words   [windowWords]uint64
	indexes [windowWords]int32
}

// appendIDs appends the ids of some blocks, given the index of the first.
func (s *squeezer) appendIDs(ids []int32, words []uint64, first int) []int32 {
	for lo := 0; lo < len(words); lo += len(s.words) {
		own, n := words[lo:min(len(words), lo+len(s.words))], 0
		if vectors == avx512 {
			n = squeezeAVX512(address(own), address(s.words[:]), address(s.indexes[:]), len(own)/blockWords)
		} else {
			for i, word := range own {
				s.words[n], s.indexes[n] = word, int32(i)
				n += int((word | -word) >> 63)
			}
		}
		for i, word := range s.words[:n] {
			ids = appendBits(ids, first*blockWords+lo+int(s.indexes[i]), word)
		}
	}
	return ids
}

// appendBits appends the ids that a word of a bitset holds.
func appendBits(ids []int32, index int, word uint64) []int32 {
	for ; word != 0; word &= word - 1 {
		ids = append(ids, int32(index<<6+bits.TrailingZeros64(word)))
	}
	return ids
}
