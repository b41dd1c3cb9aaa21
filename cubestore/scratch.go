package cubestore

import (
	"math/bits"
	"sync"
	"unsafe"
)

// spareArrays holds, at index i, arrays of 2^i bytes that scans have given back. Reusing them spares a scan the
// clearing, the page faults and the collections that would be most of its time.
var spareArrays [bits.UintSize]sync.Pool

// minHugeArray is sure to hold a whole huge page.
const minHugeArray = 4 << 20

func sizeClass(size int64) int { return max(bits.Len64(uint64(size-1)), 6) }

// spills reports whether the arena is a build's, which has its own ways to reuse memory.
func (a *arena) spills() bool { return a != nil && a.dir != "" }

// borrow is alloc for an array that will be given back, and whose contents are unspecified.
func borrow[T any](mem *arena, n int) []T {
	if n == 0 || mem.spills() {
		return alloc[T](mem, n)
	}
	mem.charge(sizeOf[T](n))
	class := sizeClass(sizeOf[T](n))
	start, ok := spareArrays[class].Get().(unsafe.Pointer)
	if !ok {
		fresh := make([]byte, 1<<class)
		if start = address(fresh); len(fresh) >= minHugeArray {
			preferHugePages(fresh)
		}
	}
	return unsafe.Slice((*T)(start), n)
}

func borrowZeros[T any](mem *arena, n int) []T {
	s := borrow[T](mem, n)
	if !mem.spills() {
		clear(s)
	}
	return s
}

// giveBack takes an array as borrow returned it, but for its length. One that is never given back is collected.
func giveBack[T any](mem *arena, s []T) {
	if cap(s) == 0 || mem.spills() {
		free(mem, s)
		return
	}
	mem.charge(-sizeOf[T](cap(s)))
	spareArrays[sizeClass(sizeOf[T](cap(s)))].Put(address(s))
}
