//go:build !purego

package cubestore

import "unsafe"

// prefetch starts to load, for each index, the 32 bytes from that element on. Many such misses overlap, and it waits
// for none. An index may be out of range.
func prefetch[T any](s []T, indexes []int) { prefetchLines(address(s), sizeOf[T](1), indexes) }

//go:noescape
func prefetchLines(base unsafe.Pointer, size int64, indexes []int)
