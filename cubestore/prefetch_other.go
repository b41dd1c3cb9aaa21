//go:build !amd64 || purego

package cubestore

import "runtime"

// prefetch reads some elements in a loop so short that their cache misses overlap. An index may be out of range.
func prefetch[T any](s []T, indexes []int) {
	var sum byte
	for _, i := range indexes {
		if uint(i) < uint(len(s)) {
			sum += *(*byte)(address(s[i:]))
		}
	}
	runtime.KeepAlive(sum)
}
